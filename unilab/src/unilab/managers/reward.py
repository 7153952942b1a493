"""The reward manager: a weighted sum of terms."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from unilab.config import Finite
from unilab.managers.base import Log, ManagerBase, ManagerTermBaseCfg
from unilab.rows import index_of, masked_mean
from unisim.math import constant

if TYPE_CHECKING:
    from unilab.envs import ManagerBasedRlEnv


@dataclass(kw_only=True)
class RewardTermCfg(ManagerTermBaseCfg):
    weight: Finite
    """A term of weight 0 is not called."""


class RewardManager(ManagerBase[RewardTermCfg]):
    kind = "Reward"
    _columns = ("weight",)

    def __init__(self, cfg: Mapping[str, RewardTermCfg | None], env: ManagerBasedRlEnv) -> None:
        super().__init__(cfg, env)
        self._sums = torch.zeros(len(self._cfgs), self.num_envs, device=self.device)
        self.step_rewards = torch.zeros_like(self._sums)
        """`(terms, num_envs)`: each term's weighted share of the last reward."""

    def compute(self, dt: float) -> Tensor:
        """The reward of each row. A row that has diverged, here or earlier, gets zero."""
        scale = dt if self._env.cfg.scale_rewards_by_dt else 1.0
        live = {i: item for i, item in enumerate(self._cfgs.items()) if item[1].weight != 0}
        names = [name for name, _ in live.values()]
        weights = constant(tuple(cfg.weight * scale for _, cfg in live.values()), self.device)
        values = self._stack(names) * weights.view(-1, 1)
        divergence = self._env.divergence
        divergence.screen(values.T, tuple(map(self._label, names)))
        if divergence.suspected:
            values.masked_fill_(divergence.pending, 0)
        self.step_rewards.zero_()[index_of(list(live), self.device)] = values
        self._sums += self.step_rewards
        return values.sum(0)

    def _end_episode(self, mask: Tensor) -> Log:
        means = masked_mean(self._sums, mask) / (self._env.max_episode_length_s or 1.0)
        self._sums.masked_fill_(mask, 0)
        return self._log("Episode_Reward", means)
