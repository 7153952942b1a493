import contextlib

import mujoco
import numpy as np
import pytest
import torch

from unisim import math


@pytest.fixture(autouse=True, params=[contextlib.nullcontext, math.as_formulas])
def either_form(request):
    with request.param():
        yield


def mujoco_of(function, width, *args):
    out = np.zeros(width)
    function(out, *args)
    return out


def test_rotations_agree_with_mujoco():
    generator = torch.Generator().manual_seed(0)
    a, b = torch.nn.functional.normalize(
        torch.randn(2, 20, 4, generator=generator).double(), dim=-1
    )
    vectors = torch.randn(20, 3, generator=generator).double()
    product, matrix = math.quat_mul(a, b), math.matrix_from_quat(a)
    turned, euler = math.quat_apply(a, vectors), math.quat_from_euler_xyz(*vectors.T)
    for i, (p, q, v) in enumerate(zip(a.numpy(), b.numpy(), vectors.numpy(), strict=True)):
        np.testing.assert_allclose(product[i], mujoco_of(mujoco.mju_mulQuat, 4, p, q))
        np.testing.assert_allclose(matrix[i].flatten(), mujoco_of(mujoco.mju_quat2Mat, 9, p))
        np.testing.assert_allclose(turned[i], mujoco_of(mujoco.mju_rotVecQuat, 3, v, p))
        np.testing.assert_allclose(euler[i], mujoco_of(mujoco.mju_euler2Quat, 4, v, "XYZ"))
    torch.testing.assert_close(math.quat_apply_inverse(a, turned), vectors)
    torch.testing.assert_close(math.quat_apply(math.quat_conjugate(a), turned), vectors)


def test_yaw_ignores_roll_and_pitch_and_wraps():
    yaw = torch.tensor([0.3, 4.0, -4.0])
    quat = math.quat_from_euler_xyz(torch.full((3,), 0.4), torch.full((3,), -0.7), yaw)
    torch.testing.assert_close(math.yaw_from_quat(quat), math.wrap_to_pi(yaw))


def test_leading_dimensions_broadcast_and_may_be_absent():
    quats = torch.nn.functional.normalize(torch.arange(1.0, 25).view(2, 3, 4).cos(), dim=-1)
    for function in (math.quat_mul, math.quat_error_magnitude):
        batch = function(quats[:, :1], quats)
        torch.testing.assert_close(batch[1, 2], function(quats[1, 0], quats[1, 2]))
    for function in (math.matrix_from_quat, math.yaw_from_quat, math.yaw_quat):
        torch.testing.assert_close(function(quats.transpose(0, 1))[2, 1], function(quats[1, 2]))


def test_the_angle_between_orientations_ignores_sign_and_keeps_small_angles():
    angles, zero = torch.tensor([0, 1e-4, 1.0, 3.1]), torch.zeros(4)
    turned = math.quat_from_euler_xyz(zero, zero, angles)
    upright = math.quat_from_euler_xyz(zero, zero, zero)
    assert upright.tolist() == [[1, 0, 0, 0]] * 4
    for sign in (1, -1):
        torch.testing.assert_close(math.quat_error_magnitude(upright, sign * turned), angles)
