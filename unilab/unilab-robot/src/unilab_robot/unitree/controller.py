"""Decides each tick's command: damping, standing up, or the policy's. It sends nothing."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping

import numpy as np

from unilab_robot import rotations
from unilab_robot.errors import NotFiniteError
from unilab_robot.policy import Policy
from unilab_robot.signals import JointTarget, Readings, clip
from unilab_robot.unitree.link import Command, State
from unilab_robot.unitree.operator import Request
from unilab_robot.unitree.robots import Robot
from unilab_robot.unitree.settings import Settings

DAMPING, STANDING, POLICY = "damping", "standing", "policy"
_AT_REST: tuple[float, ...] = (0.0, 0.0, 0.0)


class Controller:
    """Only the operator leads out of damping, and only by way of standing.

    Attributes:
        mode: `damping`, `standing` or `policy`.
        velocity: The forward, left and turn command that the policy was last given.
        damping: The command of that mode.
    """

    def __init__(
        self, policy: Policy, robot: Robot, settings: Settings, say: Callable[[str], None]
    ) -> None:
        self._policy, self._motors, self._settings, self._say = policy, robot.motors, settings, say
        self._low, self._high = np.array([policy.joint_limits[name] for name in robot.motors]).T
        self._effort_limits = np.array([policy.effort_limits[name] for name in robot.motors])
        self._start = self._by_motor(policy.start_targets)
        self._ranges = next((policy.command_ranges[name] for name in policy.command_names), None)
        margin = settings.target_margin
        self._target_range = self._low - margin, self._high + margin
        self.damping = Command.damping_alone(len(robot.motors), settings.damping)
        self.mode, self.velocity = DAMPING, _AT_REST
        self._last_readings, self._heard_at = b"", -math.inf
        self._rise_from, self._rise_at, self._has_risen = self._start.position, 0.0, False

    def tick(self, now: float, state: State, request: Request) -> Command:
        fault = self._fault(now, state)
        if request.damp:
            return self.damp("the operator asked for it")
        if fault:
            if self.mode == DAMPING and request.stand:
                self._say(f"Cannot stand up: {fault}.")
            return self.damp(fault)
        self._follow(request, now, state)
        if self.mode == DAMPING:
            return self.damping
        try:
            command = self._rise(now) if self.mode == STANDING else self._act(state, request.sticks)
        except NotFiniteError:
            return self.damp("the policy's output is not finite")
        return self._bounded(command, state)

    def damp(self, reason: str) -> Command:
        if self.mode != DAMPING:
            self._say(f"Damping, since {reason}.")
        self.mode, self.velocity = DAMPING, _AT_REST
        return self.damping

    def _fault(self, now: float, state: State) -> str | None:
        settings, readings = self._settings, np.concatenate(state)
        # The SDK gives no time of arrival, but a live robot's readings never repeat exactly.
        if readings.tobytes() != self._last_readings:
            self._last_readings, self._heard_at = readings.tobytes(), now
        if now - self._heard_at > settings.max_silence:
            return f"the robot has been silent for {(now - self._heard_at) * 1000:.0f} ms"
        if not math.isfinite(readings.dot(readings)):
            return "a reading is not finite"
        if abs(math.hypot(*state.quat.tolist()) - 1) > 0.05:
            return "the IMU gives no orientation"
        if (tilt := rotations.tilt(state.quat)) > settings.max_tilt:
            return f"the robot is tilted by {tilt:.2f} rad"
        beyond = np.maximum(self._low - state.joint_pos, state.joint_pos - self._high)
        worst = beyond.argmax()
        if beyond[worst] > settings.max_overtravel:
            return f"{self._motors[worst]} is {beyond[worst]:.2f} rad beyond its range"
        return None

    def _follow(self, request: Request, now: float, state: State) -> None:
        if request.stand and self.mode == DAMPING:
            self.mode, self._has_risen = STANDING, False
            self._rise_from, self._rise_at = state.joint_pos, now
            self._say("Standing up.")
        elif request.start and self.mode == STANDING and self._has_risen:
            self.mode = POLICY
            self._policy.reset()
            self._say("The policy is running.")
        elif request.start and self.mode != POLICY:
            self._say("The policy can start only once the robot has stood up.")

    def _rise(self, now: float) -> Command:
        progress = min(1.0, (now - self._rise_at) / self._settings.stand_time)
        if progress == 1 and not self._has_risen:
            self._has_risen = True
            self._say("Standing. A or p starts the policy.")
        share = (1 - math.cos(math.pi * progress)) / 2
        position = self._rise_from + share * (self._start.position - self._rise_from)
        return self._start._replace(position=position)

    def _act(self, state: State, sticks: tuple[float, ...]) -> Command:
        self.velocity = _AT_REST  # Centred sticks mean rest, even where a range leaves out zero.
        if self._ranges and any(sticks):
            self.velocity = tuple(
                max(low, min(abs(stick) * (high if stick > 0 else low), high))
                for stick, (low, high) in zip(sticks, self._ranges)
            )
        position = dict(zip(self._motors, state.joint_pos.tolist()))
        speed = dict(zip(self._motors, state.joint_vel.tolist()))
        readings = Readings(position, speed, state.quat, state.ang_vel)
        had_finished = self._policy.finished
        targets = self._policy(readings, self.velocity if self._ranges else None)
        if self._policy.finished and not had_finished:
            self._say("The clip has ended. The policy tracks its last pose.")
        return self._by_motor(targets)

    def _by_motor(self, targets: Mapping[str, JointTarget]) -> Command:
        numbers = itertools.chain.from_iterable(targets[name] for name in self._motors)
        return Command(*np.fromiter(numbers, float).reshape(len(self._motors), -1).T)

    def _bounded(self, command: Command, state: State) -> Command:
        """Targets within the joints' range, that ask for no more torque than training had."""
        no_torque = state.joint_pos + command.damping * state.joint_vel / command.stiffness
        reach = self._effort_limits / command.stiffness
        position = clip(command.position, no_torque - reach, no_torque + reach)
        return Command(clip(position, *self._target_range), *command[1:])
