"""Rewards for stepping to a clock. They pay at once, so a gait takes far fewer samples to find."""

from __future__ import annotations

import functools
import math
from typing import ClassVar

import torch
from torch import Tensor

from unilab.config import Finite, NonNegative, Positive, Range
from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.managers import RewardTermCfg
from unilab.mdp.actions import JointAction
from unilab.mdp.clock import read_clock
from unilab.mdp.common import XY, command_of, gaussian, sum_of_squares, twist_of, weighted_sum
from unilab.mdp.locomotion.legs import leg_motions
from unilab.rows import select
from unilab.scene import SceneEntityCfg
from unilab.scene.patterns import match_values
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


def _check_offsets(offsets: tuple[float, ...], feet: int) -> None:
    if len(offsets) != feet:
        raise ConfigError(f"It has {len(offsets)} offsets for {feet} feet.")


def _heights(env: ManagerBasedRlEnv, feet: SceneEntityCfg, sensor_name: str | None) -> Tensor:
    if sensor_name is None:
        return select(env.scene.entity(feet.name).data.shared.site_height_w, feet.site_ids)
    heights: Tensor = env.scene[sensor_name].data.heights
    return heights


def _stepping(
    env: ManagerBasedRlEnv, robot: str, command_name: str, shoved_speed: Range | None
) -> Tensor:
    """`(num_envs, 1)`: one where the robot should step, and zero where it should stand."""
    stepping = weighted_sum(command_of(env, command_name).abs()).sign_()
    if shoved_speed is not None:
        slow, fast = shoved_speed
        speed = sum_of_squares(env.scene.entity(robot).data.shared.root_lin_vel_b, XY).sqrt_()
        stepping = torch.maximum(stepping, ((speed - slow) / max(fast - slow, 1e-6)).clamp(max=1))
    return stepping.unsqueeze(1)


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
    shoved_speed: Range | None = None,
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
        shoved_speed: Under a command of zero, steps begin at the first of these speeds, in m/s,
            and are full at the second. `None` keeps the feet down.
    """
    height = _heights(env, feet, height_sensor_name)
    _check_offsets(offsets, height.shape[1])
    swing = read_clock(env, period, _swing, tuple(offsets), swing_height)
    stepping = _stepping(env, feet.name, command_name, shoved_speed)
    target = torch.addcmul(constant(rest_height, env.device), swing, stepping)
    return gaussian(height - target, std)


def feet_lifted_at_rest(
    env: ManagerBasedRlEnv,
    feet: SceneEntityCfg,
    command_name: str,
    rest_height: Finite,
    height_sensor_name: str | None = None,
    shoved_speed: Range | None = None,
) -> Tensor:
    """The feet's total lift in metres, up to 2 cm each, where the robot should stand still.

    `feet_follow_gait`, whose parameters these are, hardly notices a foot that only fidgets.
    """
    lift = (_heights(env, feet, height_sensor_name) - rest_height).clamp_(0, 0.02)
    return weighted_sum(lift * (1 - _stepping(env, feet.name, command_name, shoved_speed)))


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


class actions_follow_gait:
    """The squared distance, in rad², of the joint targets from those of a simple stepping pattern.

    A robot that explores by chance learns to stand still long before it finds a step. This cost
    shows it the steps, and a curriculum should then lower its weight. Each foot rises as in
    `feet_follow_gait`, sweeps as in `feet_follow_stride`, and lands further along where the robot
    moves faster than its command. The joints' share in those motions comes from the model.

    Args:
        action_name: A joint position action whose offset is the default pose.
        feet: A site on each foot.
        command_name: The commanded velocity.
        period: Of a stride, in seconds.
        offsets: Of each foot's swing, as a share of the period.
        swing_height: Of the top of a swing, in metres.
        capture_time: A foot lands ahead by this many seconds of the velocity error.
        shoved_speed: As in `feet_follow_gait`.
        weights: The factor of a joint's squared error, by name pattern. The default is 1.
    """

    _stored_state: ClassVar[dict[str, str]] = {}

    def __init__(self, cfg: RewardTermCfg, env: ManagerBasedRlEnv) -> None:
        action = env.action_manager.get_term(cfg.params["action_name"])
        if not isinstance(action, JointAction) or action.cfg.control != "position":
            raise ConfigError(f"'{cfg.params['action_name']}' is not a joint position action.")
        self._action = action
        self._motions = leg_motions(env, cfg.params["feet"], action.target_names)

    def __call__(
        self,
        env: ManagerBasedRlEnv,
        action_name: str,
        feet: SceneEntityCfg,
        command_name: str,
        period: Positive,
        offsets: tuple[float, ...],
        swing_height: Positive,
        capture_time: NonNegative = 0.0,
        shoved_speed: Range | None = None,
        weights: dict[str, NonNegative] | None = None,
    ) -> Tensor:
        _check_offsets(offsets, len(self._motions))
        action, command = self._action, twist_of(env, command_name)
        velocity = env.scene.entity(feet.name).data.shared.root_lin_vel_b[:, :2]
        stepping = _stepping(env, feet.name, command_name, shoved_speed)
        swing, lag, landing = read_clock(env, period, _step, tuple(offsets), period).chunk(3, dim=2)
        too_fast = torch.nn.functional.pad(velocity - command[:, :2], (0, 1)).unsqueeze(1)
        place = too_fast * landing * capture_time - command.unsqueeze(1) * lag
        amounts = torch.cat([swing * swing_height, place], dim=2).flatten(1)
        targets = amounts @ self._motions.flatten(0, 1) * stepping
        factors = _factors(tuple(action.target_names), tuple((weights or {}).items()))
        return sum_of_squares(action.raw_action * action.scale - targets, factors)


def _step(cycles: Tensor, offsets: tuple[float, ...], period: float) -> Tensor:
    """`(count, feet, 3)`: the swing, the lag, and a share that peaks at 1 as the foot lands."""
    from_landing = (_phases(cycles, offsets) - 0.5).abs()
    lag, landing = (from_landing - 0.25) * period, (1 - 2 * from_landing).square()
    return torch.stack([_swing(cycles, offsets, 1.0), lag, landing], dim=2)


@functools.lru_cache(maxsize=64)
def _factors(joints: tuple[str, ...], weights: tuple[tuple[str, float], ...]) -> tuple[float, ...]:
    found = match_values(dict(weights), joints, "joint of the action")
    return tuple(found.get(joint, 1.0) for joint in joints)
