"""Feeds a log's targets to the model, and finds the delay at which its joints move most alike."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from unilab_robot.errors import RobotError
from unilab_robot.simulation.body import TIMESTEP, Body
from unilab_robot.unitree.controller import POLICY
from unilab_robot.unitree.link import Command
from unilab_robot.unitree.log import read_log

_DELAYS = range(0, 65, 8)
"""In physics steps. The search then narrows to one step, about the best of these."""
_SETTLING_SECONDS, _SHORTEST_SECONDS = 0.5, 1.0
_RIGID = 1000.0, 10.0
"""A stiffness and a damping."""
_CONTRAST = 1.5
"""Unless the worst delay fits this many times worse than the best, the log does not decide."""
_COLUMNS = ("time", "sent", "joint_pos", "quat", "ang_vel", "target", "stiffness", "damping")


@dataclass(frozen=True)
class Comparison:
    """The arrays have a row for each tick, and a column for each joint."""

    joints: tuple[str, ...]
    time: np.ndarray
    target: np.ndarray
    real: np.ndarray
    simulated: np.ndarray
    """With the best delay."""
    errors: dict[float, float]
    """The root mean square error in rad, less each joint's offset, by delay in seconds."""
    trained_delays: tuple[float, float]

    @property
    def delay(self) -> float:
        return min(self.errors, key=self.errors.__getitem__)

    def report(self) -> str:
        difference = self.real - self.simulated
        offsets, errors = difference.mean(0), difference.std(0)
        lines = [
            f"Compared the log from {self.time[0]:.1f} s to {self.time[-1]:.1f} s.",
            self._verdict(),
            "",
            f"{'Real less simulated, in rad':30}{'Offset':>8}{'Error':>8}{'Motion':>8}",
        ]
        for i in np.argsort(-np.hypot(offsets, errors)):
            motion = self.real[:, i].std()
            lines.append(f"{self.joints[i]:30}{offsets[i]:+8.3f}{errors[i]:8.3f}{motion:8.3f}")
        return "\n".join(lines)

    def _verdict(self) -> str:
        if max(self.errors.values()) < _CONTRAST * self.errors[self.delay]:
            return (
                "No delay fits clearly best. Choose a part in which the robot walks, with --start."
            )
        least, most = (round(delay * 1000) for delay in self.trained_delays)
        found = round(self.delay * 1000)
        verdict = f"The delay that fits best is {found} ms"
        if self.delay == max(self.errors):
            verdict += ", which is the longest that was tried"
        verdict += f". Training had {least} to {most} ms"
        if least <= found <= most:
            return f"{verdict}, which covers it."
        change = (
            "raise the actuators' delay_max_lag" if found > most else "lower their delay_min_lag"
        )
        return f"{verdict}, so {change} and train again."


def compare(log: Path, export: Path | None, start: float, seconds: float) -> Comparison:
    """Of the longest stretch from `start` on in which the policy ran, up to `seconds` long."""
    header, ticks = read_log(log)
    body = _body_for(header, export)
    try:
        columns = _longest_stretch(ticks, start, seconds, len(body.robot.motors))
    except (LookupError, TypeError, ValueError):
        raise RobotError(f"'{log}' is damaged: a tick lacks some of its numbers.") from None
    real, played = columns["joint_pos"], {}

    def error(lag: int) -> float:
        if lag not in played:
            played[lag] = _play(body, columns, lag)
        return float(np.sqrt((real - played[lag]).var(0).mean()))

    best = min(_DELAYS, key=error)
    for stride in (4, 2, 1):
        nearby = (best, best - stride, best + stride)
        best = min((lag for lag in nearby if 0 <= lag <= _DELAYS[-1]), key=error)
    errors = {lag * TIMESTEP: error(lag) for lag in sorted(played)}
    time, target, trained = (
        columns["time"],
        columns["target"],
        _trained_delays(body.policy.manifest),
    )
    return Comparison(body.robot.motors, time, target, real, played[best], errors, trained)


