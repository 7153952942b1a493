"""Readies one entity's model for a scene, and works out its default state."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from unisim.errors import InvalidRequestError, suggest
from unisim.scene.declarations import EntitySpec, InitialState
from unisim.scene.info import EntityInfo, SceneInfo
from unisim.scene.loading import load_model


@dataclass
class PreparedEntity:
    """An entity's spec, ready to attach, and what was read from it first."""

    name: str
    spec: mujoco.MjSpec
    init: InitialState
    key_joint_pos: list[float]
    key_ctrl: list[float]

    def write_defaults(self, model: mujoco.MjModel, info: SceneInfo) -> None:
        """Fills this entity's part of the first keyframe of the composed `model`."""
        entity = info.entities[self.name]
        qpos, qvel = model.key_qpos[0], model.key_qvel[0]
        if entity.mobility == "floating":
            inverse, spin = qpos[entity.root_qpos][3:] * [1, -1, -1, -1], np.zeros(3)
            mujoco.mju_rotVecQuat(spin, np.array(self.init.ang_vel, dtype=float), inverse)
            qvel[entity.root_qvel] = [*self.init.lin_vel, *spin]
        joints = [info.joints[i].name for i in entity.joints]
        self._fill(qpos[entity.joint_qpos], self.key_joint_pos, self.init.joint_pos, joints)
        self._fill(qvel[entity.joint_qvel], [], self.init.joint_vel, joints)
        self._write_controls(model, entity, info)

    def _write_controls(self, model: mujoco.MjModel, entity: EntityInfo, info: SceneInfo) -> None:
        qpos = model.key_qpos[0]
        own = model.key_ctrl[0, entity.actuators.start : entity.actuators.stop]
        actuators = [info.actuators[i] for i in entity.actuators]
        for i, actuator in enumerate(actuators):
            if actuator.kind == "position" and actuator.joint is not None:
                own[i] = qpos[info.joints[actuator.joint].qpos_adr] * actuator.gear
            elif actuator.kind == "position" and actuator.tendon is not None:
                data = mujoco.MjData(model)
                data.qpos = qpos
                mujoco.mj_fwdKinematics(model, data)
                own[i] = data.ten_length[actuator.tendon] * actuator.gear
        self._fill(own, self.key_ctrl, self.init.ctrl, [a.name for a in actuators])

    def _fill(
        self, out: np.ndarray, keyed: list[float], named: Mapping[str, float], names: Sequence[str]
    ) -> None:
        if len(keyed) > len(out):
            raise InvalidRequestError(
                f"The keyframe of entity '{self.name}' has more values than its model has joints"
                " or actuators. Correct or remove the keyframe."
            )
        out[: len(keyed)] = keyed
        local = [name.removeprefix(f"{self.name}/") for name in names]
        for name, value in named.items():
            if name not in local:
                raise InvalidRequestError(
                    f"The initial state of entity '{self.name}' names '{name}', which its model"
                    f" does not have. {suggest(name, local)}"
                )
            out[local.index(name)] = value


def prepare_entity(entity: EntitySpec, variant: int, grounded: bool) -> PreparedEntity:
    """Loads and checks one variant of `entity`, for a scene with a terrain if `grounded`."""
    chosen = entity.variants[variant - 1] if variant else entity
    init = chosen.init_state or entity.init_state
    spec = load_model(chosen.source)
    _drop_scenery(spec, grounded)
    root, free = _check_structure(entity, spec)

    key = spec.keys[0] if spec.keys else None
    key_qpos, key_ctrl = (list(key.qpos), list(key.ctrl)) if key else ([], [])
    for stale in list(spec.keys):
        spec.delete(stale)
    spec.nkey = 0  # A file that MuJoCo saved has this count, and attaching it would warn.
    pos, rot = init.pos, init.rot
    if free is not None and key_qpos:
        pos, rot = pos or tuple(key_qpos[:3]), rot or tuple(key_qpos[3:7])
        key_qpos = key_qpos[7:]
    if pos is not None:
        root.pos = pos
    if rot is not None:
        root.quat, root.alt.type = rot, mujoco.mjtOrientation.mjORIENTATION_QUAT

    if entity.kinematic:
        if free is not None:
            spec.delete(free)
        root.mocap = True
    if not entity.collides:
        for geom in spec.geoms:
            geom.contype = geom.conaffinity = 0
    for body in spec.bodies[1:]:
        # A "simple" body's centre of mass is compiled in, and could not be randomized.
        body.simple = False
    return PreparedEntity(entity.name, spec, init, key_qpos, key_ctrl)


def label(entity: EntitySpec) -> str:
    """How errors name an entity."""
    return f"'{entity.name}'" + f" (from '{entity.origin}')" * bool(entity.origin)


def _drop_scenery(spec: mujoco.MjSpec, grounded: bool) -> None:
    """A model's own floor gives way to the terrain, and so does the room around a free robot."""
    world, ground = spec.worldbody, (mujoco.mjtGeom.mjGEOM_PLANE, mujoco.mjtGeom.mjGEOM_HFIELD)
    still = [body for body in world.bodies if not body.find_all("joint") and not body.mocap]
    floors = [body for body in still if any(geom.type in ground for geom in body.geoms)]
    if not grounded or len(floors) == len(world.bodies):
        return
    floats = any(joint.type == mujoco.mjtJoint.mjJNT_FREE for joint in spec.joints)
    loose = [geom for geom in world.geoms if floats or geom.type in ground]
    gone = [*loose, *(geom for body in floors for geom in body.find_all("geom"))]
    names = {geom.name for geom in gone if geom.name} | {body.name for body in floors}

    # What touched the floor, by a pair or by bits of its own, now touches the terrain.
    paired = set()
    for pair in spec.pairs:
        if names & {pair.geomname1, pair.geomname2}:
            paired |= {pair.geomname1, pair.geomname2}
            spec.delete(pair)
    for geom in spec.geoms:
        bits = (geom.contype & g.conaffinity or geom.conaffinity & g.contype for g in gone)
        if (geom.name in paired or any(bits)) and not (geom.contype | geom.conaffinity) & 1:
            geom.contype |= 1
    for sensor in spec.sensors:
        if names & {sensor.objname, sensor.refname}:
            spec.delete(sensor)
    for item in [*loose, *floors, *world.lights]:
        spec.delete(item)


def _check_structure(
    entity: EntitySpec, spec: mujoco.MjSpec
) -> tuple[mujoco.MjsBody, mujoco.MjsJoint | None]:
    """Returns the root body and its free joint."""
    roots = spec.worldbody.bodies
    if len(roots) != 1:
        raise InvalidRequestError(
            f"Entity {label(entity)} has {len(roots)} top-level bodies"
            f" {[root.name for root in roots]}, and needs exactly one. Declare each tree as an"
            " entity of its own."
        )
    free = None
    for joint in spec.joints:
        kind = joint.type.name.removeprefix("mjJNT_").lower()
        if kind == "free":
            free = joint
        elif kind == "ball":
            raise InvalidRequestError(
                f"Joint '{joint.name}' of entity {label(entity)} is a ball joint. Entity joints"
                " are hinges or slides: replace it with three hinges."
            )
        elif entity.kinematic:
            raise InvalidRequestError(
                f"Entity '{entity.name}' is kinematic, so it must be rigid, but it has the joint"
                f" '{joint.name}'. Remove the joint, or make the entity dynamic."
            )
    return roots[0], free
