"""A Drake diagram, built from a compiled MuJoCo model.

Drake's own MJCF parser drops actuators, filters and more, so nothing here reads a file.
"""

from __future__ import annotations

from typing import Any

import mujoco
import numpy as np
from pydrake.math import RigidTransform
from pydrake.multibody import tree
from pydrake.multibody.plant import AddMultibodyPlantSceneGraph, DiscreteContactApproximation
from pydrake.systems.framework import DiagramBuilder

from unisim.backend.drake.geometry import Geometry, Surfaces, transform

_Joint, _Equality = mujoco.mjtJoint, mujoco.mjtEq

_STICTION = 1e-3
"""The speed at which a held contact may creep, in m/s. A tenth of it costs more iterations."""


class Plant:
    """What environments can share: all but masses, armature, damping, friction and mocap poses.

    Attributes:
        bodies: Drake's body for each of the model's, as `joints` has its joint.
        mocaps: For each mocap body, the frame that it is welded to.
        actuators: One for each of the model's, then one for each hinge or slide. The latter hold
            the armature, and the dry friction: a damper whose effort is limited.
    """

    def __init__(self, geometry: Geometry) -> None:
        model = self.model = geometry.model
        builder = DiagramBuilder()
        self.plant, self.scene_graph = AddMultibodyPlantSceneGraph(builder, model.opt.timestep)
        plant = self.plant
        # At a few milliseconds a step, kLagged (the default) stops a body dead as it lands on ice,
        # and kSap throws a box that lands higher than it fell from.
        plant.set_discrete_contact_approximation(DiscreteContactApproximation.kSimilar)
        plant.set_adjacent_bodies_collision_filters(False)
        plant.set_stiction_tolerance(_STICTION)
        self.bodies: list[Any] = [plant.world_body()]
        self.joints: list[Any] = []
        self.mocaps: list[Any] = []
        for body in range(1, model.nbody):
            self._add_body(body)
        driven = [*model.actuator_trnid[:, 0], *scalar_joints(model)]
        self.actuators = [
            plant.AddJointActuator(f"actuator{i}", self.joints[joint])
            for i, joint in enumerate(driven)
        ]
        for equality in range(model.neq):
            self._add_equality(equality)
        self.surfaces = Surfaces(geometry, plant, self.scene_graph, self.bodies)
        plant.Finalize()
        self.surfaces.filter(self.scene_graph.collision_filter_manager(), geometry.wins())
        self.diagram = builder.Build()
        self.drives = np.zeros((len(driven), 3))
        """Each actuator's stiffness, damping and effort limit."""

    def tune(self, drives: np.ndarray, gravity: np.ndarray) -> None:
        """Sets what Drake keeps in the plant, and so changes every environment that shares it."""
        for i in np.flatnonzero((drives != self.drives).any(1)):
            stiffness, damping, limit = drives[i]
            self.actuators[i].set_controller_gains(tree.PdControllerGains(p=stiffness, d=damping))
            self.actuators[i].set_effort_limit(limit)
        self.drives, self.gravity = drives.copy(), gravity.copy()
        self.plant.mutable_gravity_field().set_gravity_vector(gravity)

    def _add_body(self, index: int) -> None:
        model, plant = self.model, self.plant
        inertia = spatial_inertia(
            model, index, model.body_mass[index], model.body_inertia[index], model.body_ipos[index]
        )
        body = plant.AddRigidBody(f"body{index}", inertia)
        self.bodies.append(body)
        parent = self.bodies[model.body_parentid[index]]
        pose = transform(model.body_pos[index], model.body_quat[index])
        joints = np.flatnonzero(model.jnt_bodyid == index).tolist()
        if not joints:
            frame = self._frame(f"weld{index}", parent, pose)
            plant.WeldFrames(frame, body.body_frame())
            if model.body_mocapid[index] >= 0:
                self.mocaps.append(frame)
        for joint in joints:
            # A Drake body has one joint, so massless links stand between those of a MuJoCo body.
            child = body
            if joint != joints[-1]:
                child = plant.AddRigidBody(f"link{joint}", tree.SpatialInertia.Zero())
            self._add_joint(joint, parent, pose, child)
            parent, pose = child, RigidTransform()

    def _add_joint(self, index: int, parent: Any, pose: RigidTransform, child: Any) -> None:
        model, plant, name = self.model, self.plant, f"joint{index}"
        if model.jnt_type[index] == _Joint.mjJNT_FREE.value:
            joint = tree.QuaternionFloatingJoint(name, plant.world_frame(), child.body_frame())
            self.joints.append(plant.AddJoint(joint))
            return
        # The model is drawn with each joint at `qpos0`. Moving back by that makes `q` be `qpos`.
        axis, adr = model.jnt_axis[index], model.jnt_qposadr[index]
        anchor, drawn = RigidTransform(model.jnt_pos[index]), model.qpos0[adr]
        if model.jnt_type[index] == _Joint.mjJNT_HINGE.value:
            kind, spring = tree.RevoluteJoint, tree.RevoluteSpring
            back = transform(np.zeros(3), np.r_[np.cos(drawn / 2), -np.sin(drawn / 2) * axis])
        else:
            kind, spring = tree.PrismaticJoint, tree.PrismaticSpring
            back = RigidTransform(-drawn * axis)
        outer = self._frame(f"{name}_parent", parent, pose @ anchor @ back)
        joint = plant.AddJoint(kind(name, outer, self._frame(f"{name}_child", child, anchor), axis))
        self.joints.append(joint)
        if model.jnt_limited[index]:
            joint.set_position_limits(*model.jnt_range[index, :, None])
        if model.jnt_stiffness[index]:
            plant.AddForceElement(spring(joint, model.qpos_spring[adr], model.jnt_stiffness[index]))

    def _frame(self, name: str, body: Any, pose: RigidTransform) -> Any:
        return self.plant.AddFrame(tree.FixedOffsetFrame(name, body.body_frame(), pose))

    def _add_equality(self, index: int) -> None:
        model, plant = self.model, self.plant
        first, second, data = model.eq_obj1id[index], model.eq_obj2id[index], model.eq_data[index]
        if model.eq_type[index] == _Equality.mjEQ_JOINT.value:
            rest = model.qpos0[model.jnt_qposadr[[first, second]]]
            offset = data[0] + rest[0] - data[1] * rest[1]
            plant.AddCouplerConstraint(self.joints[first], self.joints[second], data[1], offset)
            return
        is_weld = model.eq_type[index] == _Equality.mjEQ_WELD.value
        if model.eq_objtype[index] == mujoco.mjtObj.mjOBJ_SITE.value:
            poses = [transform(model.site_pos[i], model.site_quat[i]) for i in (first, second)]
            first, second = model.site_bodyid[[first, second]]
        elif is_weld:
            poses = [transform(data[3:6], data[6:10]), RigidTransform(data[:3])]
        else:
            poses = [RigidTransform(data[:3]), RigidTransform(data[3:6])]
        one, other = self.bodies[first], self.bodies[second]
        if is_weld:
            plant.AddWeldConstraint(one, poses[0], other, poses[1])
        else:
            plant.AddBallConstraint(one, poses[0].translation(), other, poses[1].translation())


def scalar_joints(model: mujoco.MjModel) -> np.ndarray:
    """The hinges and slides."""
    return np.flatnonzero(model.jnt_type != _Joint.mjJNT_FREE.value)


def spatial_inertia(
    model: mujoco.MjModel, body: int, mass: float, moments: np.ndarray, centre: np.ndarray
) -> Any:
    """About the body's origin. Randomized moments need not be those of any real solid."""
    if not mass:
        return tree.SpatialInertia.Zero()
    axes = np.zeros((3, 3))
    mujoco.mju_quat2Mat(axes.ravel(), model.body_iquat[body])
    unit = axes * (moments / mass) @ axes.T + centre @ centre * np.eye(3) - np.outer(centre, centre)
    about_origin = tree.UnitInertia(*unit[(0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)])
    return tree.SpatialInertia(mass, centre, about_origin, skip_validity_check=True)
