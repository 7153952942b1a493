"""Rewards for following a joystick closely, and for standing still when it is released."""

from __future__ import annotations

from torch import Tensor

from unilab.config import Positive
from unilab.envs import ManagerBasedRlEnv
from unilab.mdp.common import ROBOT, XY, Z, sum_of_squares, twist_of, weighted_sum
from unilab.rows import select
from unilab.scene import SceneEntityCfg


def follow_linear_velocity(
    env: ManagerBasedRlEnv, scale: Positive, command_name: str, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """`exp(-error / scale)` of the ground velocity, in m/s.

    Unlike a Gaussian, it has a slope both near the command and far from it.
    """
    velocity = env.scene.entity(asset_cfg.name).data.shared.root_lin_vel_b
    squares = sum_of_squares(velocity - twist_of(env, command_name, 2), XY, scale**-2)
    return squares.sqrt_().neg_().exp_()


def follow_yaw_rate(
    env: ManagerBasedRlEnv, scale: Positive, command_name: str, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """`exp(-error / scale)` of the turning rate, in rad/s."""
    rate = env.scene.entity(asset_cfg.name).data.shared.root_ang_vel_b
    return weighted_sum(rate - twist_of(env, command_name), Z, 1 / scale).abs_().neg_().exp_()


def feet_tilt_l2(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg) -> Tensor:
    """The squared sines of the tilts of some bodies, added up. A body is level when its z is up.

    A sole that stands on its edge cannot resist a turn, and one that swings toes down trips.
    """
    quats = select(env.scene.entity(asset_cfg.name).data.body_link_quat_w, asset_cfg.body_ids)
    half_sine_squared = quats[..., 1:3].square().sum(2)
    return weighted_sum(half_sine_squared * (1 - half_sine_squared), factor=4)
