"""The model's actuators and dry friction, as Drake's implicit PD controllers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from unisim.backend.drake.plant import scalar_joints
from unisim.backend.toolkit import Servos

if TYPE_CHECKING:
    from unisim import ComposedScene

_STICKING = 1e6
"""The damping of a joint that its dry friction holds. Drake softens it to what a step resolves."""


class Drives:
    """Efforts are in the joints' units: an actuator's force times its gear."""

    def __init__(self, scene: ComposedScene) -> None:
        model, self.servos = scene.model, Servos(scene)
        joints = model.actuator_trnid[:, 0]
        self._dofs = model.jnt_dofadr[scalar_joints(model)]
        self._joint_range = scene.per_row(
            lambda m: np.where(m.jnt_actfrclimited[:, None], m.jnt_actfrcrange, (-np.inf, np.inf))
        )[:, joints]
        self._middle, self._limit = np.zeros((2, scene.num_envs, model.nu))
        self._measure(slice(None))

    def write(self, field: str, rows: Any, values: np.ndarray) -> None:
        self.servos.write(field, rows, values)
        self._measure(rows)

    def _measure(self, rows: Any) -> None:
        ends = np.sort(self.servos.force_range[rows] * self.servos.gear[rows, :, None])
        outer = self._joint_range[rows]
        ends = np.clip(ends, outer[..., :1], outer[..., 1:])
        self._middle[rows] = np.where(np.isfinite(ends), ends, 0).mean(-1)
        self._limit[rows] = np.diff(ends)[..., 0] / 2

    def table(self, row: int, frictionloss: np.ndarray) -> np.ndarray:
        """One environment's `Plant.drives`."""
        servos, friction = self.servos, frictionloss[self._dofs]
        squared = servos.gear[row] ** 2
        stiffness = np.r_[servos.kp[row] * squared, np.zeros(len(friction))]
        damping = np.r_[servos.kd[row] * squared, _STICKING * (friction > 0)]
        # Drake refuses a limit of zero.
        limit = np.maximum(np.r_[self._limit[row], friction], 1e-12)
        return np.stack([stiffness, damping, limit], axis=1)

    def split(self, ctrl: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each controller's feed-forward effort, and the effort that is applied beside it.

        Drake's limits are symmetric, so the middle of a range goes beside. So does all of a
        motor's effort, since Drake keeps only one actuator without gains on each joint.
        """
        servos = self.servos
        efforts = servos.drive(ctrl) * servos.gear - self._middle
        is_motor = (servos.kp == 0) & (servos.kd == 0)
        beside = self._middle + is_motor * np.clip(efforts, -self._limit, self._limit)
        return efforts * ~is_motor, beside

    def on_joints(self, efforts: np.ndarray, nv: int) -> np.ndarray:
        return np.asarray(efforts @ np.eye(nv)[self.servos.qvel_adr])
