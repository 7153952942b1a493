"""What `unilab play` runs: an environment, and whoever acts in it."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor

import unisim
from unilab.config import structure
from unilab.envs import ManagerBasedRlEnv, ManagerBasedRlEnvCfg, make_manager_based_rl_env
from unilab.errors import ConfigError, UnilabWarning
from unilab.runs.run_folder import RunFolder
from unilab.scene import ContactMatch, ContactSensorCfg
from unilab.scene.cfg import resize
from unilab.training.trained import TrainedRun

Agent = Literal["trained", "zero", "random"]
Subject = TrainedRun | ManagerBasedRlEnvCfg
"""A run, or a task that has no policy."""


class Player:
    """Steps a run or a task. Close it when it is done.

    Args:
        subject: What to play.
        num_envs: The number of environments.
        seed: That of the episodes.
        agent: Who acts. `None` is the policy if there is one, and otherwise `zero`.
        overrides: Those that the run was opened with, for its other checkpoints.
        contacts: Add a sensor of the contact force on every body, to be drawn.
        holds_ends: An episode stays in its last state until `begin_episodes`.
    """

    def __init__(
        self,
        subject: Subject,
        num_envs: int,
        seed: int,
        agent: Agent | None = None,
        *,
        overrides: Sequence[str] = (),
        contacts: bool = False,
        holds_ends: bool = False,
    ) -> None:
        self.run = subject if isinstance(subject, TrainedRun) else None
        self._task = subject.cfg.env if isinstance(subject, TrainedRun) else subject
        if agent == "trained" and self.run is None:
            raise ConfigError("A task has no policy. Give a run's folder, or another --agent.")
        self.agent: Agent = agent or ("zero" if self.run is None else "trained")
        self._num_envs, self._seed, self._overrides = num_envs, seed, overrides
        self._contacts, self._holds_ends = contacts, holds_ends
        self._generator = torch.Generator()
        self.env = self._make_env()
        self.is_outdated = False
        """Whether `env` has the curricula of another checkpoint, until `restart`."""
        self.restart()

    def checkpoints(self) -> dict[int, Path]:
        """Those in the run's folder now, by iteration, and oldest first."""
        paths = [] if self.run is None else RunFolder(self.run.run_dir).checkpoints()
        return {int(path.stem.removeprefix("iteration_")): path for path in paths}

    def load(self, checkpoint: Path) -> None:
        """Hands the running episodes to the policy of another checkpoint."""
        assert self.run is not None
        self.run = TrainedRun(self.run.run_dir, self._overrides, checkpoint)
        self.is_outdated = any(self._task.curriculum.values())

    def restart(self, same_episodes: bool = True) -> None:
        """Starts an episode everywhere. After `load`, that may replace `env`."""
        if self.is_outdated:
            old, self.env, self.is_outdated = self.env, self._make_env(), False
            old.close()
        self._ended = False
        if not same_episodes:
            self.env.reset()
            return
        self._generator.manual_seed(self.env.rng.seed)
        self.env.reset(seed=self.env.rng.seed if self.env.common_step_counter else None)

    def begin_episodes(self) -> None:
        """Resets the environments that `holds_ends` has held."""
        if self._ended:
            self._ended = False
            self.env.recorder_manager.record_pre_reset(self.env.reset_buf)
            self.env.reset(env_ids=self.env.reset_buf)

    def step(self) -> None:
        self.begin_episodes()
        self.env.step(self._action())
        self._ended = not self.env.cfg.auto_reset and bool(self.env.reset_buf.any())

    def close(self) -> None:
        self.env.close()

    def _action(self) -> Tensor:
        if self.agent == "trained" and self.run is not None:
            return self.run(self.env.obs_buf)
        action = torch.zeros(self.env.action_manager.action.shape)
        if self.agent == "random":
            action.uniform_(-1, 1, generator=self._generator)
        return action.to(self.env.device)

    def _make_env(self) -> ManagerBasedRlEnv:
        try:
            return self._build(self._contacts)
        except unisim.UnsupportedError as error:
            if not self._contacts:
                raise
            # Only an engine that has been built says what it can sense.
            env, self._contacts = self._build(contacts=False), False
            warnings.warn(f"Contact forces cannot be drawn. {error}", UnilabWarning, stacklevel=2)
            return env

    def _build(self, contacts: bool) -> ManagerBasedRlEnv:
        cfg = structure(ManagerBasedRlEnvCfg, self._task, "env")
        if self._holds_ends:
            cfg.auto_reset, cfg.final_observation_groups = False, ()
        if contacts:
            cfg.scene.sensors = (*cfg.scene.sensors, _contact_sensor(cfg))
        if self.run is None:
            cfg.seed = self._seed
            resize(cfg.scene, self._num_envs)
            return make_manager_based_rl_env(cfg)
        own, self.run.cfg.env = self.run.cfg.env, cfg
        try:
            return self.run.make_env(self._num_envs, self._seed)
        finally:
            self.run.cfg.env = own


def _contact_sensor(cfg: ManagerBasedRlEnvCfg) -> ContactSensorCfg:
    name, taken = "contacts", {*cfg.scene.entities, *(s.name for s in cfg.scene.sensors)}
    while name in taken:
        name += "_"
    bodies = ContactMatch(mode="body", pattern=".*/.*")
    return ContactSensorCfg(name=name, primary=bodies, fields=("force", "pos"), reduce="netforce")
