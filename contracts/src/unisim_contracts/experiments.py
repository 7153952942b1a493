"""One run of the physics scene, which many clauses read because steps are dear on some engines."""

from __future__ import annotations

import numpy as np

from unisim_contracts import models, scenes
from unisim_contracts.checks import Values
from unisim_contracts.rig import Rig
from unisim_contracts.rotations import matrix
from unisim_contracts.subject import Subject

STEPS = 50
"""Control steps: one second."""

RAMP_ROWS = {"gentle": [0, 2, 4], "steep": [1, 3]}
"""Where each environment's block starts."""

CONTROLS = {
    "servo": np.array([0.3, -0.6, 0.0, -0.2, 2.0]),
    "weak": np.array([3.0, 3.0, 3.0, 3.0, 3.0]),
    "motor": np.array([0.1, -0.02, 0.05, -0.04, 0.0]),
}
"""Each environment's control of the mechanisms. The last of the servo's is beyond its range."""


def long_run(subject: Subject) -> Values:
    """Every view of the physics scene after each control step: `(STEPS, rows, ...)`."""
    return subject.shared("long run", lambda: _run(subject.physics))


def settled(run: Values, key: str) -> np.ndarray:
    """A view's mean over the last fifth of the run, which evens out the chatter of contacts."""
    return np.asarray(run[key][-STEPS // 5 :].mean(0))


def times(rig: Rig) -> np.ndarray:
    return np.arange(1, STEPS + 1) * rig.substeps * scenes.TIMESTEP


def mechanism(rig: Rig, run: Values, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The angle and the speed of one of the mechanisms."""
    joint = rig.info.joints[rig.info.index("joint", f"mechanisms/{name}")]
    return run["qpos"][..., joint.qpos_adr], run["qvel"][..., joint.qvel_adr]


def ramp_quat(name: str) -> np.ndarray:
    """Its x axis points down the slope."""
    half = models.RAMP_ANGLES[name] / 2
    return np.array([np.cos(half), 0, np.sin(half), 0])


def _run(rig: Rig) -> Values:
    qpos, ctrl = rig.default("qpos"), rig.default("ctrl")
    for name, rows in RAMP_ROWS.items():
        quat, lift = ramp_quat(name), models.RAMP_HALF_HEIGHT + models.BLOCK_SIZE[2]
        position = models.RAMP_CENTRES[name] + matrix(quat) @ [-1.0, 0, lift]
        qpos[rows, rig.info.entity("block").root_qpos] = [*position, *quat]
    for name, values in CONTROLS.items():
        ctrl[:, rig.info.index("actuator", f"mechanisms/{name}")] = values
    rig.restart(qpos=qpos)
    return rig.trace(STEPS, ctrl)
