"""States, controls and model changes for the entity scene."""

from __future__ import annotations

from typing import Literal

import numpy as np

from unisim_contracts.checks import Values
from unisim_contracts.rig import Rig
from unisim_contracts.rotations import unit

_CHANGES: dict[str, tuple[Literal["scale", "add"], float]] = {
    "body_mass": ("scale", 2.5),
    "body_inertia": ("scale", 3.0),
    "body_ipos": ("add", 0.03),
    "geom_friction": ("scale", 0.3),
    "dof_armature": ("add", 0.04),
    "dof_damping": ("add", 0.15),
    "dof_frictionloss": ("add", 0.25),
    "actuator_kp": ("scale", 0.4),
    "actuator_kd": ("scale", 2.0),
    "actuator_forcerange": ("scale", 0.05),
    "gravity": ("add", 2.0),
}
"""Changes whose effect is far above rounding, and that leave the timestep small enough."""


def airborne(rig: Rig, rng: np.random.Generator, spread: float = 1.0) -> Values:
    """`qpos` and `qvel` with everything tilted, spinning, within limits and touching nothing."""
    qpos, count = rig.default("qpos"), len(rig.rows)
    qvel = rng.uniform(-2, 2, (count, rig.info.nv))
    for name, height in (("robot", 2.0), ("object", 4.0)):
        position = rng.uniform((-spread, -spread, height), (spread, spread, height + 1), (count, 3))
        quat = unit(rng.normal(size=(count, 4)))
        qpos[:, rig.info.entity(name).root_qpos] = np.hstack([position, quat])
    for joint in rig.info.joints:
        if joint.kind != "free":
            scale = 0.05 if joint.kind == "slide" else 0.5
            qpos[:, joint.qpos_adr] = rng.uniform(-scale, scale, count)
            qvel[:, joint.qvel_adr] *= scale
    return {"qpos": rounded(qpos), "qvel": rounded(qvel)}


def controls(rig: Rig, rng: np.random.Generator) -> np.ndarray:
    """Controls around the default, small enough to keep every joint off its limits for a while."""
    slides = [rig.info.joints[a.joint or 0].kind == "slide" for a in rig.info.actuators]
    default = rig.default("ctrl")
    return rounded(default + rng.uniform(-1, 1, default.shape) * np.where(slides, 0.04, 0.4))


def poses(rig: Rig, rng: np.random.Generator) -> Values:
    """`mocap_pos` and `mocap_quat`."""
    shape = rig.default("mocap_pos").shape[:2]
    return {
        "mocap_pos": rounded(rng.uniform(-2, 2, (*shape, 3))),
        "mocap_quat": rounded(unit(rng.normal(size=(*shape, 4)))),
    }


def inputs(rig: Rig, rng: np.random.Generator) -> Values:
    """Small wrenches on every body and poses of the mirror, as far as they are declared."""
    drawn = poses(rig, rng) if rig.backend.get_tensor_capabilities().packed_reset_mocap else {}
    if "body_wrench" in rig.backend.get_dr_capabilities().fields:
        drawn["body_wrench"] = rounded(rng.uniform(-0.1, 0.1, rig.default("body_wrench").shape))
    return drawn


def columns_of(rig: Rig, field: str) -> list[int]:
    """The columns of a model field that the suite randomizes."""
    robot, actuators = rig.info.entity("robot"), rig.info.actuators
    if field.startswith("body_"):
        return [*robot.bodies, rig.body("object/box")]
    if field.startswith("dof_"):
        return list(range(rig.info.nv)[robot.joint_qvel])
    if field.startswith("actuator_"):
        servos = [i for i, actuator in enumerate(actuators) if actuator.kind == "position"]
        limited = [i for i in servos if np.isfinite(actuators[i].force_range[0])]
        return limited if field == "actuator_forcerange" else servos
    return list(range(rig.default(field).shape[1]))


def stage_change(rig: Rig, field: str, rows: list[int]) -> None:
    """Stages a large change of a model field, always the same one."""
    (operation, amount), columns = _CHANGES[field], columns_of(rig, field)
    # Unlike amounts, so that a value that reaches the wrong column shows. Friction stays alike.
    spread = 0.0 if field == "geom_friction" else 0.3
    values = amount * np.linspace(1 - spread, 1 + spread, len(columns))
    values = values.reshape(-1, *(1,) * (rig.default(field).ndim - 2))
    rig.reset.randomize(field, rows, rig.tensor(values), operation, columns)


def same_in_all_rows(values: Values) -> Values:
    return {key: np.repeat(array[:1], len(array), axis=0) for key, array in values.items()}


def rounded(values: np.ndarray) -> np.ndarray:
    """What a float32 view can hold of `values`."""
    return values.astype(np.float32).astype(float)
