"""PPO for MLPs on a CPU: the general learner's results, with less work and no idle core."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from rsl_rl.models import MLPModel
from torch import Tensor

from unilab.envs import TorchEnvState
from unilab.training.algorithms.on_policy import Observations
from unilab.training.algorithms.ppo.adam import AdamState, FlatAdam, load_adams, save_adams
from unilab.training.algorithms.ppo.backprop import (
    Mlp,
    PolicyLoss,
    PolicySamples,
    ValueLoss,
    ValueSamples,
)
from unilab.training.algorithms.ppo.core import PpoCore
from unilab.training.algorithms.ppo.matrix_paths import MATRIX_PATHS, resolve_matrix_path
from unilab.training.algorithms.ppo.threads import (
    Backlog,
    Threads,
    keep_freed_memory,
    spare_threads,
    without_gil,
)
from unilab.training.reporting import Figures

Batch = Sequence[Sequence[Tensor]]
"""Its parts, each of which is work for one thread."""


class CpuPpoLearner(PpoCore):
    """It uses neither autograd nor `torch.optim`, which would import Torch's compiler.

    A rollout needs only the actor, so the critic learns from one rollout during the next, on the
    cores that the environment's Python leaves idle. `critic` is up to date after `compute_returns`
    or `save`. Several ranks update it at once instead, since their messages must keep one order.
    """

    def __init__(self, *args: Any, num_threads: int) -> None:
        super().__init__(*args)
        cfg, storage = self._cfg, self.storage
        keep_freed_memory()
        self._threads, self._spare_threads = Threads(num_threads), spare_threads(num_threads - 1)
        self._critic_update: Backlog[AdamState] | None = None
        self._observations = dict(storage.observations.items())
        self._means = torch.zeros_like(storage.actions)
        self._noise = torch.zeros_like(storage.actions)

        self._path = MATRIX_PATHS[resolve_matrix_path(cfg.matrix_path, torch.device(self.device))]
        networks = self.actor, self.critic
        actor, critic = (Mlp(network, cfg.activation, self._path) for network in networks)
        self._actor_adam, self._critic_adam = (
            FlatAdam(network, cfg.max_grad_norm, self._ties.get(network)) for network in networks
        )
        example = torch.tensor([0, 0])
        weights, part = self._actor_adam.weights(), self._policy_samples(2, example)
        policy_loss = PolicyLoss(actor, cfg, self.actor.distribution.log_std_range)
        self._means_of = without_gil(actor.outputs, weights, part.inputs)
        self._policy_gradient = without_gil(policy_loss.gradient, weights, *part)
        weights, value_part = self._critic_adam.weights(), self._value_samples(2, example)
        self._values_of = without_gil(critic.outputs, weights, value_part.inputs)
        self._value_gradient = without_gil(ValueLoss(critic, cfg).gradient, weights, *value_part)

    def act(self, obs: Observations) -> Tensor:
        step = self.storage.step
        if step == 0:
            self._begin_rollout()
        own = {
            group: stored[step].copy_(obs[group]) for group, stored in self._observations.items()
        }
        means = self._means_of(self._actor_weights, self.actor.get_latent(own))
        return torch.addcmul(self._means[step].copy_(means), self._noise[step], self._std)

    def record(self, state: TorchEnvState) -> None:
        storage, step = self.storage, self.storage.step
        storage.rewards[step, :, 0] = state.reward
        storage.dones[step, :, 0] = state.terminated | state.time_outs
        if "final_obs" in state.extras:
            cut_off = (state.time_outs & ~state.terminated).nonzero().flatten()
            self._cut_off.append(cut_off.cpu() + step * storage.num_envs)
            final = state.extras["final_obs"]
            self._final_obs.append({group: x[cut_off].cpu() for group, x in final.items()})
        storage.step += 1

    def compute_returns(self, obs: Observations) -> None:
        self._finish_critic_update()
        storage, values_of = (
            self.storage,
            functools.partial(self._values_of, self._critic_adam.weights()),
        )
        torch.addcmul(self._means, self._noise, self._std, out=storage.actions)
        parts = self._threads.split(torch.arange(storage.values.numel()))
        values = self._threads.map(lambda part: values_of(self._inputs(self.critic, part)), parts)
        storage.values = torch.cat(values).view_as(storage.values)

        ends, groups = [self.pack(obs), *self._final_obs], self.critic.obs_groups
        joined = {group: torch.cat([end[group] for end in ends]) for group in groups}
        end_values = values_of(self.critic.get_latent(joined))
        last_values, final_values = end_values.tensor_split([storage.num_envs])
        if self._cut_off:
            storage.rewards.view(-1, 1)[torch.cat(self._cut_off)] += self._cfg.gamma * final_values

        discounts = self._cfg.gamma * (1.0 - storage.dones)
        next_values = torch.cat([storage.values[1:], last_values.unsqueeze(0)])
        advantages = storage.rewards + discounts * next_values - storage.values
        for step in reversed(range(len(advantages) - 1)):
            advantages[step].addcmul_(discounts[step], advantages[step + 1], value=self._cfg.lam)
        storage.returns = advantages + storage.values
        self._normalize_advantages()

    def update(self) -> tuple[Figures, Figures]:
        """The value loss that it returns is the one before the update."""
        storage = self.storage
        order, count = torch.randperm(storage.values.numel()), self._cfg.num_mini_batches
        batches = order.tensor_split([i * len(order) // count for i in range(1, count)])
        for_actor = self._gather(self._policy_samples, batches)
        for_critic = self._gather(self._value_samples, batches)
        self._update_normalizer(self.actor)
        self._update_normalizer(self.critic)
        storage.clear()

        losses, rates = self._update_actor(for_actor)
        pairs = zip(for_critic, torch.tensor(rates), strict=True)
        steps = [functools.partial(self._step_critic, batch, rate) for batch, rate in pairs]
        self._critic_update = Backlog(self._critic_adam.read(), steps)
        if self._ranks.size > 1:
            self._finish_critic_update()

        value_loss = float((storage.returns - storage.values).square().mean())
        figures = {
            "Optimizer/learning_rate": self.learning_rate,
            "Model/mean_policy_std": float(self._log_std().exp().mean()),
        }
        return {"value": value_loss, **losses}, figures

    def save(self) -> dict[str, Any]:
        self._finish_critic_update()
        rates = self.learning_rate, self.critic_learning_rate
        return {
            "actor_state_dict": self.actor.state_dict(),
            "critic_state_dict": self.critic.state_dict(),
            "optimizer_state_dict": save_adams((self._actor_adam, self._critic_adam), rates),
        }

    def load(self, state: dict[str, Any], load_cfg: None, strict: bool) -> None:
        """With the arguments of rsl-rl's learners. It loads everything."""
        self._finish_critic_update()
        self.actor.load_state_dict(state["actor_state_dict"], strict=strict)
        self.critic.load_state_dict(state["critic_state_dict"], strict=strict)
        adams = self._actor_adam, self._critic_adam
        self.learning_rate, _ = load_adams(adams, state["optimizer_state_dict"])

    def close(self) -> None:
        if self._critic_update:
            self._critic_update.abandon()
        for threads in filter(None, (self._threads, self._spare_threads)):
            threads.close()

    # The rollout, and its samples.

    def _begin_rollout(self) -> None:
        self._actor_weights, self._std = self._actor_adam.weights(), self._log_std().exp()
        self._noise.normal_()
        self._cut_off: list[Tensor] = []
        """The samples that ended in a time-out alone, whose last observations are `_final_obs`."""
        self._final_obs: list[Observations] = []
        if self._critic_update and self._spare_threads:
            self._critic_update.begin(self._spare_threads)

    def _log_std(self) -> Tensor:
        gaussian = self.actor.distribution
        log_std: Tensor = gaussian.log_std_param.detach().clamp(*gaussian.log_std_range)
        return log_std

    def _inputs(self, network: MLPModel, samples: Tensor) -> Tensor:
        obs = {group: _select(self._observations[group], samples) for group in network.obs_groups}
        inputs: Tensor = network.get_latent(obs)
        return inputs.to(self._path.dtype)

    def _policy_samples(self, batch_size: int, samples: Tensor) -> PolicySamples:
        return PolicySamples(
            self._inputs(self.actor, samples),
            _select(self.storage.actions, samples).T.contiguous(),
            _select(self._means, samples).T.contiguous(),
            self._log_std(),
            _select(self._noise, samples).square_().sum(1),
            self.storage.advantages.take(samples),
            torch.tensor(float(batch_size)),
        )

    def _value_samples(self, batch_size: int, samples: Tensor) -> ValueSamples:
        return ValueSamples(
            self._inputs(self.critic, samples),
            self.storage.values.take(samples),
            self.storage.returns.take(samples),
            torch.tensor(float(batch_size)),
        )

    def _gather(
        self, copy: Callable[[int, Tensor], Sequence[Tensor]], batches: Sequence[Tensor]
    ) -> list[Batch]:
        """The batch of each step of the optimizer. As in rsl-rl, every epoch has the same ones."""
        epoch: list[Batch] = [
            self._threads.map(functools.partial(copy, len(batch)), self._threads.split(batch))
            for batch in batches
        ]
        return epoch * self._cfg.num_learning_epochs

    # The update.

    def _update_actor(self, batches: list[Batch]) -> tuple[Figures, list[float]]:
        """Returns the mean losses, and the critic's learning rate for each step."""
        state, losses, critic_rates = (
            self._actor_adam.read(),
            {"surrogate": 0.0, "entropy": 0.0},
            [],
        )
        for step, batch in enumerate(batches):
            found = self._total(self._policy_gradient, state.weights, batch, self._threads)
            surrogate, entropy, kl = found[-3:].tolist()
            self._adapt_rate(kl if step else 0)  # Before any step, it is only rounding error.
            state = self._actor_adam.step(state, found[:-3], torch.tensor(self.learning_rate))
            critic_rates.append(self.critic_learning_rate)
            losses["surrogate"] += surrogate / len(batches)
            losses["entropy"] -= entropy / len(batches)
        self._actor_adam.write(state)
        return losses, critic_rates

    def _step_critic(
        self, batch: Batch, rate: Tensor, state: AdamState, threads: Threads
    ) -> AdamState:
        gradient = self._total(self._value_gradient, state.weights, batch, threads)
        return self._critic_adam.step(state, gradient, rate)

    def _finish_critic_update(self) -> None:
        if update := self._critic_update:
            self._critic_update = None
            self._critic_adam.write(update.finish(self._threads))

    def _total(
        self, share_of: Callable[..., Tensor], weights: Tensor, batch: Batch, threads: Threads
    ) -> Tensor:
        """Adds up the shares of a batch's parts, in a fixed order, and averages over the ranks."""
        shares = threads.map(lambda part: share_of(weights, *part), batch)
        total = functools.reduce(Tensor.add_, shares)
        self._ranks.average([total])
        return total

    def _update_normalizer(self, network: MLPModel) -> None:
        """As rsl-rl's, whose `torch.var` takes a tenth as long as a small actor's whole update."""
        if not network.obs_normalization:
            return
        running = network.obs_normalizer
        obs = torch.cat([self._observations[group] for group in network.obs_groups], 2).flatten(
            0, 1
        )
        mean = obs.mean(0)
        self._ranks.average([mean])
        variance = obs.sub_(mean).square_().mean(0)
        self._ranks.average([variance])
        count = len(obs) * self._ranks.size
        running.count += count
        share, shift = count / int(running.count), mean - running._mean
        running._mean += share * shift
        running._var += share * (variance - running._var + (1 - share) * shift.square())
        running._std.copy_(running._var.sqrt())
        if tie := self._ties.get(network):
            tie.project_normalizer()


def _select(stored: Tensor, samples: Tensor) -> Tensor:
    """From `(steps, environments, width)`, a copy of some samples."""
    return stored.flatten(0, 1).index_select(0, samples)
