"""Scores a policy on seeded episodes."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError, UnilabWarning
from unilab.evaluation.evidence import rate_interval, terrain_levels, too_few
from unilab.training.trained import TrainedRun
from unilab.training.trainer import torch_threads

FORMAT_VERSION = 1


class Episodes:
    """Resets `env`, and keeps the totals of each environment's first episode."""

    def __init__(self, env: ManagerBasedRlEnv) -> None:
        self._env = env
        env.reset()
        self.running = torch.ones(env.num_envs, dtype=torch.bool, device=env.device)
        totals = torch.zeros(4, env.num_envs, device=env.device)
        self.returns, self.steps, self.fell, self.diverged = totals
        self.errors: dict[str, Tensor] = {}
        """The metrics of the task's commands."""

    def play(self, run: TrainedRun, steps: int) -> Iterator[Tensor]:
        """Steps until every episode has ended. Yields the environments that each step counts."""
        env, commands = self._env, self._env.command_manager
        terms = {name: commands.get_term(name) for name in commands.active_terms}
        for _ in range(steps):
            running = self.running
            # Read before the step, since the step that ends an episode clears its metrics.
            for name, term in terms.items():
                for key, metric in term.metrics.items():
                    label = key if len(terms) == 1 else f"{name}/{key}"
                    before = self.errors.get(label, metric)
                    self.errors[label] = torch.where(running, metric, before)
            _, reward, terminated, time_outs, extras = env.step(run(env.obs_buf))
            self.returns += reward * running
            self.steps += running
            self.fell += terminated & running
            self.diverged += extras["diverged"] & running
            self.running = running & ~(terminated | time_outs)
            yield running
            if not self.running.any():
                break
        env.sim.backend.check_health()


def evaluate(run: TrainedRun, episodes: int = 64, seed: int = 0) -> dict[str, Any]:
    """Plays one episode in each of `episodes` environments, with the mean action.

    Noise, pushes and randomization are as in training, and episodes start on the terrain levels
    that training had reached, which `terrain_levels` describes. A fall is any end but a time-out,
    and `tracking_error` holds the metrics of the task's commands. It warns of too few episodes.
    """
    with run.make_env(episodes, seed) as env, torch_threads(1):
        if not env.max_episode_length:
            raise ConfigError("Episodes have no end to wait for. Add env.episode_length_s=SECONDS.")
        if shortage := too_few(episodes):
            warnings.warn(shortage, UnilabWarning, stacklevel=2)
        played, levels = Episodes(env), terrain_levels(env)
        for _ in played.play(run, env.max_episode_length):
            pass
        return {
            "format_version": FORMAT_VERSION,
            "task": run.cfg.task,
            "backend": env.sim.backend.name,
            "iteration": run.iteration,
            "seed": env.rng.seed,
            "episodes": episodes,
            "enough_episodes": shortage is None,
            "terrain_levels": levels,
            "return": played.returns.mean().item(),
            "return_std": played.returns.std(correction=0).item(),
            "episode_seconds": played.steps.mean().item() * env.step_dt,
            "falls": int(played.fell.sum()),
            "fall_rate_interval": rate_interval(int(played.fell.sum()), episodes),
            "diverged": int(played.diverged.sum()),
            "tracking_error": {key: error.mean().item() for key, error in played.errors.items()},
        }
