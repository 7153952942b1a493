"""rsl-rl's PPO, with true final observations at time-outs and one policy for all ranks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from rsl_rl.algorithms import PPO
from rsl_rl.models import MLPModel
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict
from torch import Tensor

from unilab.envs import TorchEnvState
from unilab.training.cfg import PpoCfg
from unilab.training.collector import EnvFacts
from unilab.training.ppo.networks import build_actor, build_critic
from unilab.training.ranks import Ranks
from unilab.training.reporting import Figures
from unilab.training.symmetry import Mirrors, SymmetricWeights

Observations = Mapping[str, Tensor]

_PASSED_ON = (
    "num_learning_epochs",
    "num_mini_batches",
    "clip_param",
    "gamma",
    "lam",
    "value_loss_coef",
    "entropy_coef",
    "learning_rate",
    "desired_kl",
    "max_grad_norm",
)


class PpoLearner(PPO):
    """The general learner. It trains through autograd, so it suits any model and any device.

    An iteration calls `act` and `record` for each step, then `compute_returns` and `update`.

    At a time-out rsl-rl bootstraps from the state before the last, and this uses the last. With
    several ranks rsl-rl sends two messages a step for the adaptive rate. Here the KL divergence
    goes with the gradients, and every rank works out the same rate.
    """

    learning_rate: float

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
        blank = {group: torch.zeros(num_envs, width) for group, width in self._widths.items()}
        steps, actions = cfg.num_steps_per_env, [facts.num_actions]
        super().__init__(
            build_actor(cfg, facts.actor_widths, facts.num_actions),
            build_critic(cfg, facts.critic_widths),
            RolloutStorage("rl", num_envs, steps, self._pack(blank), actions, self.device),
            device=self.device,
            schedule="fixed",  # See `_adapt_rate`.
            **{name: getattr(cfg, name) for name in _PASSED_ON},
        )
        groups = [{"params": network.parameters()} for network in (self.actor, self.critic)]
        self.optimizer = torch.optim.Adam(groups, lr=cfg.learning_rate, fused=True)
        self.is_multi_gpu = True  # So that rsl-rl calls `reduce_parameters`, even for one rank.
        batches = self.storage.mini_batch_generator

        def noted_batches(*counts: int) -> Iterator[Any]:
            for batch in batches(*counts):
                self._old_policy = batch.old_distribution_params
                yield batch

        self.storage.mini_batch_generator = noted_batches
        if ranks.size > 1:
            self.broadcast_parameters()
        self._ties: dict[MLPModel, SymmetricWeights] = {}
        if mirrors is not None:
            for network, outputs in ((self.actor, mirrors.actions), (self.critic, None)):
                inputs = mirrors.observations(network.obs_groups)
                self._ties[network] = tie = SymmetricWeights(network, inputs, outputs)
                tie.project_weights()

    def act(self, obs: Observations) -> Tensor:
        """Samples actions."""
        actions: Tensor = super().act(self._pack(obs))
        return actions

    def record(self, state: TorchEnvState) -> None:
        """Stores the step that followed `act`."""
        reward = state.reward.to(self.device)
        if "final_obs" in state.extras:
            cut_off = (state.time_outs & ~state.terminated).to(self.device)
            # Every environment gets a value, since a GPU must not wait to learn which need one.
            final = {group: x.to(self.device) for group, x in state.extras["final_obs"].items()}
            reward = reward + torch.where(cut_off, self.gamma * self.critic(final)[:, 0], 0)
        ended = (state.terminated | state.time_outs).to(self.device)
        self.process_env_step(self._pack(state.obs), reward, ended, {})

    def compute_returns(self, obs: Observations) -> None:
        """Takes the observations after the last step."""
        super().compute_returns(self._pack(obs))
        self._normalize_advantages()

    def update(self) -> tuple[Figures, Figures]:
        """Returns the losses, and other figures."""
        losses, figures = super().update()
        for tie in self._ties.values():
            tie.project_normalizer()
        return losses, figures

    @torch.no_grad()
    def reduce_parameters(self) -> None:
        """rsl-rl calls it for each batch, when the gradients are ready and not yet clipped."""
        actor, groups = self.actor, self.optimizer.param_groups
        kl = actor.get_kl_divergence(self._old_policy, actor.output_distribution_params).mean()
        self._ranks.average([kl, *(weight.grad for group in groups for weight in group["params"])])
        self._adapt_rate(float(kl))
        for tie in self._ties.values():
            tie.project_gradients()

    def close(self) -> None:
        """Ends any threads."""

    def _pack(self, obs: Observations) -> TensorDict:
        """The groups that the networks read, on the learner's device."""
        groups = {group: obs[group].to(self.device) for group in self._widths}
        return TensorDict(groups, batch_size=[len(next(iter(groups.values())))])

    def _normalize_advantages(self) -> None:
        """Gives them zero mean and unit variance, over the samples of all ranks."""
        raw = self.storage.returns - self.storage.values
        mean, count = raw.mean(), raw.numel() * self._ranks.size
        self._ranks.average([mean])
        variance = (raw - mean).square().mean()
        self._ranks.average([variance])
        if count > 1:
            raw = (raw - mean) / ((variance * count / (count - 1)).sqrt() + 1e-8)
        self.storage.advantages = raw

    def _adapt_rate(self, kl: float) -> None:
        """Sets the rates of the next step, from how far the policy has moved in this update."""
        if self._cfg.schedule == "adaptive":
            if kl > self.desired_kl * 2:
                self.learning_rate = max(1e-5, self.learning_rate / 1.5)
            elif 0 < kl < self.desired_kl / 2:
                self.learning_rate = min(1e-2, self.learning_rate * 1.5)
        actor, critic = self.optimizer.param_groups
        actor["lr"] = self.learning_rate
        critic["lr"] = self._cfg.critic_learning_rate or self.learning_rate
