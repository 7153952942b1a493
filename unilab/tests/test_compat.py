"""mjlab's helpers, against MuJoCo. `benchmarks/mjlab_parity.py` compares them with mjlab itself."""

import math
import operator

import mujoco
import numpy as np
import pytest
import torch

import unilab
from unilab import compat
from unilab._renamed import RENAMED


@pytest.fixture
def poses():
    """Two batches of positions and quaternions."""
    values = torch.randn(2, 50, 7, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    return [(each[:, :3], compat.normalize(each[:, 3:])) for each in values]


def matrices(quats):
    out = np.zeros((len(quats), 9))
    for matrix, quat in zip(out, quats.numpy(), strict=True):
        mujoco.mju_quat2Mat(matrix, quat)
    return torch.from_numpy(out).view(-1, 3, 3)


def homogeneous(pos, quat):
    return compat.make_pose(pos, matrices(quat))


def test_every_form_of_a_rotation_leads_back_to_it(poses):
    (_, quat), (_, other) = poses
    angles = torch.stack(compat.euler_xyz_from_quat(quat), dim=1)
    turn = compat.axis_angle_from_quat(quat)
    for matrix in (
        compat.matrix_from_euler(angles.flip(1), "ZYX"),
        matrices(compat.quat_from_matrix(matrices(quat))),
        matrices(compat.quat_from_angle_axis(turn.norm(dim=1), turn)),
        matrices(compat.quat_box_plus(other, compat.quat_box_minus(quat, other))),
        matrices(compat.convert_quat(quat.roll(-1, 1), "wxyz")),
        compat.skew_symmetric_matrix(turn).matrix_exp(),
    ):
        torch.testing.assert_close(matrix, matrices(quat))


def test_frames_compose_as_their_matrices_do(poses):
    first, second = poses
    a, b = homogeneous(*first), homogeneous(*second)
    moved = compat.apply_delta_pose(
        *first, torch.cat(compat.compute_pose_error(*first, *second), 1)
    )
    for found, wanted in (
        (homogeneous(*compat.combine_frame_transforms(*first, *second)), a @ b),
        (homogeneous(*compat.subtract_frame_transforms(*first, *second)), a.inverse() @ b),
        (homogeneous(*compat.subtract_frame_transforms(*first)), a.inverse()),
        (compat.pose_inv(a), a.inverse()),
        (homogeneous(*moved), b),
        (compat.transform_points(second[0][:, None], *first)[:, 0], (a @ b)[:, :3, 3]),
    ):
        torch.testing.assert_close(found, wanted)


def test_a_camera_looks_at_its_target_in_each_convention():
    opengl = compat.quat_from_matrix(compat.create_rotation_matrix_from_view((0, 0, 0), (0, 2, 0)))
    for convention, ahead in (("opengl", (0, 0, -1)), ("ros", (0, 0, 1)), ("world", (1, 0, 0))):
        quat = compat.convert_camera_frame_orientation_convention(opengl, "opengl", convention)
        looks = compat.quat_apply(quat, torch.tensor([ahead]).float())
        torch.testing.assert_close(looks, torch.tensor([[0.0, 1, 0]]))


@pytest.mark.parametrize(
    ("sample", "quartile"),
    [
        (compat.sample_uniform, 1.75),
        (compat.sample_log_uniform, math.sqrt(2)),
        (compat.sample_triangle, 2.5 - 1.5 * math.sqrt(0.5)),
        (compat.sample_gaussian, 1 - 4 * 0.6745),
    ],
)
def test_samples_have_their_distribution(sample, quartile):
    torch.manual_seed(0)
    assert sample(1.0, 4.0, 100_000, "cpu").quantile(0.25) == pytest.approx(quartile, abs=0.04)


@pytest.mark.parametrize("name", RENAMED)
def test_a_class_of_mjlab_that_has_another_name_here_says_which(name):
    assert isinstance(operator.attrgetter(RENAMED[name])(unilab), type)
    with pytest.raises(ImportError, match=f"is unilab.{RENAMED[name]} here"):
        exec(f"from unilab import {name}")


def test_a_depth_image_unprojects_to_points_that_project_back_onto_its_pixels():
    depth, lens = torch.rand(2, 3, 4) + 1, torch.tensor([[5.0, 0, 2], [0, 6, 1], [0, 0, 1]])
    points = compat.unproject_depth(depth, lens)
    pixels = compat.project_points(points, lens).view(2, 4, 3, 3)
    torch.testing.assert_close(pixels[1, 3, 2], torch.tensor([3, 2, depth[1, 2, 3]]))
    ranges = points.norm(dim=-1).view(2, 4, 3).mT
    torch.testing.assert_close(compat.orthogonalize_perspective_depth(ranges, lens), depth)
    torch.testing.assert_close(compat.unproject_depth(ranges[0], lens, is_ortho=False), points[0])


def test_a_path_between_poses_takes_even_steps():
    torch.manual_seed(0)
    first, last = (compat.generate_random_transformation_matrix(2) for _ in range(2))
    path, count = compat.interpolate_poses(first, last, step_size=0.1)
    torch.testing.assert_close(path[[0, -1]], torch.stack([first, last]))
    positions, rotations = compat.unmake_pose(path)
    steps, quats = positions.diff(dim=0).norm(dim=1), compat.quat_from_matrix(rotations)
    assert len(path) == count + 2 and 0.08 < steps.min() <= steps.max() <= 0.1
    whole = compat.quat_error_magnitude(quats[0], quats[-1]).item()
    turns = compat.quat_error_magnitude(quats[1:], quats[:-1])
    assert turns.tolist() == pytest.approx([whole / (count + 1)] * (count + 1), abs=1e-4)


def test_a_motors_figures_keep_their_energy_and_power_through_a_gear():
    assert compat.reflected_inertia_from_two_stage_planetary((1, 10, 100), (1, 2, 3)) == 226
    assert compat.reflect_rotary_to_linear(1, 2, 3, 0.5) == (4, 1, 6)
    assert compat.rpm_to_rad(30) == pytest.approx(math.pi)
