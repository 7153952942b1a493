"""A finished run, opened to use its policy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor

import unisim
from unilab.config import structure
from unilab.envs import ManagerBasedRlEnv, ManagerBasedRlEnvCfg, make_manager_based_rl_env
from unilab.errors import ConfigError, RunError
from unilab.runs.checkpoint import load_checkpoint
from unilab.runs.run_folder import RunFolder
from unilab.runs.stored import open_stored
from unilab.scene.cfg import resize
from unilab.training.algorithms import trainer_class
from unilab.training.collection.collector import group_widths


class TrainedRun:
    """Calling it with observations gives the policy's mean action.

    Attributes:
        cfg: The run's config, with the overrides. Edit `cfg.env` to change `make_env`.
        iteration: That of the checkpoint.
        run_dir: The run's folder.
    """

    def __init__(
        self,
        run_dir: str | Path,
        overrides: Sequence[str] = (),
        checkpoint: str | Path | None = None,
    ) -> None:
        """Opens the latest checkpoint, or the file `checkpoint`. No GPU is needed."""
        folder = RunFolder(run_dir)
        self.run_dir = folder.path
        self.cfg = open_stored(folder, overrides).cfg
        sim = self.cfg.env.sim
        on_host = unisim.get_profile(sim.backend).data_plane is unisim.DataPlane.HOST_BRIDGE
        if on_host and not any("sim.device=" in text for text in overrides):
            sim.device = None  # A GPU that training used may not be here, and is not needed.
        path = Path(checkpoint) if checkpoint else folder.latest_checkpoint()
        state = load_checkpoint(path)
        try:
            self.iteration: int = state["iteration"]
            self._policy = state["policy"]
            with torch.random.fork_rng(devices=[]):
                self.actor = trainer_class(self.cfg).build_actor(
                    self.cfg.algo, self._policy["widths"], self._policy["num_actions"]
                )
            self.actor.load_state_dict(state["learner"]["actor_state_dict"])
        except (KeyError, RuntimeError):
            raise RunError(f"'{path}' does not hold the network that the run describes.") from None
        self.actor.eval()

    @torch.no_grad()
    def __call__(self, obs: Mapping[str, Tensor]) -> Tensor:
        self.actor.to(next(obs[group] for group in self._policy["widths"]).device)
        action: Tensor = self.actor(obs)
        return action

    def make_env(self, num_envs: int, seed: int = 0) -> ManagerBasedRlEnv:
        """The task as its curricula had left it at the checkpoint, and with them stopped."""
        cfg = structure(ManagerBasedRlEnvCfg, self.cfg.env, "env")
        cfg.seed, cfg.curriculum = seed, {}
        resize(cfg.scene, num_envs)
        env = make_manager_based_rl_env(cfg)
        env.load_config_state(self._policy["config_changes"])
        shapes = (
            group_widths(env, self.cfg.algo.actor_groups),
            env.action_manager.total_action_dim,
        )
        trained = (self._policy["widths"], self._policy["num_actions"])
        if shapes != trained:
            raise ConfigError(
                f"The policy was trained on observations and actions of widths {trained}, but the"
                f" task now has {shapes}. Leave out the override that changes them."
            )
        return env
