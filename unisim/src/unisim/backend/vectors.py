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
