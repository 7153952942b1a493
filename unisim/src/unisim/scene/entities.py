"""Readies one entity's model for a scene, and works out its default state."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np

from unisim.errors import InvalidRequestError, suggest
from unisim.scene.declarations import EntitySpec, InitialState, ModelSource
from unisim.scene.info import EntityInfo, SceneInfo


def load_model(source: ModelSource) -> mujoco.MjSpec:
    """A spec of a model file, of MJCF text or of another spec, which the caller may edit."""
    if isinstance(source, mujoco.MjSpec):
        return source.copy()
    text = str(source)
    inline = text.lstrip().startswith("<")
    if not inline and not Path(text).is_file():
        raise InvalidRequestError(f"The model file '{text}' does not exist.")
    try:
        return mujoco.MjSpec.from_string(text) if inline else mujoco.MjSpec.from_file(text)
    except ValueError as error:
        where = "The MJCF text" if inline else f"The model file '{text}'"
        raise InvalidRequestError(f"{where} does not load: {str(error).strip()}") from None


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
        qpos, qvel, ctrl = model.key_qpos[0], model.key_qvel[0], model.key_ctrl[0]
        if entity.mobility == "floating":
            inverse, spin = qpos[entity.root_qpos][3:] * [1, -1, -1, -1], np.zeros(3)
            mujoco.mju_rotVecQuat(spin, np.array(self.init.ang_vel, dtype=float), inverse)
            qvel[entity.root_qvel] = [*self.init.lin_vel, *spin]
        joints = [info.joints[i].name for i in entity.joints]
        self._fill(qpos[entity.joint_qpos], self.key_joint_pos, self.init.joint_pos, joints)
        self._fill(qvel[entity.joint_qvel], [], self.init.joint_vel, joints)
        self._write_controls(entity, info, qpos, ctrl)

    def _write_controls(
        self, entity: EntityInfo, info: SceneInfo, qpos: np.ndarray, ctrl: np.ndarray
    ) -> None:
        own = ctrl[entity.actuators.start : entity.actuators.stop]
        actuators = [info.actuators[i] for i in entity.actuators]
        for i, actuator in enumerate(actuators):
            if actuator.kind == "position" and actuator.joint is not None:
                own[i] = qpos[info.joints[actuator.joint].qpos_adr] * actuator.gear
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


def prepare_entity(entity: EntitySpec, variant: int) -> PreparedEntity:
    """Loads and checks one variant of `entity`."""
    chosen = entity.variants[variant - 1] if variant else entity
    init = chosen.init_state or entity.init_state
    spec = load_model(chosen.source)
    root, free = _check_structure(entity, spec)

    key = spec.keys[0] if spec.keys else None
    key_qpos, key_ctrl = (list(key.qpos), list(key.ctrl)) if key else ([], [])
    for stale in list(spec.keys):
        spec.delete(stale)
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
    for kind, items in (
        ("body", spec.bodies[1:]),
        ("joint", spec.joints),
        ("actuator", spec.actuators),
    ):
        for i, item in enumerate(items):
            item.name = item.name or f"{kind}_{i}"
    for body in spec.bodies[1:]:
        # A "simple" body's centre of mass is compiled in, and could not be randomized.
        body.simple = False
    _embed_assets(entity.name, spec)
    return PreparedEntity(entity.name, spec, init, key_qpos, key_ctrl)


def _check_structure(
    entity: EntitySpec, spec: mujoco.MjSpec
) -> tuple[mujoco.MjsBody, mujoco.MjsJoint | None]:
    """Returns the root body and its free joint."""
    roots = spec.worldbody.bodies
    if len(roots) != 1:
        raise InvalidRequestError(
            f"Entity '{entity.name}' has {len(roots)} top-level bodies, and needs exactly one."
            " Declare each tree as an entity of its own."
        )
    free = None
    for joint in spec.joints:
        kind = joint.type.name.removeprefix("mjJNT_").lower()
        if kind == "free":
            free = joint
        elif kind == "ball":
            raise InvalidRequestError(
                f"Joint '{joint.name}' of entity '{entity.name}' is a ball joint. Entity joints"
                " are hinges or slides: replace it with three hinges."
            )
        elif entity.kinematic:
            raise InvalidRequestError(
                f"Entity '{entity.name}' is kinematic, so it must be rigid, but it has the joint"
                f" '{joint.name}'. Remove the joint, or make the entity dynamic."
            )
    return roots[0], free


def _embed_assets(entity: str, spec: mujoco.MjSpec) -> None:
    """Reads asset files into the spec, under distinct names, so that it stands alone."""
    embedded: dict[str, bytes] = {}
    given = dict(spec.assets)
    for folder, items in (
        (spec.meshdir, [*spec.meshes, *spec.hfields]),
        (spec.texturedir, spec.textures),
    ):
        for item in items:
            if not item.file:
                continue
            path = Path(spec.modelfiledir, folder, item.file)
            content = given.get(item.file) or given.get(f"{folder.rstrip('/')}/{item.file}")
            if content is None and not path.is_file():
                raise InvalidRequestError(
                    f"Entity '{entity}' needs the asset file '{path}', which does not exist."
                )
            item.name = item.name or path.stem
            item.file = f"assets/{len(embedded)}_{path.name}"
            embedded[item.file] = content or path.read_bytes()
    spec.meshdir = spec.texturedir = spec.modelfiledir = ""
    spec.assets = embedded
