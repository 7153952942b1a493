"""What goes into a policy, and what comes out."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from unilab_robot.errors import RobotError, suggest


class Readings(NamedTuple):
    """What a robot's encoders and IMU give. Leave out what the policy does not read."""

    joint_pos: Mapping[str, float] | None = None
    """By joint name, in rad or m."""
    joint_vel: Mapping[str, float] | None = None
    """By joint name, in rad/s or m/s."""
    quat: Sequence[float] | np.ndarray | None = None
    """The root body's orientation as `wxyz`, in a world whose z is up. Any heading will do."""
    ang_vel: Sequence[float] | np.ndarray | None = None
    """The root body's angular velocity in its own frame, in rad/s."""


class JointTarget(NamedTuple):
    """A motor's torque is `stiffness (position - q) + damping (velocity - dq) + effort`."""

    position: float
    stiffness: float
    damping: float
    velocity: float = 0.0
    effort: float = 0.0


def read_joints(readings: Readings, field: str, names: Sequence[str]) -> np.ndarray:
    """The `joint_pos` or `joint_vel` of these joints, in their order."""
    values = getattr(readings, field)
    if not isinstance(values, Mapping):
        raise RobotError(f"The policy needs readings.{field}, as a dict by joint name.")
    try:
        return np.array([values[name] for name in names], dtype=float)
    except KeyError as error:
        (name,) = error.args
        others = [other for other in values if other not in names] or values
        raise RobotError(f"readings.{field} lacks '{name}'. {suggest(name, others)}") from None


def read_vector(values: object, width: int, what: str) -> np.ndarray:
    vector = np.asarray(() if values is None else values, dtype=float).ravel()
    if len(vector) != width:
        raise RobotError(f"The policy needs {width} numbers as {what}, and got {len(vector)}.")
    return vector


def read_quat(readings: Readings) -> np.ndarray:
    quat = read_vector(readings.quat, 4, "readings.quat")
    length = math.hypot(*quat.tolist())
    if abs(length - 1) > 0.1:
        raise RobotError(f"readings.quat must be a unit quaternion, and its length is {length:g}.")
    return quat / length


def clip(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """`np.clip` without its checks, which cost more than the work on so few numbers."""
    clipped: np.ndarray = np.minimum(np.maximum(values, low), high)
    return clipped
