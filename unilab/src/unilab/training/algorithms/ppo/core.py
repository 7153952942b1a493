"""What PPO's two learners share: networks, storage, ties, and the rule for the learning rate."""

from __future__ import annotations

import torch
from rsl_rl.models import MLPModel
from torch import Tensor

from unilab.distributed.ranks import Ranks
from unilab.runs.cfg import PpoCfg
from unilab.training.algorithms.networks import build_critic
from unilab.training.algorithms.on_policy import OnPolicyLearner
from unilab.training.collection.collector import EnvFacts
from unilab.training.symmetry import Mirrors, SymmetricWeights


class PpoCore(OnPolicyLearner):
    """The base of both learners, which `save` and `load` the same state."""

    _cfg: PpoCfg

    def __init__(
        self,
        cfg: PpoCfg,
        facts: EnvFacts,
        num_envs: int,
        device: torch.device,
        ranks: Ranks,
        mirrors: Mirrors | None,
    ) -> None:
        """With `mirrors`, a mirrored observation gives the mirrored action and the same value."""
        OnPolicyLearner.__init__(self, cfg, facts, num_envs, device, ranks, "rl")
        self.learning_rate, self.desired_kl = cfg.learning_rate, cfg.desired_kl
        self.critic = build_critic(cfg, facts.critic_widths, facts.images).to(device)
        self._ties: dict[MLPModel, SymmetricWeights] = {}
        if mirrors is not None:
            for network, outputs in ((self.actor, mirrors.actions), (self.critic, None)):
                inputs = mirrors.observations(network.obs_groups)
                self._ties[network] = SymmetricWeights(network, inputs, outputs)
        self.share_weights()

    @property
    def critic_learning_rate(self) -> float:
        return self._cfg.critic_learning_rate or self.learning_rate

    def share_weights(self) -> None:
        super().share_weights()
        for tie in self._ties.values():
            tie.project_weights()
            tie.project_normalizer()

    def _normalize_advantages(self) -> None:
        advantages = self._standardized(self.storage.returns - self.storage.values)
        if limit := self._cfg.advantage_clip:
            advantages = self._standardized(advantages.clamp(-limit, limit))
        self.storage.advantages = advantages

    def _standardized(self, values: Tensor) -> Tensor:
        """With zero mean and unit variance, over the samples of all ranks."""
        mean, count = values.mean(), values.numel() * self._ranks.size
        self._ranks.average([mean])
        variance = (values - mean).square().mean()
        self._ranks.average([variance])
        if count == 1:
            return values
        return (values - mean) / ((variance * count / (count - 1)).sqrt() + 1e-8)

    def _adapt_rate(self, kl: float) -> None:
        """Sets the rate of the next step, from how far the policy has moved in this update."""
        if self._cfg.schedule == "adaptive":
            if kl > self.desired_kl * 2:
                self.learning_rate = max(1e-5, self.learning_rate / 1.5)
            elif 0 < kl < self.desired_kl / 2:
                self.learning_rate = min(1e-2, self.learning_rate * 1.5)
