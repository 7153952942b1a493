"""Scores a policy on seeded episodes."""

from __future__ import annotations

from typing import Any

import torch

from unilab.errors import ConfigError
from unilab.training.trained import TrainedRun
from unilab.training.trainer import torch_threads

FORMAT_VERSION = 1


def evaluate(run: TrainedRun, episodes: int = 64, seed: int = 0) -> dict[str, Any]:
    """One episode in each of `episodes` rows, with the mean action.

    Noise, pushes and randomization are as in training. A fall is any end but a time-out, and
    `tracking_error` holds the metrics of the task's commands.
    """
    with run.make_env(episodes, seed) as env, torch_threads(1):
        if not env.max_episode_length:
            raise ConfigError("Episodes have no end to wait for. Add env.episode_length_s=SECONDS.")
        commands = env.command_manager
        terms = {name: commands.get_term(name) for name in commands.active_terms}
        obs, _ = env.reset()
        running = torch.ones(episodes, dtype=torch.bool, device=env.device)
        returns, steps, fell, diverged = torch.zeros(4, episodes, device=env.device)
        errors: dict[str, torch.Tensor] = {}
        for _ in range(env.max_episode_length):
            # Read before the step, since the step that ends an episode clears its metrics.
            for name, term in terms.items():
                for key, metric in term.metrics.items():
                    label = key if len(terms) == 1 else f"{name}/{key}"
                    errors[label] = torch.where(running, metric, errors.get(label, metric))
            obs, reward, terminated, time_outs, extras = env.step(run(obs))
            returns += reward * running
            steps += running
            fell += terminated & running
            diverged += extras["diverged"] & running
            running &= ~(terminated | time_outs)
            if not running.any():
                break
        env.sim.backend.check_health()
        return {
            "format_version": FORMAT_VERSION,
            "task": run.cfg.task,
            "backend": env.sim.backend.name,
            "iteration": run.iteration,
            "seed": seed,
            "episodes": episodes,
            "return": returns.mean().item(),
            "return_std": returns.std(correction=0).item(),
            "episode_seconds": steps.mean().item() * env.step_dt,
            "falls": int(fell.sum()),
            "diverged": int(diverged.sum()),
            "tracking_error": {label: error.mean().item() for label, error in errors.items()},
        }
