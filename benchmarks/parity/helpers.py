"""Calls each of mjlab's math helpers and ours on the same random inputs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from unilab import compat

COUNT, SAMPLES = 64, 200_000
_SHARES = torch.arange(0.5, 10) / 10
DISTRIBUTIONS: dict[str, tuple[Any, ...]] = {
    "sample_uniform": (1.0, 3.0, (SAMPLES,)),
    "sample_log_uniform": (0.5, 3.0, (SAMPLES,)),
    "sample_gaussian": (1.0, 0.5, (SAMPLES,)),
    "sample_triangle": (1.0, 3.0, (SAMPLES,)),
    "sample_cylinder": (0.7, (1.0, 2.0), (SAMPLES,)),
    "random_orientation": (SAMPLES,),
    "random_yaw_orientation": (SAMPLES,),
}
"""These agree if their quantiles do, within the noise of sampling."""
SINGLE_SAMPLES = {
    "generate_random_rotation": (0.8,),
    "generate_random_translation": (0.5,),
    "generate_random_transformation_matrix": (0.5, 0.8),
}
"""The same, for those that give one sample in a call."""


def difference(theirs: Any, ours: Any) -> float:
    """The largest, as a share of any value that is over one."""
    if isinstance(theirs, tuple | list):
        return max(difference(a, b) for a, b in zip(theirs, ours, strict=True))
    theirs, ours = (torch.as_tensor(value).double() for value in (theirs, ours))
    if theirs.shape != ours.shape:
        return float("inf")
    return ((theirs - ours).abs() / theirs.abs().clamp(min=1)).nan_to_num(torch.inf).max().item()


def calls() -> list[tuple[str, tuple[Any, ...]]]:
    def quats() -> Tensor:
        return compat.normalize(torch.randn(COUNT, 4))

    (u, v, w), p, q = torch.randn(3, COUNT, 3), quats(), quats()
    matrix, points = compat.matrix_from_quat(q), torch.randn(COUNT, 5, 3)
    pose, other = compat.make_pose(u, matrix), compat.make_pose(v, compat.matrix_from_quat(p))
    depth, lens = torch.rand(2, 4, 6) + 1, torch.tensor([[5.0, 0, 3], [0, 6, 2], [0, 0, 1]])
    by_inputs: list[tuple[str, tuple[Any, ...]]] = [
        ("scale_transform unscale_transform saturate", (u, v, v + 1)),
        ("normalize wrap_to_pi skew_symmetric_matrix", (3 * u,)),
        ("copysign", (-2.0, u)),
        ("quat_unique convert_quat quat_conjugate matrix_from_quat yaw_quat", (q,)),
        (
            "euler_xyz_from_quat axis_angle_from_quat convert_camera_frame_orientation_convention",
            (q,),
        ),
        ("euler_xyz_from_quat", (q, True)),
        ("convert_quat", (q, "wxyz")),
        ("convert_camera_frame_orientation_convention", (q, "world", "opengl")),
        ("convert_camera_frame_orientation_convention", (q, "ros", "world")),
        ("quat_inv", (2 * q,)),
        ("quat_from_matrix", (matrix,)),
        ("matrix_from_euler", (u, "XYZ")),
        ("matrix_from_euler", (u, "ZYZ")),
        ("quat_from_euler_xyz", tuple(u.unbind(1))),
        ("quat_from_angle_axis", (u[:, 0], v)),
        ("quat_mul quat_box_minus quat_error_magnitude", (p, q)),
        ("quat_box_plus quat_apply quat_apply_inverse quat_apply_yaw", (q, u)),
        ("quat_slerp", (p[0], q[0], 0.3)),
        ("is_identity_pose combine_frame_transforms subtract_frame_transforms", (u, q)),
        ("is_identity_pose", (0 * u, compat.default_orientation(COUNT, "cpu"))),
        ("combine_frame_transforms subtract_frame_transforms compute_pose_error", (u, p, v, q)),
        ("compute_pose_error", (u, p, v, q, "quat")),
        ("rigid_body_twist_transform", (u, v, w, q)),
        ("apply_delta_pose", (u, q, torch.cat([v, w], dim=1))),
        ("transform_points", (points, u, q)),
        ("transform_points", (points[0], u[0], q[0])),
        ("default_orientation", (3, "cpu")),
        ("create_rotation_matrix_from_view", (u, v)),
        ("create_rotation_matrix_from_view", (u, v, "Y")),
        ("make_pose", (u, matrix)),
        ("unmake_pose pose_inv", (pose,)),
        ("pose_in_A_to_pose_in_B", (pose, other)),
        ("transform_poses_from_frame_A_to_frame_B", (pose, other[0], other[1])),
        ("orthogonalize_perspective_depth unproject_depth", (depth, lens)),
        ("orthogonalize_perspective_depth unproject_depth", (depth[0, ..., None], lens)),
        ("unproject_depth", (depth, torch.stack([lens, lens.sqrt()]), False)),
        ("project_points", (points.abs() + 1, lens)),
        ("project_points", (points[0].abs() + 1, lens)),
        ("interpolate_rotations", (matrix[0], matrix[1], 4)),
        ("interpolate_rotations", (matrix[0], matrix[1], 4, False)),
        ("interpolate_poses", (pose[0], other[0], 3)),
        ("interpolate_poses", (pose[0], other[0], None, 0.4)),
    ]
    return [(name, inputs) for names, inputs in by_inputs for name in names.split()]


def differences(theirs: Mapping[str, Any]) -> dict[str, float]:
    torch.manual_seed(0)
    errors: dict[str, float] = {}
    for name, inputs in calls():
        ours = getattr(compat, name)(*inputs)
        copies = [x.clone() if isinstance(x, Tensor) else x for x in inputs]
        errors[name] = max(errors.get(name, 0), difference(theirs[name](*copies), ours))
    for name, inputs in (DISTRIBUTIONS | SINGLE_SAMPLES).items():
        quantiles = [
            _sample(function, inputs, name in SINGLE_SAMPLES).quantile(_SHARES, dim=0)
            for function in (theirs[name], getattr(compat, name))
        ]
        errors[name] = 0 if (apart := difference(*quantiles)) < 0.02 else apart
    return errors


def _sample(function: Callable[..., Tensor], inputs: tuple[Any, ...], is_single: bool) -> Tensor:
    if is_single:
        return torch.stack([function(*inputs) for _ in range(SAMPLES // 10)])
    return function(*inputs, "cpu")
