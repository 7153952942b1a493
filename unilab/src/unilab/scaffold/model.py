"""Cuts a robot out of a user's file: one tree, with no scenery and no actuators."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import mujoco
import numpy as np

import unisim
from unilab.errors import ConfigError
from unilab.scene.authoring import bolt_down

_FREE, _BALL = mujoco.mjtJoint.mjJNT_FREE, mujoco.mjtJoint.mjJNT_BALL


@dataclass
class Robot:
    spec: mujoco.MjSpec
    efforts: dict[str, float]
    """The joints to drive, each with the most that its motor gives, or infinity if unknown."""
    keyframes: dict[str, dict[str, float]]
    """Each one's joint positions. Those that are named as if it stands come first."""
    left_out: list[str]

    def notes(self) -> Iterator[str]:
        if self.left_out:
            yield f"The copy of the model leaves out its {', '.join(self.left_out)}."
        if unknown := [name for name, effort in self.efforts.items() if math.isinf(effort)]:
            which = "its joints" if len(unknown) == len(self.efforts) else ", ".join(unknown)
            yield f"The model gives no effort limit for {which}, so that is a guess."


def read_robot(spec: mujoco.MjSpec, base: str | None, floats: bool = True) -> Robot:
    """Edits `spec` in place. The robot is the tree that holds `base`, or has the most joints."""
    if not floats:  # At once, since the base of an arm may have no mass.
        bolt_down(spec)
    model = compile_model(spec)
    if base is not None and spec.body(base) is None:
        names = [body.name for body in spec.bodies[1:]]
        raise ConfigError(f"--base: there is no body '{base}'. {unisim.suggest(base, names)}")
    if not (model.jnt_type != _FREE.value).any():
        raise ConfigError("The model has no joints, so it cannot move.")
    trees = model.body_rootid[model.jnt_bodyid]
    tree = int(model.body(base).rootid[0] if base else np.bincount(trees).argmax())
    root = spec.body(model.body(tree).name)
    joints = [j for j in root.find_all("joint") if j.type != _FREE]
    for joint in joints:
        if joint.type == _BALL:
            raise ConfigError(f"Joint '{joint.name}' is a ball joint. Replace it with hinges.")
    of_base = [joint for joint in root.joints if floats and joint.type != _FREE]
    joints = [joint for joint in joints if not floats or joint.parent.name != root.name]
    efforts = _efforts(model, [joint.name for joint in joints])
    keyframes = {
        model.key(i).name or str(i): {j.name: qpos[model.joint(j.name).qposadr[0]] for j in joints}
        for i, qpos in enumerate(model.key_qpos)
        if _upright(model, tree, qpos)
    }
    order = sorted(keyframes, key=lambda name: not name.lower().startswith(("home", "stand")))
    for joint in joints:  # The task's YAML holds the limit from now on.
        joint.actfrclimited, joint.actfrcrange = mujoco.mjtLimited.mjLIMITED_AUTO, (0, 0)
    for pair in spec.pairs:
        for geom in map(spec.geom, (pair.geomname1, pair.geomname2)):
            geom.contype = geom.contype or 1
    left_out = _cut_out(spec, root, of_base)
    if floats and not root.joints:
        root.add_freejoint()
    return Robot(spec, efforts, {name: keyframes[name] for name in order}, left_out)


def compile_model(spec: mujoco.MjSpec) -> mujoco.MjModel:
    try:
        return spec.compile()
    except ValueError as error:
        reason = ". ".join(str(error).strip().removeprefix("Error: ").splitlines())
        fix = " Give that body a mass and an inertia, however small." * ("mjMINVAL" in reason)
        raise ConfigError(f"It does not compile: {reason}.{fix}") from None


def _upright(model: mujoco.MjModel, root: int, qpos: np.ndarray) -> bool:
    """Whether the root's up in `qpos` is within some 25 degrees of its up in the model."""
    data, ups = mujoco.MjData(model), []
    for pose in (qpos, model.qpos0):
        data.qpos = pose
        mujoco.mj_kinematics(model, data)
        ups.append(data.xmat[root, 6:].copy())
    return bool(ups[0] @ ups[1] > 0.9)


def _efforts(model: mujoco.MjModel, joints: Sequence[str]) -> dict[str, float]:
    found: dict[str, float] = {}
    for i in np.flatnonzero(model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT.value):
        most = math.inf
        if model.actuator_forcelimited[i]:
            most = abs(model.actuator_forcerange[i]).max()
        if model.actuator_ctrllimited[i] and not model.actuator_biasprm[i].any():
            most = min(most, abs(model.actuator_ctrlrange[i] * model.actuator_gainprm[i, 0]).max())
        name = model.joint(model.actuator_trnid[i, 0]).name
        found[name] = min(found.get(name, math.inf), most * abs(model.actuator_gear[i, 0]))
    if not found or (model.actuator_trntype != mujoco.mjtTrn.mjTRN_JOINT.value).any():
        coupled = model.eq_obj1id[model.eq_type == mujoco.mjtEq.mjEQ_JOINT.value]
        found = {j: math.inf for j in joints if model.joint(j).id not in coupled} | found
    for name in found:
        i = model.joint(name).id
        if model.jnt_actfrclimited[i]:
            found[name] = min(found[name], abs(model.jnt_actfrcrange[i]).max())
    return {name: float(found[name]) for name in joints if name in found}


