"""The work that actuators do, from controls and joint states, which every engine gives."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from unisim import SimBackend


def why_unmeasured(backend: SimBackend[Any]) -> str | None:
    """What keeps `WorkMeter` from this scene, if anything."""
    for actuator in backend.info.actuators:
        if actuator.joint is None or actuator.kind == "other":
            return f"Actuator '{actuator.name}' is not a motor or servo on a joint."
    return None if backend.info.actuators else "The task has no actuators."


class WorkMeter:
    """Takes each actuator's force as the mean of those at the two ends of a control step."""

    def __init__(self, backend: SimBackend[Any]) -> None:
        self._backend, info = backend, backend.info
        joints = [actuator.joint or 0 for actuator in info.actuators]

        def tensor(values: list[Any]) -> Tensor:
            return torch.tensor(values, device=backend.device)

        self._qpos = tensor([info.joints[j].qpos_adr for j in joints])
        self._qvel = tensor([info.joints[j].qvel_adr for j in joints])
        self._gear = tensor([actuator.gear for actuator in info.actuators])
        self._ctrl_range = tensor([actuator.ctrl_range for actuator in info.actuators]).T
        self._is_motor = tensor([actuator.kind == "motor" for actuator in info.actuators])
        self._on_speed = tensor([actuator.kind == "velocity" for actuator in info.actuators])
        limited = backend.get_model_constant("jnt_actfrclimited")[0, joints] != 0
        limits = backend.get_model_constant("jnt_actfrcrange")[0, joints].T
        self._joint_range = torch.where(limited, limits, tensor([[-math.inf], [math.inf]]))
        self.begin()

    def begin(self) -> None:
        """Precedes a step."""
        self._before = self._state()

    def measure(self) -> Tensor:
        """The joules of each environment since `begin`. Braking counts: few motors recover it."""
        after = self._state()
        torque = (self._torque(*self._before) + self._torque(*after)) / 2
        return (torque * (after[0] - self._before[0])).abs().sum(1)

    def _state(self) -> tuple[Tensor, Tensor]:
        view = self._backend.get_view
        return view("qpos")[:, self._qpos], view("qvel")[:, self._qvel]

    def _torque(self, position: Tensor, velocity: Tensor) -> Tensor:
        view, gear = self._backend.get_view, self._gear
        ctrl, kp, kd = (
            view("ctrl").clamp(*self._ctrl_range),
            view("actuator_kp"),
            view("actuator_kd"),
        )
        servo = kp * (ctrl - gear * position) + kd * (ctrl * self._on_speed - gear * velocity)
        force = torch.where(self._is_motor, ctrl, servo)
        force = force.clamp(*view("actuator_forcerange").unbind(-1))
        return (gear * force).clamp(*self._joint_range)
