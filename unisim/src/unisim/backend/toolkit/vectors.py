"""Rotations of NumPy vectors, for engines on the host. Quaternions are `wxyz`."""

from __future__ import annotations

import numpy as np


def rotate(quat: np.ndarray, vector: np.ndarray) -> np.ndarray:
    twice = 2 * cross(quat[..., 1:], vector)
    return np.asarray(vector + quat[..., :1] * twice + cross(quat[..., 1:], twice))


def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """On small arrays, `numpy.cross` spends most of its time on their axes."""
    ahead, behind = [1, 2, 0], [2, 0, 1]
    return np.asarray(a[..., ahead] * b[..., behind] - a[..., behind] * b[..., ahead])


def point_velocities(twists: np.ndarray, arms: np.ndarray, out: np.ndarray) -> None:
    """The velocity at the end of each arm `(count, 3)` on a moving body, in float32.

    `twists` are `(count, 6)`: angular velocity, then the linear velocity where the arm starts.
    """
    # Components go first, since NumPy is slow on a short last dimension.
    wx, wy, wz, *linear = twists.T.astype(np.float32, order="C")
    x, y, z = arms.T.astype(np.float32, order="C")
    for axis, turn in enumerate((wy * z - wz * y, wz * x - wx * z, wx * y - wy * x)):
        np.add(linear[axis], turn, out=out[:, axis])
