"""Poses and points in other frames, under mjlab's names.

`t01` and `q01` are the position and the `wxyz` quaternion of frame 1 in frame 0. A part that is
`None` is no shift or no turn.
"""

from __future__ import annotations

from typing import Literal

import torch
from torch import Tensor

from unilab.compat.rotations import quat_box_minus, quat_from_angle_axis, quat_inv
from unisim.math import cross, quat_apply, quat_apply_inverse, quat_mul


def combine_frame_transforms(
    t01: Tensor, q01: Tensor, t12: Tensor | None = None, q12: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Frame 2 in frame 0."""
    return t01 if t12 is None else t01 + quat_apply(q01, t12), (
        q01 if q12 is None else quat_mul(q01, q12)
    )


def subtract_frame_transforms(
    pos: Tensor, quat: Tensor, other_pos: Tensor | None = None, other_quat: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The other pose, in the frame of the first. With no other, that is the first's inverse."""
    back = quat_inv(quat)
    shift = -pos if other_pos is None else other_pos - pos
    return quat_apply(back, shift), back if other_quat is None else quat_mul(back, other_quat)


def rigid_body_twist_transform(
    v0: Tensor, w0: Tensor, t01: Tensor, q01: Tensor
) -> tuple[Tensor, Tensor]:
    """The linear and angular velocity of frame 1 along its own axes, if it is fixed to frame 0."""
    return quat_apply_inverse(q01, v0 + cross(w0, t01)), quat_apply_inverse(q01, w0)


def compute_pose_error(
    t01: Tensor,
    q01: Tensor,
    t02: Tensor,
    q02: Tensor,
    rot_error_type: Literal["quat", "axis_angle"] = "axis_angle",
) -> tuple[Tensor, Tensor]:
    """The shift and the turn that take frame 1 to frame 2, along the axes of frame 0."""
    if rot_error_type not in ("quat", "axis_angle"):
        raise ValueError(f"rot_error_type is 'quat' or 'axis_angle', not {rot_error_type!r}.")
    turn = quat_mul(q02, quat_inv(q01)) if rot_error_type == "quat" else quat_box_minus(q02, q01)
    return t02 - t01, turn


def apply_delta_pose(
    source_pos: Tensor, source_rot: Tensor, delta_pose: Tensor, eps: float = 1e-6
) -> tuple[Tensor, Tensor]:
    """The pose after a shift and a turn, as an axis times its angle, both in the parent frame."""
    shift, turn = delta_pose[..., :3], delta_pose[..., 3:6]
    angle = turn.norm(dim=-1)
    return source_pos + shift, quat_mul(
        quat_from_angle_axis(angle * (angle > eps), turn), source_rot
    )


def is_identity_pose(pos: Tensor, rot: Tensor) -> bool:
    """Whether no pose shifts or turns anything. It waits for the device."""
    unit = torch.eye(1, 4, dtype=rot.dtype, device=rot.device)
    return torch.allclose(pos, torch.zeros_like(pos)) and torch.allclose(rot, unit)


def transform_points(
    points: Tensor, pos: Tensor | None = None, quat: Tensor | None = None
) -> Tensor:
    """Points `(P, 3)` or `(N, P, 3)` of a frame, in its parent. The pose may be one for all."""
    moved = points if quat is None else quat_apply(quat.unsqueeze(-2), points)
    moved = moved if pos is None else moved + pos.unsqueeze(-2)
    return moved.squeeze(0) if points.ndim == 2 and moved.ndim == 3 else moved


def make_pose(pos: Tensor, rot: Tensor) -> Tensor:
    """`(..., 4, 4)` from positions and rotation matrices."""
    pose = pos.new_zeros(*pos.shape[:-1], 4, 4)
    pose[..., :3, :3], pose[..., :3, 3], pose[..., 3, 3] = rot, pos, 1
    return pose


def unmake_pose(pose: Tensor) -> tuple[Tensor, Tensor]:
    """The positions and the rotation matrices of `(..., 4, 4)`."""
    return pose[..., :3, 3], pose[..., :3, :3]


def pose_inv(pose: Tensor) -> Tensor:
    """The inverse of `(..., 4, 4)`."""
    back = pose[..., :3, :3].mT
    return make_pose(-(back @ pose[..., :3, 3:]).squeeze(-1), back)


def pose_in_A_to_pose_in_B(pose_in_A: Tensor, pose_A_in_B: Tensor) -> Tensor:
    """A pose in frame A, as it is in frame B."""
    return pose_A_in_B @ pose_in_A


def transform_poses_from_frame_A_to_frame_B(
    src_poses: Tensor, frame_A: Tensor, frame_B: Tensor
) -> Tensor:
    """Poses that stand to `frame_A` as `src_poses` stand to `frame_B`, in mjlab's sense."""
    return frame_A @ pose_inv(frame_B) @ src_poses
