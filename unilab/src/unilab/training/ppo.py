"""rsl-rl's PPO, bootstrapping from true final observations."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from rsl_rl.algorithms import PPO
from rsl_rl.models import MLPModel
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict
from torch import Tensor

from unilab.envs import TorchEnvState
from unilab.errors import ConfigError
from unilab.training.cfg import PpoCfg, RunCfg
from unilab.training.collector import Collector, EnvFacts
from unilab.training.placement import Placement, learner_threads
from unilab.training.ranks import Ranks
from unilab.training.reporting import Figures
from unilab.training.row_threads import row_threads
from unilab.training.shared_memory import available_bytes
from unilab.training.trainer import Trainer, torch_threads

_PASSED_ON = (
    "num_learning_epochs",
    "num_mini_batches",
    "clip_param",
    "gamma",
    "lam",
    "value_loss_coef",
    "entropy_coef",
    "learning_rate",
    "schedule",
    "desired_kl",
    "max_grad_norm",
)


def _network(
    cfg: PpoCfg, widths: Mapping[str, int], outputs: int, hidden: Sequence[int], distribution: Any
) -> MLPModel:
    network = MLPModel(
        {group: torch.zeros(1, width) for group, width in widths.items()},
        {"input": list(widths)},
        "input",
        outputs,
        hidden_dims=list(hidden),
        activation=cfg.activation,
        obs_normalization=cfg.obs_normalization,
        distribution_cfg=distribution,
    )
    # Torch's own weights leave the network nearly linear, and slow to learn products of inputs.
    # A small last layer starts the policy at the default pose, whatever it observes.
    *inner, last = (layer for layer in network.mlp if isinstance(layer, torch.nn.Linear))
    for layer in (*inner, last):
        gain = 2**0.5 if layer is not last else 0.01 if distribution else 0.3
        torch.nn.init.normal_(layer.weight, std=gain / layer.in_features**0.5)
        torch.nn.init.zeros_(layer.bias)
    for layer in network.mlp:
        if isinstance(layer, torch.nn.ELU | torch.nn.ReLU):
            layer.inplace = True  # Its gradient then comes from its result, with no exponential.
    return network


class PpoLearner(PPO):
    """At a time-out rsl-rl bootstraps from the state before the last. This uses the last."""

    def __init__(self, cfg: PpoCfg, facts: EnvFacts, rows: int, device: torch.device) -> None:
        self._widths, self.device = facts.widths, str(device)
        blank = self.pack(
            {group: torch.zeros(rows, width) for group, width in self._widths.items()}
        )
        super().__init__(
            PpoTrainer.build_actor(cfg, facts.actor_widths, facts.num_actions),
            _network(cfg, facts.critic_widths, 1, cfg.critic_hidden_dims, None),
            RolloutStorage(
                "rl", rows, cfg.num_steps_per_env, blank, [facts.num_actions], self.device
            ),
            device=self.device,
            **{name: getattr(cfg, name) for name in _PASSED_ON},
        )
        groups = [{"params": network.parameters()} for network in (self.actor, self.critic)]
        self.optimizer = torch.optim.Adam(groups, lr=cfg.learning_rate, fused=True)
        if cfg.critic_learning_rate is not None:
            # rsl-rl gives every group the adaptive rate before each step.
            self.optimizer.register_step_pre_hook(
                lambda adam, *_: adam.param_groups[1].update(lr=cfg.critic_learning_rate)
            )

    def pack(self, obs: Mapping[str, Tensor]) -> TensorDict:
        """The groups that the networks read, on the learner's device."""
        groups = {group: obs[group].to(self.device) for group in self._widths}
        return TensorDict(groups, batch_size=[len(next(iter(groups.values())))])

    def record(self, state: TorchEnvState) -> TensorDict:
        """Stores the step that followed `act`, and returns its observations."""
        reward, obs = state.reward.to(self.device), self.pack(state.obs)
        if "final_obs" in state.extras:
            cut_off = (state.time_outs & ~state.terminated).to(self.device)
            # On a CPU, only the few rows that need a value get one. A GPU must not wait for them.
            rows = cut_off.nonzero().squeeze(1) if self.device == "cpu" else slice(None)
            final = {
                group: x.to(self.device)[rows] for group, x in state.extras["final_obs"].items()
            }
            reward = reward.clone()
            reward[rows] += torch.where(cut_off[rows], self.gamma * self.critic(final)[:, 0], 0)
        self.process_env_step(obs, reward, (state.terminated | state.time_outs).to(self.device), {})
        return obs


