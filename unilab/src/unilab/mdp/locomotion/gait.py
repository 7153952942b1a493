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
from unilab.mdp.clock import read_clock
from unilab.mdp.common import command_of, gaussian, twist_of, weighted_sum
from unilab.rows import select
from unilab.scene import SceneEntityCfg
from unisim.math import constant


def _phases(cycles: Tensor, offsets: tuple[float, ...]) -> Tensor:
    """`(count, feet)`, from 0 to 1. A foot swings in the first half."""
    return (cycles + constant(offsets, cycles.device)).remainder(1)


def _swing(cycles: Tensor, offsets: tuple[float, ...], height: float) -> Tensor:
    """The height of each foot over its rest."""
    return torch.sin(_phases(cycles, offsets) * math.tau).clamp(min=0) * height


def _lag(cycles: Tensor, offsets: tuple[float, ...], period: float) -> Tensor:
    """The seconds by which each foot trails its default place, once for x and once for y."""
    lag = ((_phases(cycles, offsets) - 0.5).abs() - 0.25) * period
    return torch.stack([lag, lag], dim=2).flatten(1)


def _swing_progress(cycles: Tensor, offsets: tuple[float, ...]) -> Tensor:
    """From 0 at lift-off to 1 at touchdown, and 0 for a foot that is down."""
    progress = 2 * _phases(cycles, offsets)
    return progress * (progress < 1)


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
    swing = read_clock(env, period, _swing, tuple(offsets), swing_height)
    moving = weighted_sum(command_of(env, command_name).abs()).sign_().unsqueeze(1)
    target = torch.addcmul(constant(rest_height, env.device), swing, moving)
    return gaussian(height - target, std)


class feet_follow_stride:
    """One when each foot sweeps back and forth about its default place, at the commanded velocity.

    The parameters are those of `feet_follow_gait`.
    """

    _stored_state: ClassVar = {"rest_positions": "_rest_by_foot", "per_turn": "_per_turn_by_foot"}

    def __init__(self, cfg: RewardTermCfg, env: ManagerBasedRlEnv) -> None:
        self._rest = self._places(env, cfg.params["feet"])
        x, y = self._rest_by_foot.unbind(-1)
        self._per_turn = torch.stack([-y, x], dim=-1).flatten(1)

    def __call__(
        self,
        env: ManagerBasedRlEnv,
        feet: SceneEntityCfg,
        command_name: str,
        period: Positive,
        offsets: tuple[float, ...],
        std: Positive,
    ) -> Tensor:
        count, command = self._rest.shape[1] // 2, twist_of(env, command_name)
        _check_offsets(offsets, count)
        linear, turning = select(command, (0, 1) * count), select(command, (2, 2) * count)
        velocity = torch.addcmul(linear, turning, self._per_turn)
        lag = read_clock(env, period, _lag, tuple(offsets), period)
        return gaussian(torch.addcmul(self._places(env, feet) - self._rest, velocity, lag), std)

    @property
    def _per_turn_by_foot(self) -> Tensor:
        return self._per_turn.unflatten(1, (-1, 2))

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


class feet_follow_capture_point(feet_follow_stride):
    """One when a swinging foot heads for the place that keeps a biped balanced at its command.

    That place is the capture point of a linear inverted pendulum as tall as the root's default
    height, less the offset that carries the pendulum on to the next step. Under a command of zero
    it teaches a recovery step. The parameters are those of `feet_follow_gait`.
    """

    def __init__(self, cfg: RewardTermCfg, env: ManagerBasedRlEnv) -> None:
        super().__init__(cfg, env)
        robot = env.scene.entity(cfg.params["feet"].name)
        height, gravity = float(robot.data.default_root_state[0, 2]), -env.cfg.sim.gravity[2]
        if min(height, gravity) <= 0:
            raise ConfigError("It needs gravity to point down, and a root that starts above z = 0.")
        self._time_constant = math.sqrt(height / gravity)

    def __call__(
        self,
        env: ManagerBasedRlEnv,
        feet: SceneEntityCfg,
        command_name: str,
        period: Positive,
        offsets: tuple[float, ...],
        std: Positive,
    ) -> Tensor:
        rest, command = self._rest_by_foot, twist_of(env, command_name).unsqueeze(1)
        _check_offsets(offsets, rest.shape[1])
        velocity = env.scene.entity(feet.name).data.shared.root_lin_vel_b.unsqueeze(1)
        step_time = period / 2
        growth = math.exp(step_time / self._time_constant)
        target = (
            rest + (velocity * self._time_constant - command * step_time / (growth - 1))[..., :2]
        )
        # In a steady walk, the sideways sway already gives this share of the stance's width.
        sway = (growth - 1) / (growth + 1)
        target[..., 1] -= sway * rest[..., 1] * command.abs().sum(2).sign()

        error = self._places(env, feet).view_as(target) - target
        progress = read_clock(env, period, _swing_progress, tuple(offsets))
        return gaussian((error * progress.unsqueeze(2)).flatten(1), std)
