"""An iteration of PPO: a rollout, and then an update."""

from __future__ import annotations

import itertools
from collections.abc import Mapping

import torch
from rsl_rl.models import MLPModel

from unilab.distributed.placement import learner_threads
from unilab.distributed.ranks import Ranks
from unilab.distributed.shared_memory import available_bytes
from unilab.errors import ConfigError
from unilab.runs.cfg import PpoCfg, RunCfg
from unilab.runs.devices import Placement
from unilab.training.algorithms.ppo.cpu_learner import CpuPpoLearner
from unilab.training.algorithms.ppo.learner import PpoLearner
from unilab.training.algorithms.ppo.networks import build_actor
from unilab.training.collection.collector import Collector
from unilab.training.reporting import Figures
from unilab.training.symmetry import find_mirrors
from unilab.training.trainer import Trainer, torch_threads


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
            mirrors = find_mirrors(self.collector.env, facts.widths) if cfg.algo.symmetry else None
            args = cfg.algo, facts, cfg.env.scene.num_envs, placement.learner, ranks, mirrors
            if placement.learner.type == "cpu":
                self.learner = CpuPpoLearner(*args, num_threads=learner_threads(cfg, ranks.cores))
            else:
                self.learner = PpoLearner(*args)
        except BaseException:
            self.collector.close()
            raise

    @staticmethod
    def build_actor(cfg: PpoCfg, widths: Mapping[str, int], num_actions: int) -> MLPModel:
        return build_actor(cfg, widths, num_actions)

    def close(self) -> None:
        self.learner.close()
        super().close()

    def _require_room(self, device: torch.device, width: int, num_actions: int) -> None:
        """Counts the rollout, what an update holds of it, and the weights with Adam's state."""
        algo, samples = self.cfg.algo, self.cfg.samples_per_iteration
        assert isinstance(algo, PpoCfg)
        floats = samples * (width + 3 * num_actions + 5)
        for hidden in (algo.actor_hidden_dims, algo.critic_hidden_dims):
            floats += 4 * sum(a * b for a, b in itertools.pairwise(hidden))
        if device.type == "cpu":
            floats += samples * width  # The shuffled copy.
        else:
            units = sum(algo.actor_hidden_dims) + sum(algo.critic_hidden_dims)
            floats += samples // algo.num_mini_batches * units  # The activations of a batch.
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
        # The learner has threads of its own, for work that is large enough.
        with torch_threads(1):
            with torch.no_grad():
                obs = collector.env.obs_buf
                for _ in range(algo.num_steps_per_env):
                    state = collector.step(learner.act(obs))
                    learner.record(state)
                    obs = state.obs
                learner.compute_returns(obs)
            losses, figures = learner.update()
        return losses, figures