class PooledPpoLearner(PpoLearner):
    """Learns from the samples of all ranks, with one message for each step of the optimizer.

    rsl-rl pools the normalizers. For the adaptive rate it would send two more messages a step, so
    the KL divergence goes with the gradients here, and every rank works out the same rate.
    """

    learning_rate: float

    def __init__(self, *args: Any, ranks: Ranks) -> None:
        super().__init__(*args)
        self._ranks, self.is_multi_gpu = ranks, True
        self._adaptive, self.schedule = self.schedule == "adaptive", "fixed"  # type: ignore[has-type]
        batches = self.storage.mini_batch_generator

        def noted_batches(*counts: int) -> Iterator[Any]:
            for batch in batches(*counts):
                self._old_policy = batch.old_distribution_params
                yield batch

        self.storage.mini_batch_generator = noted_batches
        self.broadcast_parameters()

    def compute_returns(self, obs: TensorDict) -> None:
        super().compute_returns(obs)
        raw = (self.storage.returns - self.storage.values).double()
        mean, square, count = raw.mean(), raw.square().mean(), raw.numel() * self._ranks.size
        self._ranks.average([mean, square])
        std = ((square - mean**2).clamp(min=0) * count / (count - 1)).sqrt()
        self.storage.advantages = ((raw - mean) / (std + 1e-8)).float()

    @torch.no_grad()
    def reduce_parameters(self) -> None:
        actor, groups = self.actor, self.optimizer.param_groups
        kl = actor.get_kl_divergence(self._old_policy, actor.output_distribution_params).mean()
        self._ranks.average([kl, *(weight.grad for group in groups for weight in group["params"])])
        if self._adaptive:
            if kl > self.desired_kl * 2:
                self.learning_rate = max(1e-5, self.learning_rate / 1.5)
            elif 0 < kl < self.desired_kl / 2:
                self.learning_rate = min(1e-2, self.learning_rate * 1.5)
            for group in groups:
                group["lr"] = self.learning_rate


class PpoTrainer(Trainer):
    def __init__(self, cfg: RunCfg, placement: Placement, ranks: Ranks | None = None) -> None:
        super().__init__(cfg, placement, ranks)
        assert isinstance(cfg.algo, PpoCfg)
        ranks = self.ranks
        self._require_room(placement.learner, 1, 1)  # At once, before the rows are built.
        self.collector = Collector(self._collector_cfg(ranks.cores), placement, ranks.index)
        facts = self.collector.facts
        try:
            self._require_room(placement.learner, sum(facts.widths.values()), facts.num_actions)
            args = cfg.algo, facts, cfg.env.scene.num_envs, placement.learner
            alone = ranks.size == 1
            self.learner = PpoLearner(*args) if alone else PooledPpoLearner(*args, ranks=ranks)
        except BaseException:
            self.close()
            raise

    @staticmethod
    def build_actor(cfg: PpoCfg, widths: Mapping[str, int], num_actions: int) -> MLPModel:
        gaussian = {
            "class_name": "GaussianDistribution",
            "init_std": cfg.init_std,
            "std_type": "log",
        }
        return _network(cfg, widths, num_actions, cfg.actor_hidden_dims, gaussian)

    def _require_room(self, device: torch.device, width: int, num_actions: int) -> None:
        """Counts the rollout, a batch's activations, and the weights with Adam's state."""
        algo, samples = self.cfg.algo, self.cfg.samples_per_iteration
        assert isinstance(algo, PpoCfg)
        floats = samples * (width + 3 * num_actions + 5)
        for hidden in (algo.actor_hidden_dims, algo.critic_hidden_dims):
            floats += samples // algo.num_mini_batches * sum(hidden)
            floats += 4 * sum(a * b for a, b in itertools.pairwise(hidden))
        if device.type == "cuda":
            room = torch.cuda.get_device_properties(device).total_memory
        else:
            room = available_bytes() // self.ranks.local_size
        if 4 * floats > room:
            raise ConfigError(
                f"An iteration of {samples:,} samples takes at least {4 * floats / 1e9:,.1f} GB,"
                f" and '{device}' has {room / 1e9:,.1f} GB for it. Lower env.scene.num_envs,"
                " algo.num_steps_per_env or the hidden sizes."
            )

    def _iterate(self) -> tuple[Figures, Figures]:
        collector, learner, algo = self.collector, self.learner, self.cfg.algo
        assert isinstance(algo, PpoCfg)
        if algo.settle_iteration is not None and self.iteration >= algo.settle_iteration:
            learner.desired_kl = algo.desired_kl / 10
        # The engine's threads need every core, and these tensors are too small to share out.
        with torch_threads(1), torch.no_grad():
            obs = learner.pack(collector.env.obs_buf)
            for _ in range(self.cfg.algo.num_steps_per_env):
                obs = learner.record(collector.step(learner.act(obs)))
            learner.compute_returns(obs)
        networks = [learner.actor.mlp, learner.critic.mlp] if learner.device == "cpu" else []
        with row_threads(networks, learner_threads(self.cfg, self.ranks.cores)):
            losses, figures = learner.update()
        return losses, figures
