"""rsl-rl's PPO, with true final observations at time-outs and one policy for all ranks."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from rsl_rl.algorithms import PPO
from torch import Tensor

from unilab.envs import TorchEnvState
from unilab.errors import ConfigError
from unilab.training.algorithms.on_policy import (
    Observations,
    OnPolicyLearner,
    require_reduction,
    start_algorithm,
)
from unilab.training.algorithms.ppo.core import PpoCore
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

    rnd: Any = None

    def __init__(self, *args: Any, rnd_cfg: dict[str, Any] | None = None) -> None:
        PpoCore.__init__(self, *args)
        cfg, storage = self._cfg, self.storage
        settings = {name: getattr(cfg, name) for name in _PASSED_ON}
        settings |= {"device": self.device, "schedule": "fixed"}
        settings |= {"rnd_cfg": rnd_cfg} if rnd_cfg else {}
        theirs = super(OnPolicyLearner, self).__init__
        start_algorithm(theirs, cfg, self.actor, self.critic, storage, **settings)
        self._give_the_critic_a_rate()
        self.share_weights()
        self.is_multi_gpu = True  # So that rsl-rl calls `reduce_parameters`, even for one rank.
        for name in ("mini_batch_generator", "recurrent_mini_batch_generator"):
            setattr(storage, name, functools.partial(self._noted, getattr(storage, name)))
        if self._recurrent() and (
            storage.num_envs < cfg.num_mini_batches or cfg.num_steps_per_env < 2
        ):
            raise ConfigError(
                "A recurrent network learns from whole sequences, so it needs an environment for"
                " each of algo.num_mini_batches, and algo.num_steps_per_env of 2 or more."
            )

    def act(self, obs: Observations) -> Tensor:
        """Samples actions."""
        actions: Tensor = super().act(self.pack(obs))
        return actions

    def record(self, state: TorchEnvState) -> None:
        """Stores the step that followed `act`."""
        reward = state.reward.to(self.device)
        if "final_obs" in state.extras:
            cut_off = (state.time_outs & ~state.terminated).to(self.device)
            # Every environment gets a value, since a GPU must not wait to learn which need one.
            final = {group: x.to(self.device) for group, x in state.extras["final_obs"].items()}
            memory = self.critic.get_hidden_state()
            reward = reward + torch.where(cut_off, self.gamma * self.critic(final)[:, 0], 0)
            self.critic.reset(hidden_state=memory)
        ended = (state.terminated | state.time_outs).to(self.device)
        self.process_env_step(self.pack(state.obs), reward, ended, {})
        if self.rnd:
            before = self._curiosity if self.storage.step > 1 else 0
            self._curiosity: Tensor = before + self.intrinsic_rewards.mean()

    def compute_returns(self, obs: Observations) -> None:
        """Takes the observations after the last step."""
        super().compute_returns(self.pack(obs))
        self._normalize_advantages()

    def update(self) -> tuple[Figures, Figures]:
        """Returns the losses, and other figures."""
        self._was_reduced = False
        losses, figures = super().update()
        require_reduction(self._was_reduced)
        for tie in self._ties.values():
            tie.project_normalizer()
        if self.rnd:
            figures["Rnd/reward_per_step"] = float(self._curiosity) / self._cfg.num_steps_per_env
        return losses, figures

    @torch.no_grad()
    def reduce_parameters(self) -> None:
        """rsl-rl calls it for each batch, when the gradients are ready and not yet clipped."""
        actor, groups = self.actor, self.optimizer.param_groups
        kl = actor.get_kl_divergence(self._old_policy, actor.output_distribution_params).mean()
        weights = [weight for group in groups for weight in group["params"]]
        weights += self.rnd.predictor.parameters() if self.rnd else ()
        self._ranks.average([kl, *(w.grad for w in weights if w.grad is not None)])
        self._adapt_rate(float(kl))
        groups[0]["lr"], groups[-1]["lr"] = self.learning_rate, self.critic_learning_rate
        for tie in self._ties.values():
            tie.project_gradients()
        self._was_reduced = True

    def networks(self) -> dict[str, Any]:
        return super().networks() | ({"rnd": self.rnd} if self.rnd else {})

    def memory(self) -> dict[str, Any]:
        """With the running sums behind RND's reward normalizer, which rsl-rl does not save."""
        memory = super().memory()
        if self.rnd and self.rnd.reward_normalization:
            memory["rnd"] = self.rnd.reward_normalizer.disc_avg.avg
        return memory

    def load_memory(self, memory: Mapping[str, Any]) -> None:
        super().load_memory(memory)
        if self.rnd and self.rnd.reward_normalization:
            self.rnd.reward_normalizer.disc_avg.avg = memory["rnd"].to(self.device)

    def _give_the_critic_a_rate(self) -> None:
        """Moves its weights to a last group. A user's class keeps the optimizer that it made."""
        optimizer, own = self.optimizer, list(self.critic.parameters())
        moved = set(own)
        for group in optimizer.param_groups:
            group["params"] = [weight for weight in group["params"] if weight not in moved]
        optimizer.add_param_group({"params": own})
        if self._cfg.algorithm is None:
            for group in optimizer.param_groups:
                group["fused"] = True

    def _noted(self, batches: Callable[..., Iterator[Any]], *counts: int) -> Iterator[Any]:
        for batch in batches(*counts):
            self._old_policy = batch.old_distribution_params
            yield batch
