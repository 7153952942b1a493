"""Rotations on batches of `wxyz` quaternions. Leading dimensions broadcast."""

from __future__ import annotations

import functools
import math
from typing import Any

import torch
from torch import Tensor

__all__ = [
    "axis_angle_from_quat",
    "constant",
    "cross",
    "matrix_from_quat",
    "quat_apply",
    "quat_apply_inverse",
    "quat_conjugate",
    "quat_error_magnitude",
    "quat_from_euler_xyz",
    "quat_mul",
    "quat_slerp",
    "subtract_frame_transforms",
    "wrap_to_pi",
    "yaw_from_quat",
    "yaw_quat",
]


@functools.lru_cache(maxsize=4096)
def constant(values: Any, device: torch.device, dtype: torch.dtype = torch.float32) -> Tensor:
    """A shared tensor of a number or nested tuples. Never edit it.

    Making a tensor from Python values is slow on a CPU and waits for the device on a GPU.
    """
    with torch.inference_mode(False):
        return torch.tensor(values, device=device, dtype=dtype)


def cross(a: Tensor, b: Tensor) -> Tensor:
    """Cross product over the last dimension."""
    return torch.linalg.cross(*((a, b) if a.ndim == b.ndim else torch.broadcast_tensors(a, b)))


def _hamilton_table() -> tuple[tuple[float, ...], ...]:
    """Row 4 i + j is the product of basis quaternions i and j."""
    units = ((1, 2, 3, 4), (2, -1, 4, -3), (3, -4, -1, 2), (4, 3, -2, -1))
    return tuple(
        tuple(math.copysign(1, unit) * (abs(unit) == k + 1) for k in range(4))
        for row in units
        for unit in row
    )


_HAMILTON = _hamilton_table()


def _pairs(a: Tensor, b: Tensor, table: Tensor) -> Tensor:
    """Sums of the 16 products of two quaternions' components, weighted by the columns of `table`.

    That takes a few operations where the formulas take thirty. Components go first, since a CPU is
    slow on a short last dimension.
    """
    if a.shape != b.shape:
        a, b = torch.broadcast_tensors(a, b)
    first = a.reshape(-1, 4).T.contiguous()
    second = first if b is a else b.reshape(-1, 4).T.contiguous()
    products = (first.unsqueeze(1) * second).flatten(0, 1)
    return (products.T @ table).view(*a.shape[:-1], table.shape[1])


@functools.cache
def _rotation_table(device: torch.device, dtype: torch.dtype) -> Tensor:
    """Maps a quaternion's 16 pairwise products to the 9 entries of its rotation matrix."""
    with torch.inference_mode(False):
        product = torch.tensor(_HAMILTON, dtype=dtype).view(4, 4, 4)
        conjugate = torch.tensor([1, -1, -1, -1], dtype=dtype)
        # Component r of (basis i) (axis c) (basis j conjugated).
        table = torch.einsum("icm,mjr,j->ijrc", product[:, 1:], product[..., 1:], conjugate)
        return table.reshape(16, 9).to(device)


def quat_mul(a: Tensor, b: Tensor) -> Tensor:
    """The rotation `b` followed by `a`."""
    return _pairs(a, b, constant(_HAMILTON, a.device, a.dtype))


def matrix_from_quat(quat: Tensor) -> Tensor:
    """Rotation matrices `(..., 3, 3)` of unit quaternions."""
    return _pairs(quat, quat, _rotation_table(quat.device, quat.dtype)).unflatten(-1, (3, 3))


def quat_conjugate(quat: Tensor) -> Tensor:
    """The inverse of a unit quaternion."""
    return quat * constant((1.0, -1.0, -1.0, -1.0), quat.device, quat.dtype)


def _rotate(quat: Tensor, vector: Tensor, sense: int) -> Tensor:
    axis = quat[..., 1:]
    half = cross(axis, vector)
    return torch.add(
        vector, torch.addcmul(cross(axis, half), quat[..., :1], half, value=sense), alpha=2
    )


def quat_apply(quat: Tensor, vector: Tensor) -> Tensor:
    """Takes a vector from the frame that `quat` orients to that frame's parent."""
    return _rotate(quat, vector, 1)


def quat_apply_inverse(quat: Tensor, vector: Tensor) -> Tensor:
    """Takes a vector from the parent frame to the frame that `quat` orients."""
    return _rotate(quat, vector, -1)


def quat_from_euler_xyz(roll: Tensor, pitch: Tensor, yaw: Tensor) -> Tensor:
    """Roll, then pitch, then yaw, each about a fixed axis, in radians."""
    half = torch.stack([roll, pitch, yaw]) * 0.5
    (cr, cp, cy), (sr, sp, sy) = half.cos(), half.sin()
    cc, ss, sc, cs = cr * cp, sr * sp, sr * cp, cr * sp
    return torch.stack(
        [cc * cy + ss * sy, sc * cy - cs * sy, cs * cy + sc * sy, cc * sy - ss * cy], dim=-1
    )


def yaw_from_quat(quat: Tensor) -> Tensor:
    """The angle about z from the world's x axis to the frame's, in radians."""
    matrix = matrix_from_quat(quat)
    return torch.atan2(matrix[..., 1, 0], matrix[..., 0, 0])


def wrap_to_pi(angle: Tensor) -> Tensor:
    """The same angle within [-pi, pi)."""
    return (angle + math.pi) % math.tau - math.pi


def yaw_quat(quat: Tensor) -> Tensor:
    """The rotation about z alone that has the same heading."""
    half = yaw_from_quat(quat).unsqueeze(-1) * 0.5
    return torch.cat([half.cos(), half * 0, half * 0, half.sin()], dim=-1)


def axis_angle_from_quat(quat: Tensor) -> Tensor:
    """The axis times the angle, which is at most pi."""
    w, axis = quat[..., :1], quat[..., 1:]
    sine = axis.norm(dim=-1, keepdim=True).clamp(min=1e-12)
    return axis * (2 * torch.atan2(sine, w.abs()) / sine).copysign(w)


def quat_error_magnitude(a: Tensor, b: Tensor) -> Tensor:
    """The angle between two orientations, from 0 to pi."""
    # From the chord, since the arc cosine of the dot product loses small angles.
    b = torch.where((a * b).sum(-1, keepdim=True) < 0, -b, b)
    return 4 * torch.asin(((a - b).square().sum(-1).sqrt() / 2).clamp(max=1))


def quat_slerp(a: Tensor, b: Tensor, share: Tensor) -> Tensor:
    """`share` `(..., 1)` of the shorter way from `a` to `b`."""
    turn = axis_angle_from_quat(quat_mul(b, quat_conjugate(a))) * share / 2
    half = turn.norm(dim=-1, keepdim=True)
    return quat_mul(torch.cat([half.cos(), turn * torch.sinc(half / math.pi)], dim=-1), a)


def subtract_frame_transforms(
    pos: Tensor, quat: Tensor, other_pos: Tensor, other_quat: Tensor
) -> tuple[Tensor, Tensor]:
    """The other pose, in the frame of the first."""
    return quat_apply_inverse(quat, other_pos - pos), quat_mul(quat_conjugate(quat), other_quat)
