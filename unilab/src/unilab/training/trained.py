"""A finished run, opened to use its policy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor

import unisim
from unilab.config import structure
from unilab.config.state import capture
from unilab.envs import ManagerBasedRlEnv, ManagerBasedRlEnvCfg, make_manager_based_rl_env
from unilab.errors import ConfigError, RunError
from unilab.runs.checkpoint import load_checkpoint
from unilab.runs.devices import resolve_learner_device
from unilab.runs.edits import find_edits, warn_of_edits
from unilab.runs.overrides import Key, leaves, set_by
from unilab.runs.run_folder import RunFolder
from unilab.runs.stored import open_stored
from unilab.runs.unread import refuse_unread
from unilab.scene.cfg import resize
from unilab.training.algorithms import trainer_class
from unilab.training.collection.collector import group_widths
from unilab.training.curricula import StoredCurricula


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
        stored = open_stored(folder, overrides)
        refuse_unread(stored.record["config"], overrides)
        warn_of_edits(stored.record)
        self.cfg, self._overridden = stored.cfg, {*set_by(overrides), *find_edits(stored.record)}
        is_placed = ("training", "device") in self._overridden
        self._device = resolve_learner_device(self.cfg.training.device) if is_placed else None
        sim = self.cfg.env.sim
        on_host = unisim.get_profile(sim.backend).data_plane is unisim.DataPlane.HOST_BRIDGE
        if on_host and ("env", "sim", "device") not in self._overridden:
            sim.device = None  # A GPU that training used may not be here, and is not needed.
        fusion = self.cfg.env.fusion
        if fusion.mode == "graph" and ("env", "fusion", "mode") not in self._overridden:
            fusion.mode = "plain"  # It gives the same numbers, and on any engine.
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
        self._opened = _values(self.cfg.env)
        self._curricula = StoredCurricula(stored.record, state)
        self._curricula.warn_if_corrected(self._overridden)

    @torch.no_grad()
    def __call__(self, obs: Mapping[str, Tensor]) -> Tensor:
        inputs = _checked(obs, self._policy["widths"])
        home = next(iter(inputs.values())).device
        device = self._device or home
        action: Tensor = self.actor.to(device)({k: x.to(device) for k, x in inputs.items()})
        return action.to(home)

    def make_env(self, num_envs: int, seed: int = 0) -> ManagerBasedRlEnv:
        """The task as its curricula had left it at the checkpoint, and with them stopped.

        Episodes start on terrain levels sampled from those of training. An override, or an edit of
        `cfg.env`, wins over both.
        """
        asked = self.cfg.env.scene.num_envs
        if ("env", "scene", "num_envs") in self._overridden and asked != num_envs:
            raise ConfigError(
                f"env.scene.num_envs={asked} has no effect, since {num_envs} environments are asked"
                " for here. Leave it out."
            )
        cfg = structure(ManagerBasedRlEnvCfg, self.cfg.env, "env")
        cfg.seed, cfg.curriculum = episode_seed(self, seed), {}
        resize(cfg.scene, num_envs)
        env = make_manager_based_rl_env(cfg)
        self._curricula.restore(env, chosen_keys(self))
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


def chosen_keys(run: TrainedRun) -> set[Key]:
    """The keys that the user has set since training: by an override, in the file, or in `cfg`."""
    before, now = run._opened, _values(run.cfg.env)
    return run._overridden | {key for key in before | now if before.get(key) != now.get(key)}


def episode_seed(run: TrainedRun, seed: int) -> int:
    """The override `seed=`, if there is one, takes the place of the default of 0."""
    chosen = run.cfg.env.seed
    if chosen is None or ("env", "seed") not in chosen_keys(run):
        return seed
    if seed not in (0, chosen):
        raise ConfigError(f"The seed is given twice, as {seed} and as {chosen}. Give one.")
    return chosen


def _values(cfg: ManagerBasedRlEnvCfg) -> dict[Key, str]:
    return {key: repr(value) for key, value in leaves(capture(cfg, configs=True), ("env",))}


def _checked(obs: object, widths: Mapping[str, int]) -> dict[str, Tensor]:
    """The groups that the policy reads."""
    if not isinstance(obs, Mapping):
        raise ConfigError(
            "A policy takes the dict of observation groups that its environment gives, not a value"
            f" of type {type(obs).__name__}. For the array of a Gymnasium view, pass"
            f" {{'{next(iter(widths))}': torch.as_tensor(obs)}}."
        )
    for group, width in widths.items():
        value = obs.get(group, None)
        if value is None:
            raise ConfigError(f"The observations lack the group '{group}', which the policy reads.")
        if not isinstance(value, Tensor):
            raise ConfigError(
                f"The group '{group}' must be a tensor, not of type {type(value).__name__}. Convert"
                " an array with torch.as_tensor."
            )
        if value.shape[-1:] != (width,):
            shape = tuple(value.shape)
            raise ConfigError(f"The group '{group}' needs shape (num_envs, {width}), not {shape}.")
        if value.is_floating_point() and value.dtype != torch.float32:
            found = str(value.dtype).removeprefix("torch.")
            raise ConfigError(f"The group '{group}' must hold float32 numbers, not {found}.")
    return {group: obs[group] for group in widths}
