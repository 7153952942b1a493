"""Plain MuJoCo, one environment at a time. It shares only the scene with the backend."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import mujoco
import numpy as np

from unisim import (
    INPUT_FIELDS,
    MODEL_FIELDS,
    SENSOR_PREFIX,
    STRUCTURE_FIELDS,
    ComposedScene,
    ObjectRef,
)
from unisim_contracts.checks import Values
from unisim_contracts.rotations import matrix, quaternion

_OBJECTS = {
    "body": (mujoco.mjtObj.mjOBJ_XBODY, "xpos", "xmat"),
    "com": (mujoco.mjtObj.mjOBJ_BODY, "xipos", "ximat"),
    "site": (mujoco.mjtObj.mjOBJ_SITE, "site_xpos", "site_xmat"),
    "geom": (mujoco.mjtObj.mjOBJ_GEOM, "geom_xpos", "geom_xmat"),
}
_FIELDS = (*MODEL_FIELDS, *STRUCTURE_FIELDS)
_PARTS = {"pos": slice(3), "quat": slice(3, 7), "lin_vel": slice(7, 10), "ang_vel": slice(10, 13)}


class Oracle:
    """Says what a backend should publish, given its state, inputs and model fields."""

    def __init__(self, scene: ComposedScene) -> None:
        self._scene = scene
        self._compiled: dict[int, tuple[bytes, mujoco.MjData]] = {}

    def predict(self, start: Values, keys: Iterable[str], substeps: int = 0) -> Values:
        """The views `keys`, `substeps` after `start`. Forces are those of the last substep."""
        keys = list(keys)
        rows = [self._predict_row(start, row, keys, substeps) for row in range(len(start["qpos"]))]
        return {key: np.stack([row[key] for row in rows]) for key in keys}

    def ground_height(self, xy: np.ndarray) -> float | None:
        """Where a vertical ray meets the height field, if it does."""
        model = self._scene.model
        data, terrain = self._scene.default_data(model), model.geom("terrain").id
        top, down = np.array([*xy, 10.0]), np.array([0.0, 0.0, -1.0])
        distance = mujoco.mj_rayHfield(model, data, terrain, top, down)
        return None if distance < 0 else 10.0 - distance

    def jacobian(self, start: Values, row: int, frame: ObjectRef) -> np.ndarray:
        data = self._posed(start, row)
        mujoco.mj_forward(data.model, data)
        jacobian = np.zeros((6, data.model.nv))
        find = getattr(mujoco, f"mj_jac{frame.type.title()}")
        find(data.model, data, jacobian[:3], jacobian[3:], getattr(data, frame.type)(frame.name).id)
        return jacobian

    def cast(
        self, start: Values, row: int, rays: np.ndarray, groups: Iterable[int], excluded: int
    ) -> np.ndarray:
        """The distance, geom and normal of each ray, which is an origin and a direction."""
        data, seen = self._posed(start, row), np.isin(range(6), list(groups)).astype(np.uint8)
        mujoco.mj_forward(data.model, data)
        hits = np.zeros((len(rays), 5))
        for hit, (origin, direction) in zip(hits, rays, strict=True):
            geom = np.zeros(1, np.int32)
            hit[0] = mujoco.mj_ray(
                data.model, data, origin, direction, seen, True, excluded, geom, hit[2:]
            )
            hit[1] = geom[0]
        return hits

    def _posed(self, start: Values, row: int) -> mujoco.MjData:
        data = self._data(row, {f: start[f][row] for f in _FIELDS if f in start})
        model = data.model
        mujoco.mj_resetDataKeyframe(model, data, 0)
        for field in ("qpos", "qvel", *INPUT_FIELDS):
            if field in start:
                getattr(data, _data_name(field))[...] = start[field][row]
        return data

    def _predict_row(self, start: Values, row: int, keys: list[str], substeps: int) -> Values:
        data = self._posed(start, row)
        model, forces = data.model, {}
        if substeps:
            mujoco.mj_step(model, data, substeps)
            forces = {key: self._read(data, key, {}) for key in keys if self._is_force(key)}
        mujoco.mj_forward(model, data)
        frames: Values = {}
        return {key: self._read(data, key, frames) for key in keys} | forces

    def _is_force(self, key: str) -> bool:
        if key.startswith(SENSOR_PREFIX):
            return self._scene.info.sensor(key.removeprefix(SENSOR_PREFIX)).reads_forces
        return key in ("qacc", "actuator_force", "qfrc_actuator")

    def _data(self, row: int, fields: Mapping[str, np.ndarray]) -> mujoco.MjData:
        signature = b"".join(name.encode() + values.tobytes() for name, values in fields.items())
        if row not in self._compiled or self._compiled[row][0] != signature:
            index = int(self._scene.row_model[row])
            model = self._scene.models[index]
            changed = {
                name: values
                for name, values in fields.items()
                if not np.allclose(values, model_field(model, name), rtol=1e-6, atol=0)
            }
            if changed:
                model = _recompile(*self._scene.build(index), changed)
            self._compiled[row] = signature, mujoco.MjData(model)
        return self._compiled[row][1]

    def _read(self, data: mujoco.MjData, key: str, frames: Values) -> np.ndarray:
        def frame(kind: str) -> np.ndarray:
            if kind not in frames:
                frames[kind] = _frame_states(data, kind)
            return frames[kind]

        if key.startswith(SENSOR_PREFIX):
            return np.array(data.sensor(key.removeprefix(SENSOR_PREFIX)).data)
        if key.startswith(("world:", "base:")):
            states = frame("body")[self._scene.info.entity(key.partition(":")[2]).bodies]
            return states if key.startswith("world:") else _in_base_frame(states)
        kind, _, part = key.partition("_")
        if kind in _OBJECTS and part in _PARTS:
            return frame(kind)[:, _PARTS[part]]
        return np.array(getattr(data, _data_name(key)))


def model_field(model: mujoco.MjModel, field: str) -> np.ndarray:
    """A model field, as compiled."""
    if field in ("actuator_kp", "actuator_kd"):
        return np.array(-model.actuator_biasprm[:, 1 if field == "actuator_kp" else 2])
    return np.array(
        getattr(model.opt if field == "gravity" else model, field.replace("_local", ""))
    )


def _data_name(field: str) -> str:
    return "xfrc_applied" if field == "body_wrench" else field.replace("tendon_", "ten_")


def _frame_states(data: mujoco.MjData, kind: str) -> np.ndarray:
    objtype, positions, rotations = _OBJECTS[kind]
    states, velocity = np.zeros((len(getattr(data, positions)), 13)), np.zeros(6)
    states[:, :3] = getattr(data, positions)
    for i, rotation in enumerate(getattr(data, rotations)):
        mujoco.mj_objectVelocity(data.model, data, objtype, i, velocity, 0)
        mujoco.mju_mat2Quat(states[i, 3:7], rotation)
        states[i, 7:10], states[i, 10:] = velocity[3:], velocity[:3]
    return states


def _in_base_frame(states: np.ndarray) -> np.ndarray:
    base = matrix(states[0, 3:7])
    turns = [quaternion(base.T @ matrix(quat)) for quat in states[:, 3:7]]
    offsets = states[:, :3] - states[0, :3]
    return np.hstack([offsets @ base, turns, states[:, 7:10] @ base, states[:, 10:] @ base])


def _recompile(
    spec: mujoco.MjSpec, model: mujoco.MjModel, changed: Mapping[str, np.ndarray]
) -> mujoco.MjModel:
    """Compiles the values in, so that every constant that depends on them follows."""
    value = {field: changed.get(field, model_field(model, field)) for field in _FIELDS}
    spec.option.gravity = value["gravity"]
    for i in np.flatnonzero(model.body_mass).tolist():
        body = spec.body(model.body(i).name)
        body.explicitinertial, body.iquat = True, value["body_iquat"][i]
        body.mass, body.inertia = value["body_mass"][i], value["body_inertia"][i]
        body.ipos = value["body_ipos"][i]
    for kind, items in (("body", spec.bodies), ("geom", spec.geoms), ("site", spec.sites)):
        for item in items if changed.keys() & {f"{kind}_local_pos", f"{kind}_local_quat"} else ():
            item.pos, item.quat = (value[f"{kind}_local_{p}"][item.id] for p in ("pos", "quat"))
            item.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
    for geom in spec.geoms:
        geom.friction, geom.size = value["geom_friction"][geom.id], value["geom_size"][geom.id]
    for pair in spec.pairs:
        pair.friction = value["pair_friction"][pair.id]
    for i, tendon in enumerate(spec.tendons):
        tendon.stiffness[0] = value["tendon_stiffness"][i]
        tendon.damping[0] = value["tendon_damping"][i]
        tendon.armature = value["tendon_armature"][i]
        tendon.frictionloss = value["tendon_frictionloss"][i]
    for i, dof in enumerate(model.jnt_dofadr):
        joint = spec.joint(model.joint(i).name)
        joint.armature = value["dof_armature"][dof]
        joint.damping[0] = value["dof_damping"][dof]
        joint.frictionloss = value["dof_frictionloss"][dof]
        if joint.type != mujoco.mjtJoint.mjJNT_FREE:
            joint.stiffness[0], joint.range = value["jnt_stiffness"][i], value["jnt_range"][i]
            joint.ref = value["qpos0"][model.jnt_qposadr[i]]
    for i in range(model.nu):
        actuator = spec.actuator(model.actuator(i).name)
        actuator.forcerange = value["actuator_forcerange"][i]
        if model.actuator_biasprm[i, 1]:
            actuator.gainprm[0] = value["actuator_kp"][i]
            actuator.biasprm[1:3] = -value["actuator_kp"][i], -value["actuator_kd"][i]
    return spec.compile()
