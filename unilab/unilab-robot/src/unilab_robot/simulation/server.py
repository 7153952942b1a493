"""A simulated robot that speaks Unitree's protocol on loopback."""

from __future__ import annotations

import contextlib
import time
from collections import deque
from pathlib import Path

import numpy as np

from unilab_robot import rotations
from unilab_robot.errors import RobotError
from unilab_robot.simulation.body import TIMESTEP, Body
from unilab_robot.simulation.gantry import Gantry
from unilab_robot.simulation.window import window_on
from unilab_robot.unitree.link import Command, Link, State
from unilab_robot.unitree.loop import caught_signals

_NOISE = {
    "joint_pos": 0.002,
    "joint_vel": 0.2,
    "torque": 0.2,
    "quat": 0.002,
    "ang_vel": 0.03,
    "acceleration": 0.2,
}
"""The standard deviation of each reading."""
_SETTLING_SECONDS, _LONGEST_CATCH_UP = 3, 0.05


class SimulatedRobot:
    """It starts at rest in damping: on the ground, or on a gantry.

    Args:
        delay: From a command's arrival to its effect, in seconds.
        noise: A factor on the sensors' noise.
    """

    def __init__(self, folder: Path, delay: float = 0.0, noise: float = 1.0) -> None:
        self.body = body = Body(folder)
        self.gantry = Gantry(body) if body.robot.needs_gantry else None
        self._lag, self._noise = round(delay / TIMESTEP), noise
        self._random = np.random.default_rng(0)
        self._on_the_way: deque[tuple[int, Command]] = deque()
        self._command, self.steps = Command.damping_alone(len(body.robot.motors), 3.0), 0
        body.apply(self._command)
        self.step(round(_SETTLING_SECONDS / TIMESTEP))
        self.steps = 0

    def receive(self, command: Command) -> None:
        # Until a first command comes, the link gives zeros.
        if command.has_gains or command.position.any():
            self._on_the_way.append((self.steps + self._lag, command))

    def step(self, count: int) -> None:
        for _ in range(count):
            while self._on_the_way and self._on_the_way[0][0] <= self.steps:
                _, self._command = self._on_the_way.popleft()
                self.body.apply(self._command)
            if self.gantry:
                self.gantry.update(self._command)
            self.body.step()
            self.steps += 1

    def sense(self) -> State:
        noisy = {
            name: value + self._random.normal(0, _NOISE[name] * self._noise, len(value))
            for name, value in self.body.sense()._asdict().items()
        }
        noisy["quat"] /= np.linalg.norm(noisy["quat"])
        return State(**noisy)

    def velocity(self) -> np.ndarray:
        """Forward, left and turn, in the root's frame."""
        forward, left, _ = self.body.lin_vel @ rotations.matrix(self.body.quat)
        return np.array([forward, left, self.body.ang_vel[2]])


def serve(folder: Path, interface: str, delay: float, noise: float, has_window: bool) -> int:
    """Runs in real time until a signal comes, and returns that signal's number."""
    if interface != "lo":
        raise RobotError(
            f"A simulated robot runs on loopback alone, and not on '{interface}', where a real"
            " robot's controller could take its readings for true. Give --interface lo."
        )
    robot = SimulatedRobot(folder, delay, noise)
    link, status = Link(robot.body.robot, interface), _Status(robot)
    window = window_on(robot.body, folder) if has_window else contextlib.nullcontext()
    with window, caught_signals() as signals:
        print(f"A simulated {robot.body.robot.name} is on {interface}. Ctrl-C ends it.", flush=True)
        origin = time.monotonic()
        while not signals:
            behind = time.monotonic() - origin - robot.steps * TIMESTEP
            if behind < TIMESTEP:
                time.sleep(TIMESTEP - behind)
                continue
            lost = max(0.0, behind - _LONGEST_CATCH_UP)
            origin, count = origin + lost, int((behind - lost) / TIMESTEP)
            # The command came at some time during these steps, so it must not act on them all.
            robot.step(count - 1)
            robot.receive(link.read_command())
            robot.step(1)
            link.send_state(robot.sense())
            status.add(count, lost)
    return signals[0]


class _Status:
    """Prints what the robot did in each second."""

    def __init__(self, robot: SimulatedRobot) -> None:
        self._robot = robot
        self._sum, self._steps, self._lost = np.zeros(3), 0, 0.0

    def add(self, steps: int, lost: float) -> None:
        robot = self._robot
        self._sum += robot.velocity() * steps
        self._steps, self._lost = self._steps + steps, self._lost + lost
        if self._steps * TIMESTEP < 1:
            return
        forward, left, turn = self._sum / self._steps
        line = (
            f"{robot.steps * TIMESTEP:4.0f} s: forward {forward:+.2f} m/s, left {left:+.2f} m/s,"
            f" turn {turn:+.2f} rad/s, height {robot.body.position[2]:.2f} m"
        )
        if robot.gantry and robot.gantry.holds:
            line += ", on the gantry"
        if self._lost:
            line += f". It lost {self._lost * 1000:.0f} ms, since this computer is busy"
        print(line, flush=True)
        self._sum, self._steps, self._lost = np.zeros(3), 0, 0.0
