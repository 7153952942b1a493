"""Observation terms. Each gives `(num_envs, width)`."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from unilab.config import NonNegative, Positive
from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.mdp.clock import read_clock
from unilab.mdp.common import ROBOT, command_of
from unilab.rows import select
from unilab.scene import SceneEntityCfg


def base_lin_vel(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The root's linear velocity in its own frame, in m/s."""
    return env.scene.entity(asset_cfg.name).data.root_link_lin_vel_b


def base_ang_vel(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The root's angular velocity in its own frame, in rad/s."""
    return env.scene.entity(asset_cfg.name).data.root_link_ang_vel_b


def projected_gravity(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The downward direction in the root's frame."""
    return env.scene.entity(asset_cfg.name).data.projected_gravity_b


def projected_gravity_from_sensor(env: ManagerBasedRlEnv, sensor_name: str) -> Tensor:
    """The downward direction, from a sensor that gives the world's z axis in its own frame."""
    return -builtin_sensor(env, sensor_name)


def joint_pos_rel(
    env: ManagerBasedRlEnv, biased: bool = False, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """The joint positions relative to their defaults. With `biased`, as the encoders read them."""
    data = env.scene.entity(asset_cfg.name).data
    position = data.joint_pos_biased if biased else data.shared.joint_pos
    return select(position - data.default_joint_pos, asset_cfg.joint_ids)


def joint_vel_rel(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The joint velocities relative to their defaults."""
    data = env.scene.entity(asset_cfg.name).data
    return select(data.shared.joint_vel - data.default_joint_vel, asset_cfg.joint_ids)


def last_action(env: ManagerBasedRlEnv, action_name: str | None = None) -> Tensor:
    """The raw action of the last step: all of it, or one term's."""
    manager = env.action_manager
    return manager.action if action_name is None else manager.get_term(action_name).raw_action


def generated_commands(env: ManagerBasedRlEnv, command_name: str) -> Tensor:
    """The present value of a command."""
    return command_of(env, command_name)


def _sine_and_cosine(cycles: Tensor) -> Tensor:
    angle = cycles * math.tau
    return torch.cat([angle.sin(), angle.cos()], dim=1)


def gait_phase(
    env: ManagerBasedRlEnv,
    period: Positive,
    command_name: str | None = None,
    still_below: NonNegative | None = None,
) -> Tensor:
    """Sine and cosine of `2 pi t / period`, with `t` the time in the episode.

    Both are zero while the Euclidean norm of the command `command_name` is under `still_below`.
    """
    clock = read_clock(env, period, _sine_and_cosine)
    if command_name is None and still_below is None:
        return clock
    if command_name is None:
        raise ConfigError("`still_below` needs `command_name`, the command that it is a norm of.")
    if still_below is None:
        raise ConfigError("`command_name` needs `still_below`, the norm that stops the clock.")
    still = command_of(env, command_name).norm(dim=1, keepdim=True) < still_below
    return clock.masked_fill_(still, 0.0)


def builtin_sensor(env: ManagerBasedRlEnv, sensor_name: str) -> Tensor:
    """The reading of a `BuiltinSensorCfg`, or of the model's own `entity/sensor`."""
    reading: Tensor = env.scene[sensor_name].data
    return reading


def height_scan(
    env: ManagerBasedRlEnv, sensor_name: str, offset: float = 0.0, miss_value: float | None = None
) -> Tensor:
    """The height of a ray sensor's frame over the ground at each ray, less `offset`.

    It is negative where the ground is above the frame. A ray that finds no ground gives
    `miss_value`, or else the sensor's `max_distance`. Choose a value that reads as a deep drop.
    """
    sensor = env.scene[sensor_name]
    data = sensor.data
    ground = data.hit_pos_w[..., 2].unflatten(1, (sensor.num_frames, -1))
    heights = (data.frame_pos_w[..., 2:] - ground).flatten(1)
    miss = sensor.cfg.max_distance if miss_value is None else miss_value
    return torch.where(data.distances < 0, miss, heights - offset)
