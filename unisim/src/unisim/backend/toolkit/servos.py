"""MuJoCo's actuators as arrays, for host engines that have other ones or none."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from unisim.scene.compose import ComposedScene

ACTUATOR_FIELDS = ("actuator_kp", "actuator_kd", "actuator_forcerange")


class Servos:
    """Each environment's actuators, which must have passed `refuse_features`.

    An actuator's force is `gain * ctrl + bias - kp * gear * q - kd * gear * v`, with `ctrl` held
    to `ctrl_range` and the result to `force_range`. Its joint feels `gear` times that. Arrays are
    `(num_envs, nu)`, and ranges `(num_envs, nu, 2)` and infinite where there is no limit.

    Attributes:
        qpos_adr: `(nu,)`, where each one's joint lies in `qpos`. `qvel_adr` is the like.
    """

    def __init__(self, scene: ComposedScene) -> None:
        def rows(name: str) -> np.ndarray:
            return scene.per_row(lambda model: getattr(model, name)).copy()

        def limits(name: str) -> np.ndarray:
            limited = rows(f"{name}limited")[..., None] != 0
            return np.where(limited, rows(f"{name}range"), (-np.inf, np.inf))

        model, joints = scene.model, scene.model.actuator_trnid[:, 0]
        self.qpos_adr, self.qvel_adr = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
        self.gear, self.gain = rows("actuator_gear")[..., 0], rows("actuator_gainprm")[..., 0]
        bias = rows("actuator_biasprm") * (model.actuator_biastype != 0)[:, None]
        self.bias, self.kp, self.kd = bias[..., 0], -bias[..., 1], -bias[..., 2]
        self.ctrl_range, self.force_range = limits("actuator_ctrl"), limits("actuator_force")
        self._is_servo = np.array([a.kind == "position" for a in scene.info.actuators], bool)
        self._limited = rows("actuator_forcelimited")[..., None] != 0
        self._to_joint = np.eye(model.nv)[self.qvel_adr]
        self._joint_range = limits("jnt_actfrc")[:, model.dof_jntid]

    def write(self, field: str, rows: Any, values: np.ndarray) -> None:
        """Takes one of `ACTUATOR_FIELDS`."""
        if field == "actuator_kp":
            self.kp[rows] = values
            self.gain[rows] = np.where(self._is_servo, values, self.gain[rows])
        elif field == "actuator_kd":
            self.kd[rows] = values
        else:
            self.force_range[rows] = np.where(self._limited[rows], values, (-np.inf, np.inf))

    def drive(self, ctrl: np.ndarray, rows: Any = slice(None)) -> np.ndarray:
        """The part of each force that does not depend on the joint's motion."""
        return np.asarray(self.gain[rows] * _clip(ctrl, self.ctrl_range[rows]) + self.bias[rows])

    def forces(
        self, ctrl: np.ndarray, qpos: np.ndarray, qvel: np.ndarray, rows: Any = slice(None)
    ) -> np.ndarray:
        """The field `actuator_force` of `rows`, which the other arguments hold alone."""
        pull = self.kp[rows] * qpos[..., self.qpos_adr] + self.kd[rows] * qvel[..., self.qvel_adr]
        return _clip(self.drive(ctrl, rows) - self.gear[rows] * pull, self.force_range[rows])

    def on_joints(self, forces: np.ndarray, rows: Any = slice(None)) -> np.ndarray:
        """The field `qfrc_actuator`, from `actuator_force`."""
        return _clip((forces * self.gear[rows]) @ self._to_joint, self._joint_range[rows])


def _clip(values: np.ndarray, limits: np.ndarray) -> np.ndarray:
    return np.asarray(np.minimum(np.maximum(values, limits[..., 0]), limits[..., 1]))
