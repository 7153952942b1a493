"""PPO for MLPs on a CPU: the general learner's results, from fewer and larger operations."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from rsl_rl.models import MLPModel
from torch import Tensor
from torch.optim.adam import adam

from unilab.envs import TorchEnvState
from unilab.training.ppo.backprop import (
    MlpPasses,
    PolicySamples,
    ValueSamples,
    surrogate_gradient,
    value_gradient,
)
from unilab.training.ppo.learner import Observations, PpoLearner
from unilab.training.ppo.matrix_paths import MATRIX_PATHS, resolve_matrix_path
from unilab.training.ppo.threads import LearnerThreads
from unilab.training.reporting import Figures

Samples = TypeVar("Samples", PolicySamples, ValueSamples)


class CpuPpoLearner(PpoLearner):
    """It keeps the general learner's networks, storage and optimizer, and so its checkpoints.

    Only the actor runs during a rollout. The critic then values all of the samples at once.
    """

    def __init__(self, *args: Any, num_threads: int) -> None:
        super().__init__(*args)
        path = resolve_matrix_path(self._cfg.matrix_path, torch.device(self.device))
        self._path, self._threads = MATRIX_PATHS[path], LearnerThreads(num_threads)
        self._observations = dict(self.storage.observations.items())
        self._means = torch.zeros_like(self.storage.actions)
        self._noise = torch.zeros_like(self.storage.actions)
        for weight in (*self.actor.parameters(), *self.critic.parameters()):
            moments = {name: torch.zeros_like(weight) for name in ("exp_avg", "exp_avg_sq")}
            self.optimizer.state[weight] = {"step": torch.tensor(0.0), **moments}

    def act(self, obs: Observations) -> Tensor:
        step = self.storage.step
        if step == 0:
            self._begin_rollout()
        for group, stored in self._observations.items():
            stored[step] = obs[group]
        inputs = self._inputs(self.actor, lambda stored: stored[step])
        self._means[step] = self._policy.forward(inputs)[0].T
        return torch.addcmul(self._means[step], self._noise[step], self._std)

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
        storage, critic = self.storage, self._passes(self.critic)
        torch.addcmul(self._means, self._noise, self._std, out=storage.actions)

        def values_of(samples: Tensor) -> Tensor:
            return critic.forward(self._inputs_of(self.critic, samples))[0][0]

        parts = self._threads.split(torch.arange(storage.values.numel()))
        storage.values = torch.cat(self._threads.map(values_of, parts)).view_as(storage.values)
        ends = [self._pack(obs), *self._final_obs]
        joined = {
            group: torch.cat([end[group] for end in ends]) for group in self.critic.obs_groups
        }
        end_values = critic.forward(self.critic.get_latent(joined))[0].T
        last_values, final_values = end_values.tensor_split([storage.num_envs])
        if self._cut_off:
            storage.rewards.view(-1, 1)[torch.cat(self._cut_off)] += self.gamma * final_values

        discounts = self.gamma * (1.0 - storage.dones)
        next_values = torch.cat([storage.values[1:], last_values.unsqueeze(0)])
        advantages = storage.rewards + discounts * next_values - storage.values
        for step in reversed(range(len(advantages) - 1)):
            advantages[step].addcmul_(discounts[step], advantages[step + 1], value=self.lam)
        storage.returns = advantages + storage.values
        self._normalize_advantages()

    @torch.no_grad()
    def update(self) -> tuple[Figures, Figures]:
        """The value loss that it returns is the one before the update."""
        storage = self.storage
        order, count = torch.randperm(storage.values.numel()), self.num_mini_batches
        batches = order.tensor_split([i * len(order) // count for i in range(1, count)])
        for_actor = self._gather(self._policy_samples, batches)
        for_critic = self._gather(self._value_samples, batches)
        self._update_normalizer(self.actor)
        self._update_normalizer(self.critic)

        losses, critic_rates = self._update_actor(for_actor)
        self._update_critic(for_critic, critic_rates)
        storage.clear()
        value_loss = float((storage.returns - storage.values).square().mean())
        figures = {
            "Optimizer/learning_rate": self.learning_rate,
            "Model/mean_policy_std": float(self._log_std().exp().mean()),
        }
        return {"value": value_loss, **losses}, figures

    def close(self) -> None:
        self._threads.close()

    # The rollout, and its samples.

    def _begin_rollout(self) -> None:
        self._policy, self._std = self._passes(self.actor), self._log_std().exp()
        self._noise.normal_()
        self._cut_off: list[Tensor] = []
        """The samples that ended in a time-out alone, whose last observations are `_final_obs`."""
        self._final_obs: list[Observations] = []

    def _passes(self, network: MLPModel) -> MlpPasses:
        return MlpPasses(network.mlp, self._cfg.activation, self._path)

    def _log_std(self) -> Tensor:
        gaussian = self.actor.distribution
        log_std: Tensor = gaussian.log_std_param.detach().clamp(*gaussian.log_std_range)
        return log_std

    def _inputs(self, network: MLPModel, select: Callable[[Tensor], Tensor]) -> Tensor:
        obs = {group: select(self._observations[group]) for group in network.obs_groups}
        inputs: Tensor = network.get_latent(obs)
        return inputs

    def _inputs_of(self, network: MLPModel, samples: Tensor) -> Tensor:
        return self._inputs(network, lambda stored: _select(stored, samples)).to(self._path.dtype)

    def _policy_samples(self, samples: Tensor) -> PolicySamples:
        return PolicySamples(
            self._inputs_of(self.actor, samples),
            _select(self.storage.actions, samples).T.contiguous(),
            _select(self._means, samples).T.contiguous(),
            _select(self._noise, samples).square_().sum(1) / 2,
            self.storage.advantages.take(samples),
        )

    def _value_samples(self, samples: Tensor) -> ValueSamples:
        values = self.storage.values.take(samples)
        return ValueSamples(
            self._inputs_of(self.critic, samples),
            self.storage.returns.take(samples),
            values - self.clip_param,
            values + self.clip_param,
        )

    def _gather(
        self, copy: Callable[[Tensor], Samples], batches: Sequence[Tensor]
    ) -> list[list[Samples]]:
        """The parts of the batch of each step. As in rsl-rl, every epoch has the same batches."""
        epoch = [self._threads.map(copy, self._threads.split(batch)) for batch in batches]
        return epoch * int(self.num_learning_epochs)

    # The update.

    def _update_actor(self, batches: list[list[PolicySamples]]) -> tuple[Figures, list[float]]:
        """Returns the mean losses, and the critic's learning rate for each step."""
        old_log_std, surrogate, entropy, critic_rates = self._log_std(), 0.0, 0.0, []
        for step, batch in enumerate(batches):
            log_std = self._log_std()
            growth, std = log_std - old_log_std, log_std.exp().unsqueeze(1)
            passes = self._passes(self.actor)
            work = functools.partial(
                surrogate_gradient, passes, std, float(growth.sum()), self.clip_param
            )
            found = self._mean(self._threads.map(work, batch), batch)
            gradient, (loss, kl_of_means) = found[:-2], found[-2:].tolist()
            unclamped = log_std == self.actor.distribution.log_std_param
            gradient[: len(log_std)].sub_(self.entropy_coef).mul_(unclamped)
            kl = kl_of_means + float((growth + (-2 * growth).expm1() / 2).sum())
            self._adapt_rate(kl if step else 0)  # At first it is only rounding error.
            actor_rate, critic_rate = (group["lr"] for group in self.optimizer.param_groups)
            self._step(self.actor, gradient, actor_rate)
            critic_rates.append(critic_rate)
            surrogate += loss
            entropy += float(log_std.sum()) + len(log_std) * math.log(2 * math.pi * math.e) / 2
        self._restore_symmetry(self.actor)
        steps = len(batches)
        return {"surrogate": surrogate / steps, "entropy": -entropy / steps}, critic_rates

    def _update_critic(self, batches: list[list[ValueSamples]], rates: list[float]) -> None:
        for batch, rate in zip(batches, rates, strict=True):
            work = functools.partial(value_gradient, self._passes(self.critic))
            gradient = self._mean(self._threads.map(work, batch), batch)
            self._step(self.critic, gradient.mul_(2 * self.value_loss_coef), rate)
        self._restore_symmetry(self.critic)

    def _mean(self, sums: list[Tensor], batch: Sequence[PolicySamples | ValueSamples]) -> Tensor:
        """From the sums over each part of a batch, the mean over the samples of all ranks."""
        mean = functools.reduce(Tensor.add_, sums).div_(sum(len(part.inputs) for part in batch))
        self._ranks.average([mean])
        return mean

    def _step(self, network: MLPModel, gradient: Tensor, rate: float) -> None:
        """Clips a network's flattened gradient, and takes a step of Adam."""
        if tie := self._ties.get(network):
            gradient = gradient.addcmul(gradient.index_select(0, tie.index), tie.sign).div_(2)
        gradient *= min(1.0, self.max_grad_norm / (math.sqrt(gradient @ gradient) + 1e-6))
        weights, settings = list(network.parameters()), self.optimizer.defaults
        states = [self.optimizer.state[weight] for weight in weights]
        flattened = gradient.split([weight.numel() for weight in weights])
        adam(
            [weight.detach() for weight in weights],
            [part.view_as(weight) for part, weight in zip(flattened, weights, strict=True)],
            exp_avgs=[state["exp_avg"] for state in states],
            exp_avg_sqs=[state["exp_avg_sq"] for state in states],
            max_exp_avg_sqs=[],
            state_steps=[state["step"] for state in states],
            lr=rate,
            beta1=settings["betas"][0],
            beta2=settings["betas"][1],
            **{
                key: settings[key]
                for key in ("eps", "weight_decay", "amsgrad", "maximize", "fused")
            },
        )

    def _update_normalizer(self, network: MLPModel) -> None:
        """As rsl-rl's, whose `torch.var` takes a tenth as long as a small actor's whole update."""
        if not network.obs_normalization:
            return
        running = network.obs_normalizer
        groups = [self._observations[group].flatten(0, 1) for group in network.obs_groups]
        mean = torch.cat([x.mean(0) for x in groups])
        self._ranks.average([mean])
        centres = mean.split([x.shape[1] for x in groups])
        deviations = itertools.starmap(torch.sub, zip(groups, centres, strict=True))
        variance = torch.cat([x.square_().mean(0) for x in deviations])
        self._ranks.average([variance])
        count = len(groups[0]) * self._ranks.size
        running.count += count
        share, shift = count / int(running.count), mean - running._mean
        running._mean += share * shift
        running._var += share * (variance - running._var + (1 - share) * shift.square())
        running._std.copy_(running._var.sqrt())


def _select(stored: Tensor, samples: Tensor) -> Tensor:
    """From `(steps, environments, width)`, a copy of some samples."""
    return stored.flatten(0, 1).index_select(0, samples)
