"""The metrics manager: figures of each episode, for the log alone."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

import torch
from torch import Tensor

from unilab.managers.base import Log, ManagerBase, ManagerTermBaseCfg
from unilab.rows import masked_mean

if TYPE_CHECKING:
    from unilab.envs import ManagerBasedRlEnv


@dataclass(kw_only=True)
class MetricsTermCfg(ManagerTermBaseCfg):
    """A metric term, which returns `(num_envs,)` values that are logged when an episode ends."""

    per_substep: bool = False
    """Average the term over the physics steps of each control step.

    This is slower, since the engine must return to Python after every physics step.
    """
    reduce: Literal["mean", "last", "max", "sum"] = "mean"
    """How the values of an episode's steps are combined into one."""


class MetricsManager(ManagerBase[MetricsTermCfg]):
    """Combines each metric over an episode, and logs it when the episode ends."""

    kind = "Metric"
    _columns = ("reduce", "per_substep")
    _stored_state: ClassVar = {"values": "_values_by_term", "steps": "_steps"}

    def __init__(self, cfg: Mapping[str, MetricsTermCfg | None], env: ManagerBasedRlEnv) -> None:
        super().__init__(cfg, env)
        self._fine = [name for name, term in self._cfgs.items() if term.per_substep]
        self._coarse = [name for name, term in self._cfgs.items() if not term.per_substep]
        self.needs_substeps = bool(self._fine)
        self._substep_sums = torch.zeros(len(self._fine), self.num_envs, device=self.device)
        self._values = torch.zeros(len(self._cfgs), self.num_envs, device=self.device)
        self._steps = torch.zeros(self.num_envs, device=self.device)

    def compute_substep(self) -> None:
        self._substep_sums += self._stack(self._fine)

    def compute(self) -> None:
        fine = self._substep_sums / self._env.cfg.decimation
        step = dict(
            zip(self._fine + self._coarse, [*fine, *self._stack(self._coarse)], strict=True)
        )
        self._substep_sums.zero_()
        self._steps += 1
        for (name, cfg), value in zip(self._cfgs.items(), self._values, strict=True):
            if cfg.reduce == "mean":
                value += (step[name] - value) / self._steps
            elif cfg.reduce == "sum":
                value += step[name]
            elif cfg.reduce == "max":
                value.copy_(torch.where(self._steps > 1, value.maximum(step[name]), step[name]))
            else:
                value.copy_(step[name])

    @property
    def _values_by_term(self) -> dict[str, Tensor]:
        return self._by_term(self._values)

    def _end_episode(self, mask: Tensor) -> Log:
        means = masked_mean(self._values, mask)
        self._values.masked_fill_(mask, 0)
        self._steps.masked_fill_(mask, 0)
        return self._log("Episode_Metrics", means)
