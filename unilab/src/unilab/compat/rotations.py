"""Rotations, under mjlab's names. Quaternions are `wxyz`, and leading dimensions broadcast."""

from __future__ import annotations

import functools
import math
from typing import Any, Literal

import torch
from torch import Tensor

from unisim.math import (
    axis_angle_from_quat,
    cross,
    matrix_from_quat,
    quat_apply,
    quat_conjugate,
    quat_mul,
    yaw_quat,
)
from unisim.math import quat_slerp as slerp_batches

_CAMERA_AXES = {
    "opengl": ((0, 0, -1), (0, 1, 0)),
    "ros": ((0, 0, 1), (0, -1, 0)),
    "world": ((1, 0, 0), (0, 0, 1)),
}
"""Where a camera looks, and its up, in its own frame."""
Convention = Literal["opengl", "ros", "world"]


def normalize(x: Tensor, eps: float = 1e-9) -> Tensor:
    """Vectors of unit length along the last dimension. Zero stays zero."""
    return torch.nn.functional.normalize(x, dim=-1, eps=eps)


def quat_unique(q: Tensor) -> Tensor:
    """The same rotation, with a `w` that is not negative."""
    return torch.where(q[..., :1] < 0, -q, q)


def convert_quat(quat: Any, to: Literal["xyzw", "wxyz"] = "xyzw") -> Any:
    """Reorders a tensor or an array from the other order into `to`."""
    if quat.shape[-1] != 4 or to not in ("xyzw", "wxyz"):
        raise ValueError(f"It takes (..., 4) to xyzw or wxyz, not {tuple(quat.shape)} to {to!r}.")
    return quat[..., [1, 2, 3, 0] if to == "xyzw" else [3, 0, 1, 2]]


def quat_inv(quat: Tensor, eps: float = 1e-9) -> Tensor:
    """The inverse of a quaternion of any length."""
    return quat_conjugate(quat) / quat.square().sum(-1, keepdim=True).clamp(min=eps)


def quat_from_matrix(matrix: Tensor) -> Tensor:
    """The quaternion of a rotation matrix, with its largest component positive."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = (row.unbind(-1) for row in matrix.unbind(-2))
    # Four times the quaternion's outer product with itself. Each row is a multiple of it.
    rows = (
        (1 + xx + yy + zz, zy - yz, xz - zx, yx - xy),
        (zy - yz, 1 + xx - yy - zz, xy + yx, xz + zx),
        (xz - zx, xy + yx, 1 - xx + yy - zz, yz + zy),
        (yx - xy, xz + zx, yz + zy, 1 - xx - yy + zz),
    )
    outer = torch.stack([torch.stack(row, dim=-1) for row in rows], dim=-2)
    largest = outer.diagonal(dim1=-2, dim2=-1).argmax(-1)
    return normalize(outer.take_along_dim(largest[..., None, None], dim=-2).squeeze(-2))


def quat_from_angle_axis(angle: Tensor, axis: Tensor) -> Tensor:
    """A turn by `angle` radians about `axis`, which may have any length."""
    half = angle.unsqueeze(-1) / 2
    return normalize(torch.cat([half.cos(), normalize(axis) * half.sin()], dim=-1))


def matrix_from_euler(euler_angles: Tensor, convention: str) -> Tensor:
    """Three turns, each about an axis of the frame so far, in an order such as `XYZ` or `ZYZ`."""
    if len(convention) != 3 or set(convention) - set("XYZ") or convention[1] in convention[::2]:
        raise ValueError(f"{convention!r} is no convention. Give three axes, as in 'XYZ' or 'ZYZ'.")
    axes = torch.eye(3, dtype=euler_angles.dtype, device=euler_angles.device)
    turns = (
        quat_from_angle_axis(angle, axes["XYZ".index(letter)])
        for angle, letter in zip(euler_angles.unbind(-1), convention, strict=True)
    )
    return matrix_from_quat(functools.reduce(quat_mul, turns))


def euler_xyz_from_quat(quat: Tensor, wrap_to_2pi: bool = False) -> tuple[Tensor, Tensor, Tensor]:
    """Roll, pitch and yaw about fixed axes, within pi of zero, or from zero to two pi."""
    matrix = matrix_from_quat(quat)
    roll = torch.atan2(matrix[..., 2, 1], matrix[..., 2, 2])
    pitch = torch.asin((-matrix[..., 2, 0]).clamp(-1, 1))
    yaw = torch.atan2(matrix[..., 1, 0], matrix[..., 0, 0])
    return (
        (roll % math.tau, pitch % math.tau, yaw % math.tau) if wrap_to_2pi else (roll, pitch, yaw)
    )


def quat_box_minus(q1: Tensor, q2: Tensor) -> Tensor:
    """The turn in the parent frame that takes `q2` to `q1`, as an axis times its angle."""
    return axis_angle_from_quat(quat_mul(q1, quat_conjugate(q2)))


def quat_box_plus(q: Tensor, delta: Tensor, eps: float = 1e-6) -> Tensor:
    """`q` after the turn `delta` in the parent frame, with a `w` that is not negative."""
    angle = delta.norm(dim=-1)
    return quat_unique(quat_mul(quat_from_angle_axis(angle * (angle > eps), delta), q))


def quat_apply_yaw(quat: Tensor, vec: Tensor) -> Tensor:
    """Turns a vector by the heading of `quat` alone."""
    return quat_apply(yaw_quat(quat), vec)


def quat_slerp(q1: Tensor, q2: Tensor, tau: float) -> Tensor:
    """`tau` of the shorter way from `q1` to `q2`."""
    return slerp_batches(q1, q2, q1.new_tensor([tau]))


def skew_symmetric_matrix(vec: Tensor) -> Tensor:
    """`(N, 3, 3)`: the matrix that takes the cross product with each vector from the left."""
    axes = torch.eye(3, dtype=vec.dtype, device=vec.device)
    return cross(axes, torch.atleast_2d(vec).unsqueeze(-2))


def default_orientation(num: int, device: Any) -> Tensor:
    """`num` quaternions that turn nothing."""
    return torch.eye(1, 4, device=device).repeat(num, 1)


def convert_camera_frame_orientation_convention(
    orientation: Tensor, origin: Convention = "opengl", target: Convention = "ros"
) -> Tensor:
    """The same camera in another convention.

    It looks along -z with y up in `opengl`, along z with -y up in `ros`, and along x with z up in
    `world`.
    """
    bases = []
    for convention in (origin, target):
        forward, up = orientation.new_tensor(_CAMERA_AXES[convention])
        bases.append(torch.stack([forward, up, cross(forward, up)], dim=1))
    return quat_from_matrix(matrix_from_quat(orientation) @ bases[0] @ bases[1].T)


def create_rotation_matrix_from_view(
    eyes: Any, targets: Any, up_axis: Literal["Y", "Z"] = "Z", device: Any = "cpu"
) -> Tensor:
    """`(N, 3, 3)`: the orientation of an `opengl` camera at `eyes` that looks at `targets`."""
    eyes, targets = (
        torch.as_tensor(p, dtype=torch.float32, device=device) for p in (eyes, targets)
    )
    back = normalize(torch.atleast_2d(eyes - targets))
    axes = torch.eye(3, device=device)
    right = cross(axes["XYZ".index(up_axis)], back)
    right = normalize(torch.where(right.norm(dim=-1, keepdim=True) > 1e-5, right, axes[0]))
    return torch.stack([right, cross(back, right), back], dim=-1)
