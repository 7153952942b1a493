"""An iteration of PPO, with the fastest learner that suits the run."""

from __future__ import annotations

import dataclasses
from typing import Any

import torch
from rsl_rl.algorithms import PPO

from unilab.distributed.placement import learner_threads
from unilab.distributed.ranks import Ranks
from unilab.errors import ConfigError
from unilab.runs.cfg import PpoCfg, RunCfg
from unilab.runs.devices import Placement
from unilab.training.algorithms.on_policy import OnPolicyTrainer, with_own_algorithm
from unilab.training.algorithms.ppo.backprop import ACTIVATIONS
from unilab.training.algorithms.ppo.cpu_learner import CpuPpoLearner
from unilab.training.algorithms.ppo.learner import PpoLearner
from unilab.training.collection.collector import Collector, EnvFacts, group_widths, image_shapes
from unilab.training.reporting import Figures
from unilab.training.symmetry import find_mirrors

_PARTS = ("actor_rnn", "critic_rnn", "cnn", "rnd", "actor_model", "critic_model", "algorithm")


def needs_autograd(cfg: PpoCfg) -> str | None:
    """The setting for which the CPU's own learner has no gradients, if there is one."""
    if cfg.activation not in ACTIVATIONS:
        return f"algo.activation={cfg.activation}"
    return next((f"algo.{key}" for key in _PARTS if getattr(cfg, key) is not None), None)


class PpoTrainer(OnPolicyTrainer):
    def __init__(self, cfg: RunCfg, placement: Placement, ranks: Ranks | None = None) -> None:
        super().__init__(cfg, placement, ranks)
        assert isinstance(cfg.algo, PpoCfg)
        self._algo, ranks = cfg.algo, self.ranks
        if (why := needs_autograd(cfg.algo)) and cfg.algo.matrix_path not in ("auto", "fp32"):
            raise ConfigError(
                f"algo.matrix_path={cfg.algo.matrix_path} is for plain networks, and not for {why}."
                " Leave it out."
            )
        self._require_room(placement.learner, 1, 1)  # At once, before the environments are built.
        self.collector = Collector(self._collector_cfg(ranks.cores), placement, ranks.index)
        try:
            self.learner = self._build_learner(placement.learner)
        except BaseException:
            self.collector.close()
            raise

    def _build_learner(self, device: torch.device) -> Any:
        algo, env, facts = self._algo, self.collector.env, self.collector.facts
        if facts.images and algo.symmetry:
            raise ConfigError(
                f"The observation group '{next(iter(facts.images))}' is an image, and the weights"
                " of its encoder cannot be tied. Add algo.symmetry=false."
            )
        mirrors = find_mirrors(env, facts.widths) if algo.symmetry else None
        facts, rnd_cfg = self._plan_rnd(facts)
        self._require_room(device, sum(facts.widths.values()), facts.num_actions)
        args = algo, facts, self.cfg.env.scene.num_envs, device, self.ranks, mirrors
        if device.type == "cpu":
            threads = learner_threads(self.cfg, self.ranks.cores)
            if not (needs_autograd(algo) or facts.images):
                return CpuPpoLearner(*args, num_threads=threads)  # It has threads of its own.
            self._update_threads = threads
        return with_own_algorithm(PpoLearner, PPO, algo)(*args, rnd_cfg=rnd_cfg)

    def _plan_rnd(self, facts: EnvFacts) -> tuple[EnvFacts, dict[str, Any] | None]:
        """The facts with the groups that RND reads, and rsl-rl's settings for it."""
        rnd, env = self._algo.rnd, self.collector.env
        if rnd is None:
            return facts, None
        groups = rnd.groups or [group for group in facts.critic_widths if group not in facts.images]
        widths = group_widths(env, groups)
        if image_shapes(env, groups) or not groups:
            raise ConfigError("RND reads no images. Name flat groups in algo.rnd.groups.")
        scale = env.step_dt if env.cfg.scale_rewards_by_dt else 1.0
        settings = {
            "num_states": sum(widths.values()),
            "obs_groups": {"rnd_state": list(widths)},
            "num_outputs": rnd.num_outputs,
            "predictor_hidden_dims": rnd.hidden_dims,
            "target_hidden_dims": rnd.hidden_dims,
            "state_normalization": True,
            "reward_normalization": rnd.reward_normalization,
            "weight": rnd.weight * scale,
            "learning_rate": rnd.learning_rate,
        }
        if rnd.final_iteration is not None:
            settings["weight_schedule"] = {
                "mode": "linear",
                "initial_step": 0,
                "final_step": rnd.final_iteration * self._algo.num_steps_per_env,
                "final_value": rnd.final_weight * scale,
            }
        return dataclasses.replace(facts, other_widths=widths), settings

    def _iterate(self) -> tuple[Figures, Figures]:
        algo = self._algo
        if algo.settle_iteration is not None and self.iteration >= algo.settle_iteration:
            self.learner.desired_kl = algo.desired_kl / 10
        return super()._iterate()
