"""Rotations on batches of `wxyz` quaternions. Leading dimensions broadcast.

In a step, an operation costs more than its arithmetic. So formulas of thirty operations are
written here as a few products with small constant matrices. A compiler prefers the formulas: see
`as_formulas`.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
import itertools
import math
from collections.abc import Iterator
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


_as_formulas = contextvars.ContextVar("as_formulas", default=False)


@contextlib.contextmanager
def as_formulas() -> Iterator[None]:
    """For tracing. Within it, functions work on single components, which compile to less work."""
    token = _as_formulas.set(True)
    try:
        yield
    finally:
        _as_formulas.reset(token)


@functools.lru_cache(maxsize=4096)
def constant(values: Any, device: torch.device, dtype: torch.dtype = torch.float32) -> Tensor:
    """A shared tensor of a number or nested tuples. Never edit it.

    Making a tensor from Python values is slow on a CPU and waits for the device on a GPU.
    """
    with torch.inference_mode(False):
        return torch.tensor(values, device=device, dtype=dtype)


def cross(a: Tensor, b: Tensor) -> Tensor:
    """Cross product over the last dimension."""
    if _as_formulas.get():
        (ax, ay, az), (bx, by, bz) = a.unbind(-1), b.unbind(-1)
        return torch.stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx], dim=-1)
    return torch.linalg.cross(*((a, b) if a.ndim == b.ndim else torch.broadcast_tensors(a, b)))


class Tables:
    """The constant matrices. A pair is the product of component i of a and component j of b."""

    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        # Basis quaternion i times basis quaternion j is basis quaternion k, counted from 1.
        units = torch.tensor([(1, 2, 3, 4), (2, -1, 4, -3), (3, -4, -1, 2), (4, 3, -2, -1)])
        product = (torch.nn.functional.one_hot(units.abs() - 1) * units.sign().unsqueeze(2)).float()
        # Component r of (basis i) (axis c) (basis j conjugated).
        conjugate = torch.tensor([1.0, -1, -1, -1])
        rotation = torch.einsum("icm,mjr,j->ijrc", product[:, 1:], product[..., 1:], conjugate)
        # A product of three sines or cosines is a sum over the angles roll +- pitch +- yaw.
        signs = list(itertools.product((1.0, -1.0), repeat=2))

        def table(values: Any) -> Tensor:
            return torch.as_tensor(values).to(device, dtype).contiguous()

        self.first = table(torch.eye(4).repeat_interleave(4, dim=1))
        self.second = table(torch.eye(4).repeat(1, 4))
        weights = {
            "product": product.view(16, 4),
            "matrix": rotation.reshape(16, 9),
            "heading": rotation[..., :2, 0].reshape(16, 2),
        }
        self.weights = {result: table(matrix) for result, matrix in weights.items()}
        """From the 16 pairs to the components of each kind of result."""
        self.columns = {result: matrix.T.tolist() for result, matrix in weights.items()}
        self.euler_to_angles = table([[1.0] * 4, *zip(*signs, strict=True)])
        self.cosines_to_quat = table([(1, p * y, -y, p) for p, y in signs]) / 4
        self.sines_to_quat = table([(-p * y, 1, p, y) for p, y in signs]) / 4
        self.ones = table(torch.ones(4))


@functools.cache
def tables_on(device: torch.device, dtype: torch.dtype) -> Tables:
    with torch.inference_mode(False):
        return Tables(device, dtype)


def _sum_pairs(a: Tensor, b: Tensor, result: str) -> Tensor:
    """Weighted sums of the 16 products of two quaternions' components."""
    tables = tables_on(a.device, a.dtype)
    if not _as_formulas.get():
        return ((a @ tables.first) * (b @ tables.second)) @ tables.weights[result]
    pairs = list(itertools.product(a.unbind(-1), b.unbind(-1)))
    components = []
    for column in tables.columns[result]:
        terms = [weight * x * y for weight, (x, y) in zip(column, pairs, strict=True) if weight]
        components.append(functools.reduce(torch.add, terms))
    return torch.stack(components, dim=-1)


def _squared_length(quat: Tensor) -> Tensor:
    squares = quat * quat
    if _as_formulas.get():
        return functools.reduce(torch.add, squares.unbind(-1))
    return squares @ tables_on(quat.device, quat.dtype).ones


def quat_mul(a: Tensor, b: Tensor) -> Tensor:
    """The rotation `b` followed by `a`."""
    return _sum_pairs(a, b, "product")


def matrix_from_quat(quat: Tensor) -> Tensor:
    """Rotation matrices `(..., 3, 3)` of unit quaternions."""
    return _sum_pairs(quat, quat, "matrix").view(*quat.shape[:-1], 3, 3)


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
    half = torch.stack([roll, pitch, yaw], dim=-1) * 0.5
    tables = tables_on(half.device, half.dtype)
    angles = half @ tables.euler_to_angles
    return angles.cos() @ tables.cosines_to_quat + angles.sin() @ tables.sines_to_quat


def yaw_from_quat(quat: Tensor) -> Tensor:
    """The angle about z from the world's x axis to the frame's, in radians."""
    x, y = _sum_pairs(quat, quat, "heading").unbind(-1)
    return torch.atan2(y, x)


def wrap_to_pi(angle: Tensor) -> Tensor:
    """The same angle within [-pi, pi)."""
    return (angle + math.pi) % math.tau - math.pi


def yaw_quat(quat: Tensor) -> Tensor:
    """The rotation about z alone that has the same heading."""
    half = yaw_from_quat(quat) * 0.5
    zero = torch.zeros_like(half)
    return torch.stack([half.cos(), zero, zero, half.sin()], dim=-1)


def axis_angle_from_quat(quat: Tensor) -> Tensor:
    """The axis times the angle, which is at most pi."""
    w, axis = quat[..., :1], quat[..., 1:]
    sine = axis.norm(dim=-1, keepdim=True).clamp(min=1e-12)
    return axis * (2 * torch.atan2(sine, w.abs()) / sine).copysign(w)


def quat_error_magnitude(a: Tensor, b: Tensor) -> Tensor:
    """The angle between two orientations, from 0 to pi."""
    # From the chord, since the arc cosine of the dot product loses small angles.
    chord = torch.minimum(_squared_length(a - b), _squared_length(a + b)).sqrt()
    return 4 * torch.asin((chord * 0.5).clamp(max=1))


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
