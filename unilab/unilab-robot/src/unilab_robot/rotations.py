"""Unit quaternions, as `wxyz`."""

from __future__ import annotations

import math

import numpy as np


def multiply(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    (a, b, c, d), (w, x, y, z) = first.tolist(), second.tolist()
    return np.array(
        [
            a * w - b * x - c * y - d * z,
            a * x + b * w + c * z - d * y,
            a * y - b * z + c * w + d * x,
            a * z + b * y - c * x + d * w,
        ]
    )


def inverse(quat: np.ndarray) -> np.ndarray:
    return quat * (1, -1, -1, -1)


def about(axis: tuple[float, ...], angle: float) -> np.ndarray:
    return np.array([np.cos(angle / 2), *(np.sin(angle / 2) * part for part in axis)])


def from_vector(turn: np.ndarray) -> np.ndarray:
    """From an axis times its angle."""
    angle = float(np.linalg.norm(turn))
    return about(tuple(turn / (angle or 1)), angle)


def to_vector(quat: np.ndarray) -> np.ndarray:
    """The axis times the angle, which is at most pi."""
    sine = float(np.linalg.norm(quat[1:]))
    angle = math.copysign(2 * math.atan2(sine, abs(quat[0])), quat[0])
    return quat[1:] * (angle / (sine or 1))


def matrix(quat: np.ndarray) -> np.ndarray:
    w, x, y, z = quat.tolist()
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
            [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
            [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
        ]
    )


def down(quat: np.ndarray) -> tuple[float, float, float]:
    """The world's downward direction in the body's frame."""
    w, x, y, z = quat.tolist()
    return 2 * (w * y - x * z), -2 * (y * z + w * x), 2 * (x * x + y * y) - 1


def heading(quat: np.ndarray) -> float:
    """The angle of the body's x axis about the world's z."""
    rotation = matrix(quat)
    return math.atan2(rotation[1, 0], rotation[0, 0])


def tilt(quat: np.ndarray) -> float:
    """The angle between the body's z axis and the world's."""
    w, x, y, z = quat.tolist()
    return 2 * math.atan2(math.hypot(x, y), math.hypot(w, z))
