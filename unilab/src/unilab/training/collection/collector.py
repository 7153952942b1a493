"""An environment as training runs it: placed, staggered, watched for divergence, and logged."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from unilab.config import structure
from unilab.config.state import load_entry
from unilab.envs import (
    ManagerBasedRlEnv,
    ManagerBasedRlEnvCfg,
    TorchEnvState,
    make_manager_based_rl_env,
)
from unilab.errors import ConfigError, RunError
from unilab.runs.cfg import RunCfg, critic_groups
from unilab.runs.devices import Placement
from unilab.runs.fingerprints import scene_fingerprint
from unilab.training.reporting import EpisodeStats


class DivergedError(RunError):
    """Too many environments diverged for the run to mean anything."""


@dataclass(frozen=True)
class EnvFacts:
    """What a learner and a run's record need to know of an environment."""

    actor_widths: dict[str, int]
    critic_widths: dict[str, int]
    num_actions: int
    seed: int
    device: str
    num_threads: int
    model_fingerprint: str
    images: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """The shape of each group that is an image. Its width is the number of its values."""
    other_widths: dict[str, int] = field(default_factory=dict)
    """Of the groups that a learner stores for something else than its actor and its critic."""

    @property
    def widths(self) -> dict[str, int]:
        return self.actor_widths | self.critic_widths | self.other_widths


class Collector:
    def __init__(self, cfg: RunCfg, placement: Placement, rank: int = 0) -> None:
        self._cfg, task = cfg, structure(ManagerBasedRlEnvCfg, cfg.env, "env")
        if not task.auto_reset:
            raise ConfigError("Training needs env.auto_reset=true.")
        actor, critic = cfg.algo.actor_groups, critic_groups(cfg)
        bootstrapped = critic if cfg.algo.on_policy else tuple(dict.fromkeys((*actor, *critic)))
        task.sim.device = str(placement.collector)
        task.final_observation_groups = () if task.is_finite_horizon else bootstrapped
        placement.claim_gpu()
        self.env = env = make_manager_based_rl_env(task, rank=rank)
        self.facts = EnvFacts(
            group_widths(env, actor),
            group_widths(env, critic),
            env.action_manager.total_action_dim,
            env.rng.seed,
            str(env.device),
            env.sim.backend.num_threads,
            scene_fingerprint(env.sim.backend.info),
            image_shapes(env, (*actor, *critic)),
        )
        if self.facts.images and not cfg.algo.on_policy:
            raise ConfigError(
                f"The observation group '{next(iter(self.facts.images))}' is an image, which"
                f" algo={cfg.algo.name} cannot read. Flatten it, or use algo=ppo."
            )
        if not self.facts.num_actions:
            raise ConfigError("The task has no actions, so there is nothing to learn. Add one.")
        self._initial_config = env.config_state()
        self._stats = EpisodeStats(env.num_envs, env.device)
        self._diverged = 0
        env.reset()
        if env.max_episode_length > 1:
            # Environments that start together would all time out together, for ever.
            env.rng.scope = "episode age"
            env.episode_length_buf = env.rng.integers(0, env.max_episode_length - 1)
            env.observation_manager.reset()
            env.obs_buf = env.observation_manager.compute(update_history=True)

    def step(self, action: Tensor) -> TorchEnvState:
        state = self.env.step(action.to(self.env.device))
        self._stats.add(state)
        return state

    def end_iteration(self, iteration: int) -> dict[str, float]:
        """Raises what the steps put off, and returns what to log of them."""
        self.env.sim.backend.check_health()
        monitor = self.env.divergence
        total = int(monitor.counts.sum())
        new, self._diverged = total - self._diverged, total
        samples = self._cfg.samples_per_iteration
        # A single environment is always forgiven, however few samples there are.
        if new > max(1, self._cfg.training.max_diverged_fraction * samples):
            rows = monitor.counts.nonzero().flatten()[:8].tolist()
            raise DivergedError(
                f"{new} of the {samples} samples of iteration {iteration} diverged, in"
                f" environments such as {rows}. Values that are not finite came from:"
                f" {monitor.describe_causes()}. Fix that term, or for physics lower"
                " env.sim.timestep or the gains."
            )
        return {**self._stats.drain(), "Train/diverged_rows": new}

    def diverged(self) -> dict[str, Tensor]:
        """How often each environment has diverged, and what replays its last time."""
        return {"counts": self.env.divergence.counts, **self.env.divergence.replay}

    def config_changes(self) -> dict[str, Any]:
        """What curricula have changed."""
        return dict(_changes(self._initial_config, self.env.config_state()))

    def curricula(self) -> dict[str, Any]:
        """The changes that ranks must share. Tensors are left out: they may be by environment."""
        return _plain(self.config_changes()) if self.env.curriculum_manager.active_terms else {}

    def adopt_curricula(self, changes: dict[str, Any]) -> None:
        """Puts another rank's `curricula` in place of these."""
        self.env.load_config_state(_plain(self._initial_config))
        self.env.load_config_state(changes)

    def state_dict(self) -> dict[str, Any]:
        return {"env": self.env.state_dict(), "episodes": self._stats.running.clone()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.env.load_state_dict(state["env"])
        load_entry("episodes", self._stats.running, state["episodes"], self.env.device)
        self._diverged = int(self.env.divergence.counts.sum())

    def close(self) -> None:
        self.env.close()


def group_widths(env: ManagerBasedRlEnv, groups: Sequence[str]) -> dict[str, int]:
    """The width of each observation group that a network reads."""
    env.observation_manager.check_groups(groups)
    shapes = {group: env.observation_manager.group_obs_dim[group] for group in groups}
    for group, shape in shapes.items():
        if not isinstance(shape, tuple) or len(shape) not in (1, 3):
            raise ConfigError(
                f"A network needs observation group '{group}' to be flat, or an image of shape"
                f" (channels, height, width), but its shape is {shape}. Set concatenate_terms and"
                " flatten_history_dim to true."
            )
    return {group: math.prod(shape) for group, shape in shapes.items()}


def image_shapes(env: ManagerBasedRlEnv, groups: Sequence[str]) -> dict[str, tuple[int, ...]]:
    """The channels, height and width of those `groups` that are images."""
    shapes = {group: env.observation_manager.group_obs_dim[group] for group in groups}
    return {group: shape for group, shape in shapes.items() if len(shape) == 3}


def _plain(tree: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in tree.items() if not isinstance(value, Tensor)}
    return {key: _plain(value) if isinstance(value, dict) else value for key, value in kept.items()}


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
