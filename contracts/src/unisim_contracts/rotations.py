"""Rotations for the oracles, which must not share arithmetic with the code under test."""

from __future__ import annotations

import mujoco
import numpy as np
from numpy.typing import ArrayLike


def unit(vector: ArrayLike) -> np.ndarray:
    values = np.asarray(vector, float)
    return values / np.linalg.norm(values, axis=-1, keepdims=True)


def matrix(quat: ArrayLike) -> np.ndarray:
    """The rotation matrix of one `wxyz` quaternion."""
    out = np.zeros(9)
    mujoco.mju_quat2Mat(out, unit(quat))
    return out.reshape(3, 3)


def quaternion(rotation: np.ndarray) -> np.ndarray:
    out = np.zeros(4)
    mujoco.mju_mat2Quat(out, rotation.flatten())
    return out


def turn_between(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The rotation vector, in the world frame, that takes one quaternion to another."""
    local = np.zeros(3)
    mujoco.mju_subQuat(local, unit(end), unit(start))
    return matrix(start) @ local
