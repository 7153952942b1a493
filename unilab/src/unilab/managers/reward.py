"""The reward manager: a weighted sum of terms."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import torch
from torch import Tensor

from unilab.config import Finite
from unilab.config.base import edits
from unilab.managers.base import Log, ManagerBase, ManagerTermBaseCfg
from unilab.rows import index_of, masked_mean, peak_of
from unisim.math import constant

if TYPE_CHECKING:
    from unilab.envs import ManagerBasedRlEnv


@dataclass(kw_only=True)
class RewardTermCfg(ManagerTermBaseCfg):
    """A reward term, which returns `(num_envs,)` values."""

    weight: Finite
    """The factor of the term in the reward, negative for a cost. At 0 the term is not called."""


class RewardManager(ManagerBase[RewardTermCfg]):
    """Computes the weighted sum of the reward terms."""

    kind = "Reward"
    _columns = ("weight",)
    _stored_state: ClassVar = {"episode_sums": "_sums_by_term", "latest": "_latest_by_term"}

    def __init__(self, cfg: Mapping[str, RewardTermCfg | None], env: ManagerBasedRlEnv) -> None:
        super().__init__(cfg, env)
        self._sums = torch.zeros(len(self._cfgs), self.num_envs, device=self.device)
        self.step_rewards = torch.zeros_like(self._sums)
        """`(terms, num_envs)`: each term's weighted share of the last reward."""
        self._weighed_for = (0.0, -1)

    def compute(self, dt: float) -> Tensor:
        """The reward of each environment. One that has diverged, here or earlier, gets zero."""
        fusion = self._env.fusion
        weights = fusion.host_input(lambda: self._present_weights(dt))
        found = fusion.run("rewards", self._weigh, weights, variant=self._live)
        self.step_rewards, reward, peak = found.values()
        divergence = self._env.divergence
        if self._cfgs and not divergence.is_sound(peak):
            divergence.screen(self.step_rewards.T, tuple(self._labels.values()))
        if divergence.suspected:
            reward = self.step_rewards.masked_fill_(divergence.pending, 0).sum(0)
        self._sums.add_(self.step_rewards)
        return reward

    def _present_weights(self, dt: float) -> Tensor:
        scale = dt if self._env.cfg.scale_rewards_by_dt else 1.0
        if self._weighed_for != (scale, edits.count):
            self._weighed_for = (scale, edits.count)
            weights = tuple((cfg.weight * scale,) for cfg in self._cfgs.values())
            self._weights = constant(weights, self.device) if weights else self._sums
            self._live = tuple(name for name, cfg in self._cfgs.items() if cfg.weight != 0)
        return self._weights

    def _weigh(self, weights: Tensor) -> dict[str, Tensor]:
        live = self._live
        if fused := self._env.fusion.handwritten.get("rewards"):
            by_name = dict(zip(self._cfgs, fused(self._env), strict=True))
            values = torch.stack([by_name[name] for name in live]) if live else self._sums[:0]
        else:
            values = self._stack(live)
        if len(live) < len(self._cfgs):
            values, some = torch.zeros_like(self._sums), values
            values[index_of([self.active_terms.index(name) for name in live], self.device)] = some
        values = values * weights
        return {"terms": values, "reward": values.sum(0), "peak": peak_of(values)}

    @property
    def _sums_by_term(self) -> dict[str, Tensor]:
        return self._by_term(self._sums)

    @property
    def _latest_by_term(self) -> dict[str, Tensor]:
        return self._by_term(self.step_rewards)

    def _end_episode(self, mask: Tensor) -> Log:
        means = masked_mean(self._sums, mask) / constant(
            self._env.max_episode_length_s or 1.0, self.device
        )
        self._sums.masked_fill_(mask, 0)
        return self._log("Episode_Reward", means)
