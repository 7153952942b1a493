"""What it takes for a quadruped's policy to count as walking. It needs NumPy alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

SECONDS, SETTLING, SHOVE_TIME = 20.0, 2.0, 10.0
SHOVE = 0.5
"""Added to the root's leftward velocity, in m/s."""

COMMANDS = np.array(
    [
        (0, 0, 0),
        *((x, 0, 0) for x in (0.5, 1, -0.5, -1)),
        *((0, y, 0) for y in (0.5, -0.5)),
        *((0, 0, turn) for turn in (1, -1)),
        *((x, y, turn) for x in (1, -1) for y in (0.5, -0.5) for turn in (1, -1)),
    ],
    dtype=float,
)
"""Forward, left and turn: zero, each alone, and every corner of the range."""

MAX_LINEAR_ERROR, MAX_TURN_ERROR = 0.2, 0.25
MIN_CLEARANCE, TOUCHING, MIN_SUPPORT = 0.02, 0.005, 0.95
MIN_UPRIGHT, MIN_HEIGHT = 0.5, 0.15
"""A tall robot has also fallen at half its starting height."""


@dataclass
class Trace:
    """One command's episode, with a row for each control step."""

    velocity: np.ndarray
    """Forward, left and turn, in the root's frame."""
    upright: np.ndarray
    """The cosine of the root's tilt."""
    height: np.ndarray
    clearance: np.ndarray
    """The height of each foot's lowest point."""


def judge(traces: list[Trace], commands: np.ndarray = COMMANDS) -> bool:
    """Prints a line for each command, and returns whether the policy walks."""
    print("forward  left  turn   m/s error  rad/s error  clearance  support")
    passed = True
    for command, trace in zip(commands, traces, strict=True):
        start = round(len(trace.height) * SETTLING / SECONDS)
        error = trace.velocity[start:] - command
        linear, turn = np.linalg.norm(error[:, :2], axis=1).mean(), np.abs(error[:, 2]).mean()
        # A percentile, so that one stumble does not pass for stepping.
        clearance = np.percentile(trace.clearance[start:], 90, axis=0).min()
        support = (trace.clearance[start:].min(axis=1) < TOUCHING).mean()
        floor = max(MIN_HEIGHT, trace.height[0] / 2)
        checks = {
            "fell": trace.upright.min() > MIN_UPRIGHT and trace.height.min() > floor,
            "speed": linear < MAX_LINEAR_ERROR,
            "turn": turn < MAX_TURN_ERROR,
            "drags a foot": clearance > MIN_CLEARANCE or not command.any(),
            "hops": support >= MIN_SUPPORT,
        }
        faults = ", ".join(name for name, holds in checks.items() if not holds)
        passed &= not faults
        print(
            "{:7.1f} {:5.1f} {:5.1f}".format(*command),
            f"{linear:11.3f} {turn:12.3f} {clearance * 100:7.1f} cm {support:8.1%} ",
            faults or "ok",
        )
    print("It walks." if passed else "It does not walk.")
    return passed
