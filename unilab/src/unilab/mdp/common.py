"""What several kinds of term share."""

from __future__ import annotations

from typing import Literal

from torch import Tensor

from unilab.config import Range
from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.scene import SceneEntityCfg

ROBOT = SceneEntityCfg("robot")
"""The default `asset_cfg`: all of the entity named `robot`."""

_AXES = ("x", "y", "z", "roll", "pitch", "yaw")
AxisRanges = dict[Literal["x", "y", "z", "roll", "pitch", "yaw"], Range]
"""An axis that is left out gets zero."""


def draw_axes(env: ManagerBasedRlEnv, ranges: AxisRanges | None) -> Tensor:
    """`(num_envs, 6)`, uniform within `ranges`."""
    given: dict = ranges or {}
    return env.rng.within([given.get(axis, (0, 0)) for axis in _AXES])


def command_of(env: ManagerBasedRlEnv, name: str) -> Tensor:
    """A command that must exist."""
    command: Tensor | None = env.command_manager.get_command(name)
    if command is None:
        raise ConfigError(f"It needs the command '{name}', but the task has no commands.")
    return command
