"""What PPO's two learners share: networks, storage, ties, and the rule for the learning rate."""

from __future__ import annotations

from collections.abc import Mapping

import torch
from rsl_rl.models import MLPModel
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict
from torch import Tensor

from unilab.distributed.ranks import Ranks
from unilab.runs.cfg import PpoCfg
from unilab.training.algorithms.ppo.networks import build_actor, build_critic
from unilab.training.collection.collector import EnvFacts
from unilab.training.symmetry import Mirrors, SymmetricWeights

Observations = Mapping[str, Tensor]


class PpoCore:
    """The base of both learners, which `save` and `load` the same state.

    An iteration calls `act` and `record` for each step, then `compute_returns`, and then `update`.
    """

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
        self._cfg, self._ranks, self._widths, self.device = cfg, ranks, facts.widths, str(device)
        self.learning_rate, self.desired_kl = cfg.learning_rate, cfg.desired_kl
        self.actor = build_actor(cfg, facts.actor_widths, facts.num_actions).to(device)
        self.critic = build_critic(cfg, facts.critic_widths).to(device)
        blank = {group: torch.zeros(num_envs, width) for group, width in self._widths.items()}
        steps, actions = cfg.num_steps_per_env, [facts.num_actions]
        self.storage = RolloutStorage(
            "rl", num_envs, steps, self._pack(blank), actions, self.device
        )
        if ranks.size > 1:
            for weight in (*self.actor.parameters(), *self.critic.parameters()):
                torch.distributed.broadcast(weight.detach(), src=0)
        self._ties: dict[MLPModel, SymmetricWeights] = {}
        if mirrors is not None:
            for network, outputs in ((self.actor, mirrors.actions), (self.critic, None)):
                inputs = mirrors.observations(network.obs_groups)
                self._ties[network] = tie = SymmetricWeights(network, inputs, outputs)
                tie.project_weights()

    @property
    def critic_learning_rate(self) -> float:
        return self._cfg.critic_learning_rate or self.learning_rate

    def close(self) -> None:
        """Ends any threads."""

    def _pack(self, obs: Observations) -> TensorDict:
        """The groups that the networks read, on the learner's device."""
        groups = {group: obs[group].to(self.device) for group in self._widths}
        return TensorDict(groups, batch_size=[len(next(iter(groups.values())))])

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