def _body_for(header: dict[str, Any], export: Path | None) -> Body:
    folder = export or Path(str(header["export"]))
    if export is None and not folder.is_dir():
        raise RobotError(
            f"The log's export was '{folder}', which is not here. Give --export FOLDER."
        )
    body = Body(folder)
    if header["joints"] != list(body.robot.motors):
        raise RobotError(f"The log is not of a {body.robot.name}, which '{folder}' is for.")
    return body


def _longest_stretch(
    ticks: list[dict[str, Any]], start: float, seconds: float, num_joints: int
) -> dict[str, np.ndarray]:
    later = (tick for tick in ticks if tick["time"] >= start)
    groups = itertools.groupby(later, key=lambda tick: tick["mode"])
    longest = max((list(group) for mode, group in groups if mode == POLICY), key=len, default=[])
    chosen = [tick for tick in longest if tick["time"] <= longest[0]["time"] + seconds]
    if not chosen or chosen[-1]["time"] - chosen[0]["time"] < _SHORTEST_SECONDS:
        raise RobotError(
            f"The policy did not run for {_SHORTEST_SECONDS:g} s in this part of the log, so there"
            " is nothing to compare. Check --start and --seconds, or log a walk."
        )
    columns = {key: np.array([tick[key] for tick in chosen], dtype=float) for key in _COLUMNS}
    widths = {"time": (), "sent": (), "quat": (4,), "ang_vel": (3,)}
    for key, values in columns.items():
        if values.shape[1:] != widths.get(key, (num_joints,)) or not np.isfinite(values).all():
            raise ValueError(key)
    return columns


def _play(body: Body, log: dict[str, np.ndarray], lag: int) -> np.ndarray:
    """The model's joint positions at each tick, if commands act `lag` steps after they were sent.

    With no policy to balance it the model would soon fall, so a spring holds its root to the
    logged orientation. It is free to move over the ground.
    """
    origin, zeros = log["time"][0], np.zeros(log["target"].shape[1])
    read_at = np.rint((log["time"] - origin) / TIMESTEP).astype(int)
    acts_at = np.rint((log["sent"] - origin) / TIMESTEP).astype(int) + lag
    parts = zip(log["target"], log["stiffness"], log["damping"])
    commands = [Command(*part, zeros, zeros) for part in parts]
    changes, steps = dict(zip(acts_at.tolist(), commands)), np.arange(read_at[-1] + 1)
    # A quaternion and its negative are one orientation, but cannot be blended.
    flips = np.sign((log["quat"][1:] * log["quat"][:-1]).sum(1))
    quats = _between(steps, read_at, log["quat"] * np.cumprod([1, *flips])[:, None])
    quats /= np.linalg.norm(quats, axis=1, keepdims=True)
    ang_vels = _between(steps, read_at, log["ang_vel"])

    body.reset(log["joint_pos"][0])
    body.quat[:] = quats[0]
    # It is set down rigid, so that its feet land where the robot's stood.
    body.apply(Command(log["joint_pos"][0], zeros + _RIGID[0], zeros + _RIGID[1], zeros, zeros))
    for _ in range(round(_SETTLING_SECONDS / TIMESTEP)):
        body.turn_toward(quats[0])
        body.step()
    positions = []
    for step in range(len(steps)):
        positions.append(body.joint_pos)
        if step in changes:
            body.apply(changes[step])
        body.turn_toward(quats[step], ang_vels[step])
        body.step()
    return np.array(positions)[read_at]


def _between(steps: np.ndarray, known: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.column_stack([np.interp(steps, known, column) for column in values.T])


def _trained_delays(manifest: dict[str, Any]) -> tuple[float, float]:
    least = max(lag for action in manifest["actions"] for lag in action["delay_min_lag"])
    most = min(lag for action in manifest["actions"] for lag in action["delay_max_lag"])
    return least * manifest["physics_dt"], most * manifest["physics_dt"]
