"""Rewards for following a joystick closely, and for standing still when it is released."""

from __future__ import annotations

import torch
from torch import Tensor

from unilab.config import Positive
from unilab.envs import ManagerBasedRlEnv
from unilab.mdp.common import ROBOT, command_of
from unilab.scene import SceneEntityCfg


def follow_linear_velocity(
    env: ManagerBasedRlEnv, scale: Positive, command_name: str, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """`exp(-error / scale)` of the ground velocity, in m/s.

    Unlike a Gaussian, it has a slope both near the command and far from it.
    """
    velocity = env.scene.entity(asset_cfg.name).data.root_link_lin_vel_b
    error = velocity[:, :2] - command_of(env, command_name)[:, :2]
    return torch.exp(error.norm(dim=1) / -scale)


def follow_yaw_rate(
    env: ManagerBasedRlEnv, scale: Positive, command_name: str, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """`exp(-error / scale)` of the turning rate, in rad/s."""
    rate = env.scene.entity(asset_cfg.name).data.root_link_ang_vel_b[:, 2]
    return torch.exp((rate - command_of(env, command_name)[:, 2]).abs() / -scale)
