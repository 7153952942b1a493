"""One learner on one environment: an iteration, and all the state between two of them."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import torch

from unilab.config import structure
from unilab.envs import ManagerBasedRlEnvCfg, make_manager_based_rl_env
from unilab.errors import ConfigError, RunError
from unilab.training.cfg import RunCfg
from unilab.training.placement import Placement, default_torch_threads
from unilab.training.ppo import PpoLearner, critic_groups
from unilab.training.reporting import EpisodeStats


class DivergedError(RunError):
    """Too many rows diverged for the run to mean anything."""


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def training_env_cfg(cfg: RunCfg, placement: Placement) -> ManagerBasedRlEnvCfg:
    """The run's task, placed, and with the final observations that its learner needs."""
    env = structure(ManagerBasedRlEnvCfg, cfg.env, "env")
    if not env.auto_reset:
        raise ConfigError("Training needs env.auto_reset=true.")
    env.sim.device = str(placement.collector)
    env.final_observation_groups = () if env.is_finite_horizon else critic_groups(cfg.algo, env)
    return env


class Trainer:
    def __init__(self, cfg: RunCfg, placement: Placement) -> None:
        self.cfg, self.iteration = cfg, 0
        self._gpus = {d for d in (placement.learner, placement.collector) if d.type == "cuda"}
        self.env = env = make_manager_based_rl_env(training_env_cfg(cfg, placement))
        self._initial_config = env.config_state()
        self.learner = PpoLearner(cfg.algo, env, placement.learner)
        self._stats = EpisodeStats(env.num_envs, env.device)
        self._diverged = 0
        env.reset()
        if env.max_episode_length > 1:
            # Rows that start together would all time out together, for ever.
            env.rng.scope = "episode age"
            env.episode_length_buf = env.rng.integers(0, env.max_episode_length - 1)
            env.observation_manager.reset()
            env.obs_buf = env.observation_manager.compute(update_history=True)

    def iterate(self) -> dict[str, float]:
        """Collects one batch, learns from it, and returns what to log."""
        env, learner = self.env, self.learner
        # The engine's threads need every core, and these tensors are too small to share out.
        with torch_threads(1), torch.no_grad():
            obs = learner.pack(env.obs_buf)
            for _ in range(self.cfg.algo.num_steps_per_env):
                state = env.step(learner.act(obs).to(env.device))
                obs = learner.record(state)
                self._stats.add(state)
            learner.compute_returns(obs)
        env.sim.backend.check_health()
        diverged = self._count_diverged()
        with torch_threads(self.cfg.training.torch_threads or default_torch_threads()):
            losses, figures = learner.update()
        if not all(map(math.isfinite, losses.values())):
            raise RunError(
                f"The losses of iteration {self.iteration + 1} are not finite: {losses}. Lower"
                " algo.learning_rate, or the largest reward weights."
            )
        self.iteration += 1
        named = {f"Loss/{name}": value for name, value in losses.items()}
        return {**self._stats.drain(), **named, **figures, "Train/diverged_rows": diverged}

    def state_dict(self) -> dict[str, Any]:
        return {
            "iteration": self.iteration,
            "learner": self.learner.save(),
            "policy": {
                "widths": self.learner.actor_widths,
                "num_actions": self.learner.num_actions,
                "config_changes": _changes(self._initial_config, self.env.config_state()),
            },
            "env": self.env.state_dict(),
            "episodes": self._stats.running.clone(),
            "generators": {
                "cpu": torch.get_rng_state(),
                "cuda": [torch.cuda.get_rng_state(gpu) for gpu in sorted(self._gpus, key=str)],
            },
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.iteration = state["iteration"]
        self.learner.load(state["learner"], None, strict=True)
        self.env.load_state_dict(state["env"])
        self._stats.running.copy_(state["episodes"])
        self._diverged = int(self.env.divergence.counts.sum())
        torch.set_rng_state(state["generators"]["cpu"])
        for gpu, saved in zip(
            sorted(self._gpus, key=str), state["generators"]["cuda"], strict=True
        ):
            torch.cuda.set_rng_state(saved, gpu)

    def _count_diverged(self) -> int:
        monitor = self.env.divergence
        total = int(monitor.counts.sum())
        new, self._diverged = total - self._diverged, total
        samples = self.env.num_envs * self.cfg.algo.num_steps_per_env
        # A single row is always forgiven, however few samples there are.
        if new > max(1, self.cfg.training.max_diverged_fraction * samples):
            rows = monitor.counts.nonzero().flatten()[:8].tolist()
            raise DivergedError(
                f"{new} of the {samples} samples of iteration {self.iteration + 1} diverged, in"
                f" rows such as {rows}. Values that are not finite came from:"
                f" {monitor.describe_causes()}. Fix that term, or for physics lower"
                " env.sim.timestep or the gains."
            )
        return new


def _changes(before: Any, after: Any) -> Any:
    """The entries of the nested dict `after` that differ from those of `before`."""
    changed = {}
    for key, value in after.items():
        old = before.get(key)
        if isinstance(value, dict) and isinstance(old, dict):
            if inner := _changes(old, value):
                changed[key] = inner
        elif isinstance(value, torch.Tensor) or repr(value) != repr(old):
            changed[key] = value
    return changed
