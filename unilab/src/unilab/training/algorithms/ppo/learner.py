"""rsl-rl's PPO, with true final observations at time-outs and one policy for all ranks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from rsl_rl.algorithms import PPO
from torch import Tensor

from unilab.envs import TorchEnvState
from unilab.training.algorithms.ppo.core import Observations, PpoCore
from unilab.training.reporting import Figures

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


class PpoLearner(PpoCore, PPO):
    """The general learner. It trains through autograd, so it suits any model and any device.

    At a time-out rsl-rl bootstraps from the state before the last, and this uses the last. With
    several ranks rsl-rl sends two messages a step for the adaptive rate. Here the KL divergence
    goes with the gradients, and every rank works out the same rate.
    """

    def __init__(self, *args: Any) -> None:
        PpoCore.__init__(self, *args)
        cfg, parts = self._cfg, (self.actor, self.critic, self.storage)
        settings = {name: getattr(cfg, name) for name in _PASSED_ON}
        PPO.__init__(self, *parts, device=self.device, schedule="fixed", **settings)
        groups = [{"params": network.parameters()} for network in (self.actor, self.critic)]
        self.optimizer = torch.optim.Adam(groups, lr=cfg.learning_rate, fused=True)
        self.is_multi_gpu = True  # So that rsl-rl calls `reduce_parameters`, even for one rank.
        batches = self.storage.mini_batch_generator

        def noted_batches(*counts: int) -> Iterator[Any]:
            for batch in batches(*counts):
                self._old_policy = batch.old_distribution_params
                yield batch

        self.storage.mini_batch_generator = noted_batches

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
        groups[0]["lr"], groups[1]["lr"] = self.learning_rate, self.critic_learning_rate
        for tie in self._ties.values():
            tie.project_gradients()
