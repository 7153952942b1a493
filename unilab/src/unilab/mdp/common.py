"""What several kinds of term share."""

from __future__ import annotations

import functools
from typing import Literal

import torch
from torch import Tensor

from unilab.config import Range
from unilab.envs import ManagerBasedRlEnv
from unilab.envs.rng import Bounds, uniform_within
from unilab.errors import ConfigError
from unilab.scene import SceneEntityCfg
from unisim.math import constant, quat_from_euler_xyz

ROBOT = SceneEntityCfg("robot")
"""The default `asset_cfg`: all of the entity named `robot`."""

Weights = tuple[float, ...] | None
"""One for each column. `None` gives all a weight of one."""
XY, Z = (1, 1, 0), (0, 0, 1)
"""Weights that choose components of a vector."""

_AXES = ("x", "y", "z", "roll", "pitch", "yaw")
AxisRanges = dict[Literal["x", "y", "z", "roll", "pitch", "yaw"], Range]
"""An axis that is left out gets zero."""


def sample_axes(env: ManagerBasedRlEnv, ranges: AxisRanges | None) -> Tensor:
    """`(num_envs, 6)`, uniform within `ranges`."""
    return env.rng.sample(uniform_within, 6, _bounds(ranges))


def sample_pose(env: ManagerBasedRlEnv, ranges: AxisRanges | None) -> tuple[Tensor, Tensor]:
    """What `sample_axes` would give, as a position and a quaternion."""
    position, quat = env.rng.sample(_poses, 7, _bounds(ranges)).split_with_sizes((3, 4), dim=1)
    return position, quat


def _bounds(ranges: AxisRanges | None) -> Bounds:
    given: dict = ranges or {}
    return tuple([tuple(given.get(axis, (0, 0))) for axis in _AXES])


def _poses(generator: torch.Generator, count: int, bounds: Bounds) -> Tensor:
    axes = uniform_within(generator, count, bounds)
    return torch.cat([axes[:, :3], quat_from_euler_xyz(*axes[:, 3:].unbind(1))], dim=1)


def weighted_sum(values: Tensor, weights: Weights = None, factor: float = 1.0) -> Tensor:
    """`factor` times the sum over the columns of `(num_envs, columns)`, each with its weight."""
    return torch.mv(
        values, _weights(weights or values.shape[1], factor, values.device, values.dtype)
    )


def sum_of_squares(values: Tensor, weights: Weights = None, factor: float = 1.0) -> Tensor:
    return weighted_sum(torch.mul(values, values), weights, factor)


def gaussian(error: Tensor, std: float, weights: Weights = None) -> Tensor:
    """`exp(-|error|^2 / std^2)` of `(num_envs, width)`."""
    return sum_of_squares(error, weights, -1 / std**2).exp_()


@functools.lru_cache(maxsize=1024)
def _weights(
    weights: tuple[float, ...] | int, factor: float, device: torch.device, dtype: torch.dtype
) -> Tensor:
    each = (1,) * weights if isinstance(weights, int) else weights
    return constant(tuple(weight * factor for weight in each), device, dtype)


def twist_of(env: ManagerBasedRlEnv, name: str, needed: int = 3) -> Tensor:
    """A velocity command as `(num_envs, 3)`, of which the caller reads `needed` columns."""
    command = command_of(env, name)
    width = command.shape[1]
    if width < needed:
        raise ConfigError(f"It needs {needed} numbers of the command '{name}', which has {width}.")
    return command if width == 3 else torch.nn.functional.pad(command, (0, 3 - width))


def commanded_speed(command: Tensor) -> Tensor:
    """The ground speed of a velocity command, plus the size of its turning rate."""
    speed: Tensor = command[:, :2].norm(dim=1) + command[:, 2].abs()
    return speed


def command_of(env: ManagerBasedRlEnv, name: str) -> Tensor:
    """A command that must exist."""
    command: Tensor | None = env.command_manager.get_command(name)
    if command is None:
        raise ConfigError(f"It needs the command '{name}', but the task has no commands.")
    return command
