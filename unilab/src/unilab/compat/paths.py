"""Paths between poses, and random poses, as matrices and under mjlab's names."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from unilab.compat.frames import make_pose, unmake_pose
from unilab.compat.rotations import (
    matrix_from_euler,
    quat_box_minus,
    quat_box_plus,
    quat_from_matrix,
)
from unisim.math import matrix_from_quat


def interpolate_rotations(
    R1: Tensor, R2: Tensor, num_steps: int, axis_angle: bool = True
) -> Tensor:
    """`(num_steps + 1, 3, 3)`, evenly from `R1` to `R2`. Both values of `axis_angle` give this."""
    first, last = quat_from_matrix(R1), quat_from_matrix(R2)
    shares = torch.linspace(0, 1, num_steps + 1).to(R1).unsqueeze(1)
    turns = shares * quat_box_minus(last, first)
    return matrix_from_quat(quat_box_plus(first.expand(len(turns), 4), turns))


def interpolate_poses(
    pose_1: Tensor,
    pose_2: Tensor,
    num_steps: int | None = None,
    step_size: float | None = None,
    perturb: bool = False,
) -> tuple[Tensor, int]:
    """A straight path of 4 by 4 poses with both ends, and the number of poses between those.

    Give that number, or the longest step in metres. `perturb` moves each of them along the path, by
    up to half a step.
    """
    (start, first), (end, last) = unmake_pose(pose_1), unmake_pose(pose_2)
    if num_steps is None:
        if step_size is None or step_size <= 0:
            raise ValueError("Give num_steps, or a positive step_size.")
        num_steps = math.ceil((end - start).norm().item() / step_size)
    shares = torch.linspace(0, 1, num_steps + 2).to(start)
    if perturb:
        shares[1:-1] += (torch.rand_like(shares[1:-1]) - 0.5) / (num_steps + 1)
    turns = interpolate_rotations(first, last, num_steps + 1)
    return make_pose(start.lerp(end, shares.unsqueeze(1)), turns), num_steps


def generate_random_rotation(rot_boundary: float = 2 * math.pi) -> Tensor:
    """Turns about x, y and z in that order, each by a uniform angle from 0 to `rot_boundary`."""
    return matrix_from_euler(torch.rand(3) * rot_boundary, "ZYX")


def generate_random_translation(pos_boundary: float = 1) -> Tensor:
    """Three uniform numbers within `pos_boundary` of zero."""
    return (2 * torch.rand(3) - 1) * pos_boundary


def generate_random_transformation_matrix(
    pos_boundary: float = 1, rot_boundary: float = 2 * math.pi
) -> Tensor:
    """A 4 by 4 pose of a random translation and a random rotation."""
    return make_pose(
        generate_random_translation(pos_boundary), generate_random_rotation(rot_boundary)
    )
