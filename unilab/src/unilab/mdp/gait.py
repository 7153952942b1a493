"""Rewards for stepping to a clock. They pay at once, so a gait takes far fewer samples to find."""

from __future__ import annotations

import math
from typing import ClassVar

import torch
from torch import Tensor

from unilab.config import NonNegative, Positive
from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.managers import RewardTermCfg
from unilab.mdp.common import command_of
from unilab.rows import select
from unilab.scene import SceneEntityCfg
from unisim.math import constant, quat_apply_inverse


def _phases(env: ManagerBasedRlEnv, period: float, offsets: tuple[float, ...], feet: int) -> Tensor:
    """`(num_envs, feet)`, from 0 to 1. A foot swings in the first half."""
    if len(offsets) != feet:
        raise ConfigError(f"It has {len(offsets)} offsets for {feet} feet.")
    cycles = env.episode_length_buf.unsqueeze(1) * (env.step_dt / period)
    return (cycles + constant(tuple(offsets), env.device)).frac()


def feet_follow_gait(
    env: ManagerBasedRlEnv,
    feet: SceneEntityCfg,
    command_name: str,
    period: Positive,
    offsets: tuple[float, ...],
    swing_height: Positive,
    rest_height: NonNegative,
    std: Positive,
    height_sensor_name: str | None = None,
) -> Tensor:
    """One when each foot is at the height that the gait clock gives it.

    Args:
        env: The environment.
        feet: A site on each foot.
        command_name: Under a command of zero, every foot should be down.
        period: Of a stride, in seconds. A foot swings for half of it.
        offsets: Of each foot's swing, as a share of the period.
        swing_height: Of the top of a swing, over `rest_height`.
        rest_height: Of a site when its foot is down.
        std: The width of the bell, in metres.
        height_sensor_name: Gives the feet's heights, in the same order, where ground is not flat.
    """
    if height_sensor_name is None:
        height = select(env.scene.entity(feet.name).data.site_pos_w[..., 2], feet.site_ids)
    else:
        height = env.scene[height_sensor_name].data.heights
    swing = torch.sin(_phases(env, period, offsets, height.shape[1]) * math.tau).clamp(min=0)
    moving = command_of(env, command_name).abs().sum(1, keepdim=True).sign()
    error = height - rest_height - swing * (swing_height * moving)
    return torch.exp(error.square().sum(1) / -(std**2))


class feet_follow_stride:
    """One when each foot sweeps back and forth about its default place, at the commanded velocity.

    The parameters are those of `feet_follow_gait`.
    """

    _stored_state: ClassVar = {"rest_positions": "_rest"}

    def __init__(self, cfg: RewardTermCfg, env: ManagerBasedRlEnv) -> None:
        self._rest = self._places(env, cfg.params["feet"])

    def __call__(
        self,
        env: ManagerBasedRlEnv,
        feet: SceneEntityCfg,
        command_name: str,
        period: Positive,
        offsets: tuple[float, ...],
        std: Positive,
    ) -> Tensor:
        places, command = self._places(env, feet), command_of(env, command_name).unsqueeze(1)
        per_turn = torch.stack([-self._rest[..., 1], self._rest[..., 0]], dim=-1)
        velocity = command[..., :2] + command[..., 2:] * per_turn
        lead = (0.25 - (_phases(env, period, offsets, places.shape[1]) - 0.5).abs()) * period
        error = places - self._rest - velocity * lead.unsqueeze(-1)
        return torch.exp(error.square().sum((1, 2)) / -(std**2))

    @staticmethod
    def _places(env: ManagerBasedRlEnv, feet: SceneEntityCfg) -> Tensor:
        data = env.scene.entity(feet.name).data
        arms = select(data.site_pos_w, feet.site_ids) - data.root_link_pos_w.unsqueeze(1)
        return quat_apply_inverse(data.root_link_quat_w.unsqueeze(1), arms)[..., :2]