def _cut_out(
    spec: mujoco.MjSpec, root: mujoco.MjsBody, of_base: Sequence[mujoco.MjsJoint]
) -> list[str]:
    """Deletes all but the robot's bodies, and says what went."""
    world = spec.worldbody
    groups = {
        "actuators": spec.actuators,
        "sensors": spec.sensors,
        "contact pairs": spec.pairs,
        "joints of the base": of_base,
        "": spec.keys,
        "scenery": [*world.geoms, *world.lights, *world.cameras, *world.sites],
        "other bodies": [body for body in world.bodies if body.name != root.name],
    }
    for items in groups.values():
        for item in items:
            spec.delete(item)
    shown = [*spec.geoms, *spec.sites, *spec.tendons, *spec.meshes]
    _keep(spec, spec.hfields, {geom.hfieldname for geom in spec.geoms})
    _keep(spec, spec.materials, {item.material for item in shown})
    _keep(spec, spec.textures, {name for item in spec.materials for name in item.textures})
    return [kind for kind, items in groups.items() if items and kind]


def _keep(spec: mujoco.MjSpec, assets: Sequence[Any], used: set[str]) -> None:
    for asset in assets:
        if not asset.name or asset.name not in used:
            spec.delete(asset)


def turn_to_face_x(spec: mujoco.MjSpec, forward: str, up: str) -> None:
    """Turns the root so that two of its own axes, such as `-y` and `z`, lie along x and z."""
    x, z = (np.eye(3)["xyz".index(axis[-1])] * (-1) ** len(axis[:-1]) for axis in (forward, up))
    if x @ z:
        raise ConfigError(f"Forward is {forward} and up is {up}. Set --forward and --up apart.")
    root = spec.worldbody.first_body()
    mujoco.mju_mat2Quat(root.quat, np.concatenate([x, np.cross(z, x), z]))
    root.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT


def rebase(spec: mujoco.MjSpec, base: str, turned: bool = False) -> mujoco.MjSpec:
    """The same robot with its root at `base`, upright, and each fixed link part of its parent."""
    model = compile_model(spec)
    data, root = mujoco.MjData(model), spec.worldbody.first_body()
    mujoco.mj_kinematics(model, data)
    if model.body(base).weldid != 1:
        raise ConfigError(
            f"--base: a joint lies between '{root.name}' and '{base}'. Choose a body that is fixed"
            f" to '{root.name}'."
        )
    if turned or base != root.name or data.xmat[1, 8] < 0.999:
        root.pos = data.xpos[1] - data.body(base).xpos
        root.quat, root.alt.type = data.xquat[1], mujoco.mjtOrientation.mjORIENTATION_QUAT
        spec.delete(root.joints[0])
        spec.body(base).name = f"{base}_link_" if base == root.name else ""
        document = ElementTree.fromstring(spec.to_xml())
        (world,) = document.findall("worldbody")
        world.tag, world.attrib = "body", {"name": base}
        ElementTree.SubElement(world, "freejoint")
        document.remove(world)
        ElementTree.SubElement(document, "worldbody").append(world)
        assets = dict(spec.assets)
        spec = mujoco.MjSpec.from_string(ElementTree.tostring(document, "unicode"), assets=assets)
        spec.assets = assets
    spec.fuse_static()
    root = spec.worldbody.first_body()
    root.pos, root.quat = (0, 0, 0), (1, 0, 0, 0)
    root.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
    return spec


def write_model(spec: mujoco.MjSpec, path: Path) -> None:
    """Writes MJCF, with the meshes and textures that it names beside it."""
    document = ElementTree.fromstring(spec.to_xml())
    for parent in reversed(list(document.iter())):  # Links that held nothing leave empty frames.
        parent[:] = [child for child in parent if child.tag != "frame" or len(child)]
    ElementTree.indent(document)
    path.parent.mkdir(parents=True)
    path.write_text(ElementTree.tostring(document, "unicode") + "\n", encoding="utf-8")
    named = {value for element in document.iter() for value in element.attrib.values()}
    for name, content in spec.assets.items():
        if name in named:
            (path.parent / name).parent.mkdir(exist_ok=True)
            (path.parent / name).write_bytes(content)
