"""Helpers that terms written for mjlab import from its `utils`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from unilab.compat.cameras import orthogonalize_perspective_depth, project_points, unproject_depth
from unilab.compat.frames import (
    apply_delta_pose,
    combine_frame_transforms,
    compute_pose_error,
    is_identity_pose,
    make_pose,
    pose_in_A_to_pose_in_B,
    pose_inv,
    rigid_body_twist_transform,
    subtract_frame_transforms,
    transform_points,
    transform_poses_from_frame_A_to_frame_B,
    unmake_pose,
)
from unilab.compat.motors import (
    ElectricActuator,
    LinearJointProperties,
    reflect_rotary_to_linear,
    reflected_inertia,
    reflected_inertia_from_two_stage_planetary,
    rpm_to_rad,
)
from unilab.compat.numbers import (
    copysign,
    random_orientation,
    random_yaw_orientation,
    sample_cylinder,
    sample_gaussian,
    sample_log_uniform,
    sample_triangle,
    sample_uniform,
    saturate,
    scale_transform,
    unscale_transform,
)
from unilab.compat.paths import (
    generate_random_rotation,
    generate_random_transformation_matrix,
    generate_random_translation,
    interpolate_poses,
    interpolate_rotations,
)
from unilab.compat.rotations import (
    convert_camera_frame_orientation_convention,
    convert_quat,
    create_rotation_matrix_from_view,
    default_orientation,
    euler_xyz_from_quat,
    matrix_from_euler,
    normalize,
    quat_apply_yaw,
    quat_box_minus,
    quat_box_plus,
    quat_from_angle_axis,
    quat_from_matrix,
    quat_inv,
    quat_slerp,
    quat_unique,
    skew_symmetric_matrix,
)
from unilab.scene.patterns import match_values
from unisim.math import (
    axis_angle_from_quat,
    matrix_from_quat,
    quat_apply,
    quat_apply_inverse,
    quat_conjugate,
    quat_error_magnitude,
    quat_from_euler_xyz,
    quat_mul,
    wrap_to_pi,
    yaw_quat,
)

__all__ = [
    "ElectricActuator",
    "LinearJointProperties",
    "apply_delta_pose",
    "axis_angle_from_quat",
    "combine_frame_transforms",
    "compute_pose_error",
    "convert_camera_frame_orientation_convention",
    "convert_quat",
    "copysign",
    "create_rotation_matrix_from_view",
    "default_orientation",
    "euler_xyz_from_quat",
    "generate_random_rotation",
    "generate_random_transformation_matrix",
    "generate_random_translation",
    "interpolate_poses",
    "interpolate_rotations",
    "is_identity_pose",
    "make_pose",
    "matrix_from_euler",
    "matrix_from_quat",
    "normalize",
    "orthogonalize_perspective_depth",
    "pose_in_A_to_pose_in_B",
    "pose_inv",
    "project_points",
    "quat_apply",
    "quat_apply_inverse",
    "quat_apply_yaw",
    "quat_box_minus",
    "quat_box_plus",
    "quat_conjugate",
    "quat_error_magnitude",
    "quat_from_angle_axis",
    "quat_from_euler_xyz",
    "quat_from_matrix",
    "quat_inv",
    "quat_mul",
    "quat_slerp",
    "quat_unique",
    "random_orientation",
    "random_yaw_orientation",
    "reflect_rotary_to_linear",
    "reflected_inertia",
    "reflected_inertia_from_two_stage_planetary",
    "resolve_matching_names_values",
    "rigid_body_twist_transform",
    "rpm_to_rad",
    "sample_cylinder",
    "sample_gaussian",
    "sample_log_uniform",
    "sample_triangle",
    "sample_uniform",
    "saturate",
    "scale_transform",
    "skew_symmetric_matrix",
    "subtract_frame_transforms",
    "transform_points",
    "transform_poses_from_frame_A_to_frame_B",
    "unmake_pose",
    "unproject_depth",
    "unscale_transform",
    "wrap_to_pi",
    "yaw_quat",
]


def resolve_matching_names_values(
    data: Mapping[str, Any], list_of_strings: Sequence[str]
) -> tuple[list[int], list[str], list[Any]]:
    """The index, name and value of each name that a key of `data` matches, in their order."""
    found = match_values(data, list_of_strings, "name")
    ids = [i for i, name in enumerate(list_of_strings) if name in found]
    names = [list_of_strings[i] for i in ids]
    return ids, names, [found[name] for name in names]
