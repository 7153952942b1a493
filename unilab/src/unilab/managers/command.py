"""The command manager: goals that are sampled anew on a timer and with each episode."""

from __future__ import annotations

import abc
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor

from unilab.config import Cfg, TimeRange
from unilab.managers.base import Log, ManagerBase, ManagerTermBase, log_keys
from unilab.rows import accepts_mask, call_on_rows, masked_mean
from unilab.scene import DebugVisualizer
from unisim import Rows
from unisim.math import constant

if TYPE_CHECKING:
    from unilab.envs import ManagerBasedRlEnv


@dataclass(kw_only=True)
class CommandTermCfg(Cfg, abc.ABC):
    """The base of the configs of command terms. A subclass implements `build`."""

    resampling_time_range: TimeRange
    """The range of the time until a new command is sampled, in seconds."""
    debug_vis: bool = False
    """Draw the command in the viewer and in videos, unless `--draw` chooses something else."""

    @abc.abstractmethod
    def build(self, env: ManagerBasedRlEnv) -> CommandTerm:
        """Makes the term. It is called once, when the environment is built."""


class CommandTerm(ManagerTermBase, abc.ABC):
    """The base of command terms, which sample a goal on a timer and at each reset.

    A command that also sets the robot's state writes that to the entity.

    Attributes:
        metrics: `(num_envs,)` tensors, which are logged and zeroed when an episode ends.
        time_left: The seconds until each environment's next command.
        command_counter: The number of commands so far in each environment's episode.
    """

    _stored_state: ClassVar[Mapping[str, str]] = {
        "time_left": "time_left",
        "count": "command_counter",
        "metrics": "metrics",
    }

    def __init__(self, cfg: CommandTermCfg, env: ManagerBasedRlEnv) -> None:
        super().__init__(cfg, env)
        self.metrics: dict[str, Tensor] = {}
        self.time_left = torch.zeros(self.num_envs, device=self.device)
        self.command_counter = torch.zeros(self.num_envs, dtype=torch.long, device=self.device)

    @property
    @abc.abstractmethod
    def command(self) -> Tensor:
        """The present command, `(num_envs, width)`."""

    @abc.abstractmethod
    def _update_metrics(self) -> None:
        """Updates the tensors in `metrics`. It is called after each step."""

    @abc.abstractmethod
    def _resample_command(self, env_ids: Tensor) -> None:
        """Samples a new command for `env_ids`."""

    @abc.abstractmethod
    def _update_command(self, env_ids: Tensor | None) -> None:
        """Updates the command after each step, with `None`, and after `env.reset`, with its ids."""

    def debug_vis(self, visualizer: DebugVisualizer) -> None:
        """Draws the command of the environment `visualizer.env_idx`. Training never calls it."""
        self._debug_vis_impl(visualizer)

    def _debug_vis_impl(self, visualizer: DebugVisualizer) -> None:
        """What `debug_vis` calls, and what a command written for mjlab overrides."""

    @accepts_mask
    def reset(self, env_ids: Rows = None) -> dict[str, Tensor]:
        """Samples commands for `env_ids`, and returns the mean of each of their metrics."""
        mask = self._env.mask(env_ids)
        means = {}
        if self.metrics:
            stacked = torch.stack(list(self.metrics.values()))
            means = dict(zip(self.metrics, masked_mean(stacked, mask).unbind(), strict=True))
        for value in (*self.metrics.values(), self.command_counter):
            value.masked_fill_(mask, 0)
        self._resample(mask)
        return means

    def compute(self, dt: float | Tensor, env_ids: None = None) -> None:
        """Advances the timers by `dt` seconds, and samples the commands that are due.

        It covers every environment. `env_ids` is for subclasses written for mjlab, which pass it
        on.
        """
        rng = self._env.rng
        scope = rng.scope
        self._update_metrics()
        due = self.time_left.sub_(dt) <= constant(0.0, self.device)
        if self._env.sim.may_have(due):
            rng.scope = f"{scope} due"
            self._resample(due)
            rng.scope = scope
        self._update_command(None)

    def _resample(self, mask: Tensor) -> None:
        duration = self._env.rng.uniform(*self.cfg.resampling_time_range)
        torch.where(mask, duration, self.time_left, out=self.time_left)
        call_on_rows(self._resample_command, mask)
        self.command_counter.add_(mask)


class CommandManager(ManagerBase[CommandTermCfg]):
    """Holds the command terms."""

    kind = "Command"
    _columns = ("resampling_time_range",)

    def get_term(self, name: str) -> Any:
        """Returns the command term of this name."""
        if name not in self._objects:
            self.get_term_cfg(name)  # Raises, with the names that there are.
        return self._objects[name]

    def get_command(self, name: str) -> Tensor:
        """Returns the present value of a command, `(num_envs, width)`."""
        return self.get_term(name).command

    def compute(self, dt: float | Tensor) -> None:
        for name, term in self._objects.items():
            self._env.rng.scope = self._labels[name]
            term.compute(dt)

    def refresh(self, mask: Tensor) -> None:
        """Fills in what derives from the commands of environments just reset. No time passes."""
        for name, term in self._objects.items():
            self._env.rng.scope = self._labels[name]
            call_on_rows(term._update_command, mask)

    def reset(self, env_ids: Rows = None) -> Log:
        log: Log = {}
        for name, term in self._objects.items():
            self._env.rng.scope = f"{self._labels[name]} reset"
            means = call_on_rows(term.reset, self._env.mask(env_ids))
            if means:
                log.update(zip(log_keys(f"Metrics/{name}", *means), means.values(), strict=True))
        return log

    def _build(self, name: str, cfg: CommandTermCfg) -> None:
        self._env.rng.scope = self._labels[name]
        self._objects[name] = cfg.build(self._env)
