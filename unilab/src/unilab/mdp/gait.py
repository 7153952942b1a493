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
from unilab.mdp.common import command_of, gaussian, twist_of, weighted_sum
from unilab.rows import select
from unilab.scene import SceneEntityCfg
from unisim.math import constant


def _phases(env: ManagerBasedRlEnv, period: float, offsets: tuple[float, ...]) -> Tensor:
    """`(num_envs, offsets)`, from 0 to 1. A foot swings in the first half."""
    steps, device = env.episode_length_buf.float().unsqueeze(1), env.device
    cycles = steps.mul_(constant(env.step_dt / period, device))
    return (cycles + constant(offsets, device)).frac_()


def _check_offsets(offsets: tuple[float, ...], feet: int) -> None:
    if len(offsets) != feet:
        raise ConfigError(f"It has {len(offsets)} offsets for {feet} feet.")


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
        std: The width of the Gaussian, in metres.
        height_sensor_name: Gives the feet's heights, in the same order, where ground is not flat.
    """
    if height_sensor_name is None:
        height = select(env.scene.entity(feet.name).data.shared.site_height_w, feet.site_ids)
    else:
        height = env.scene[height_sensor_name].data.heights
    _check_offsets(offsets, height.shape[1])
    angle = _phases(env, period, tuple(offsets)).mul_(constant(math.tau, env.device))
    moving = weighted_sum(command_of(env, command_name).abs()).sign_().unsqueeze(1)
    rest = constant(rest_height, env.device)
    target = torch.addcmul(rest, angle.sin_().relu_(), moving, value=swing_height)
    return gaussian(height - target, std)


class feet_follow_stride:
    """One when each foot sweeps back and forth about its default place, at the commanded velocity.

    The parameters are those of `feet_follow_gait`.
    """

    _stored_state: ClassVar = {"rest_positions": "_rest_by_foot"}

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
        feet_count, device = self._rest.shape[1] // 2, env.device
        _check_offsets(offsets, feet_count)
        command = twist_of(env, command_name).float()
        # Turning moves a foot at right angles to its place: by -y along x, and by x along y.
        across = select(self._rest, [column ^ 1 for column in range(2 * feet_count)])
        turning = torch.mm(
            command, constant(((0, 0) * feet_count,) * 2 + ((-1, 1) * feet_count,), device)
        )
        velocity = torch.addcmul(select(command, (0, 1) * feet_count), turning, across)

        phases = _phases(env, period, tuple([offset for offset in offsets for _ in "xy"]))
        behind = phases.sub_(constant(0.5, device)).abs_().sub_(constant(0.25, device))
        sweep = self._places(env, feet).sub_(self._rest)
        return gaussian(torch.addcmul(sweep, velocity, behind, value=period), std)

    @property
    def _rest_by_foot(self) -> Tensor:
        return self._rest.unflatten(1, (-1, 2))

    @staticmethod
    def _places(env: ManagerBasedRlEnv, feet: SceneEntityCfg) -> Tensor:
        """`(num_envs, 2 feet)`: x and y of each foot in turn, in the root's frame."""
        shared = env.scene.entity(feet.name).data.shared
        arms = select(shared.site_pos_w, feet.site_ids) - shared.root_pos_w.unsqueeze(1)
        axes = select(shared.root_rotation, (0, 1, 3, 4, 6, 7)).view(-1, 3, 2)
        return torch.bmm(arms, axes).flatten(1)
