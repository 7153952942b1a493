"""Termination terms. Each gives a bool `(num_envs,)`."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from unilab.config import Limits
from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.mdp.common import ROBOT, Z, weighted_sum
from unilab.rows import select
from unilab.scene import SceneEntityCfg
from unisim.math import constant


def time_out(env: ManagerBasedRlEnv) -> Tensor:
    """The episode has lasted `episode_length_s`."""
    if not (limit := env.max_episode_length):
        raise ConfigError("It would end every step, since episode_length_s is 0. Set that.")
    return env.episode_length_buf >= constant(limit, env.device, torch.long)


def bad_orientation(
    env: ManagerBasedRlEnv, limit_angle: float, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """The root tilts by more than `limit_angle`, in radians."""
    down = weighted_sum(env.scene.entity(asset_cfg.name).data.shared.projected_gravity_b, Z)
    return constant(-math.cos(min(limit_angle, math.pi)), env.device) < down


def root_height_below_minimum(
    env: ManagerBasedRlEnv, minimum_height: float, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """The root's height in the world, not over the ground, is too low."""
    height = env.scene.entity(asset_cfg.name).data.shared.root_height_w
    return height < constant(minimum_height, env.device)


def joint_pos_out_of_bounds(
    env: ManagerBasedRlEnv, bounds: Limits, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """Any chosen joint is outside `bounds`."""
    position = select(env.scene.entity(asset_cfg.name).data.shared.joint_pos, asset_cfg.joint_ids)
    return (position != position.clamp(*bounds)).any(1)


def nan_detection(env: ManagerBasedRlEnv) -> Tensor:
    """The physics has diverged. Such an episode ends anyway, so this term only logs it."""
    return env.sim.backend.diverged.clone()
