"""The mirror of an entity's joints, from its geometry alone.

The mirror is the x-z plane of the root body, whose y axis points left.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import mujoco
import numpy as np
import torch

from unilab.envs import ManagerBasedRlEnv
from unilab.scene import Entity
from unilab.training.symmetry.permutation import AsymmetryError, SignedPermutation

PLACE_TOLERANCE = 0.005 + 1e-6
"""In metres, with room for rounding."""
_AXIS_TOLERANCE = math.radians(2)
_POSE_TOLERANCE = 0.01
_GAIN_TOLERANCE = 0.1
_REFLECT = np.array([1.0, -1.0, 1.0])


@dataclass(frozen=True)
class _Joint:
    """In the root's frame, with every joint at zero."""

    name: str
    is_hinge: bool
    parent: int | None
    place: np.ndarray
    axis: np.ndarray


def mirror_joints(env: ManagerBasedRlEnv, entity: Entity) -> SignedPermutation:
    """The mirror of the entity's joint positions, which holds for velocities and torques too."""
    joints = dict(zip(entity.joint_names, entity.info.joints, strict=True))
    models = env.sim.backend.scene.models
    mirror, *others = (pair_joints(model, entity.info.bodies[0], joints) for model in models)
    if any(not torch.equal(other.index, mirror.index) for other in others):
        raise AsymmetryError(f"The variants of entity '{entity.name}' pair their joints unalike.")
    _check_default_pose(entity, mirror)
    _check_gains(env, entity, mirror)
    return mirror


def pair_joints(model: mujoco.MjModel, root: int, ids: Mapping[str, int]) -> SignedPermutation:
    """The mirror of the joints below the body `root`. `ids` has them by name, in order."""
    return _pair(_joints(model, root, ids))


def _joints(model: mujoco.MjModel, root: int, ids: Mapping[str, int]) -> list[_Joint]:
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    origin, rotation = data.xpos[root], data.xmat[root].reshape(3, 3)
    joints: list[_Joint] = []
    last_joint_of: dict[int, int] = {}
    for name, joint in ids.items():
        body = model.jnt_bodyid[joint]
        while body and body not in last_joint_of:
            body = model.body_parentid[body]
        is_hinge = model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_HINGE.value
        place, axis = (data.xanchor[joint] - origin) @ rotation, data.xaxis[joint] @ rotation
        joints.append(_Joint(name, is_hinge, last_joint_of.get(body), place, axis))
        last_joint_of[model.jnt_bodyid[joint]] = len(joints) - 1
    return joints


def _pair(joints: list[_Joint]) -> SignedPermutation:
    """Goes from the root outwards: a joint's partner hangs from the partner of its parent."""
    partners: dict[int | None, int | None] = {None: None}
    index: list[int] = []
    signs = []
    for i, joint in enumerate(joints):
        candidates = {
            j: _misfit(joint, other)
            for j, other in enumerate(joints)
            if other.parent == partners[joint.parent] and other.is_hinge == joint.is_hinge
        }
        if not candidates:
            raise AsymmetryError(f"Joint '{joint.name}' has no counterpart on the other side.")
        best = min(candidates, key=lambda j: candidates[j][0] + 0.01 * candidates[j][1])
        distance, angle = candidates[best]
        image = "its own mirror image"
        if best != i:
            image = f"the mirror image of '{joints[best].name}'"
        if distance > PLACE_TOLERANCE:
            raise AsymmetryError(
                f"Joint '{joint.name}' is {distance * 1000:.1f} mm from {image}, and symmetry"
                f" allows {PLACE_TOLERANCE * 1000:.0f} mm."
            )
        if angle > _AXIS_TOLERANCE:
            raise AsymmetryError(
                f"The axis of joint '{joint.name}' is {math.degrees(angle):.1f} degrees from"
                f" {image}, and symmetry allows {math.degrees(_AXIS_TOLERANCE):.0f}."
            )
        if best < i and index[best] != i:
            raise AsymmetryError(f"Joint '{joint.name}' has no counterpart on the other side.")
        partners[i] = best
        index.append(best)
        # A reflection reverses the sense of a rotation, and not that of a slide.
        along = math.copysign(1, joint.axis @ (joints[best].axis * _REFLECT))
        signs.append(-along if joint.is_hinge else along)
    return SignedPermutation(torch.tensor(index, dtype=torch.long), torch.tensor(signs))


def _misfit(joint: _Joint, other: _Joint) -> tuple[float, float]:
    """The distance and the angle between a joint and the image of another."""
    distance = np.linalg.norm(joint.place - other.place * _REFLECT)
    return float(distance), math.acos(min(1, abs(joint.axis @ (other.axis * _REFLECT))))


def _check_default_pose(entity: Entity, mirror: SignedPermutation) -> None:
    pose, names = entity.data.default_joint_pos.cpu(), entity.joint_names
    image = mirror(pose)
    for variant, joint in ((pose - image).abs() > _POSE_TOLERANCE).nonzero().tolist():
        raise AsymmetryError(
            f"The default position of joint '{names[joint]}' is {pose[variant, joint]:.3f}, and"
            f" the mirror image of '{names[mirror.index[joint]]}' is {image[variant, joint]:.3f}."
        )


def _check_gains(env: ManagerBasedRlEnv, entity: Entity, mirror: SignedPermutation) -> None:
    gains = np.zeros((entity.num_joints, 2))
    for actuator in env.sim.backend.info.actuators:
        if actuator.joint is not None and actuator.joint in entity.info.joints:
            gains[entity.info.joints.index(actuator.joint)] += actuator.stiffness, actuator.damping
    for i, j in enumerate(mirror.index.tolist()):
        for what, own, other in zip(("stiffness", "damping"), gains[i], gains[j], strict=True):
            if not math.isclose(own, other, rel_tol=_GAIN_TOLERANCE):
                raise AsymmetryError(
                    f"Joint '{entity.joint_names[i]}' has a {what} of {own:g}, and its counterpart"
                    f" '{entity.joint_names[j]}' has {other:g}."
                )
