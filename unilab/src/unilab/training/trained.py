"""A finished run, opened to use its policy."""

from __future__ import annotations

import weakref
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
from unilab.training.algorithms import load_actor
from unilab.training.collection.collector import group_widths, image_shapes
from unilab.training.curricula import StoredCurricula

_MADE: weakref.WeakSet[ManagerBasedRlEnv] = weakref.WeakSet()
"""What `make_env` has made. A recurrent policy asks these where an episode has just begun."""


class TrainedRun:
    """Calling it with observations gives the policy's mean action.

    A recurrent policy remembers each call, so call it once for each control step. Given the
    observations of an environment from `make_env`, it forgets wherever an episode has just begun.
    With any others, call `reset`.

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
            weights = state["learner"]["actor_state_dict"]
            self.actor = load_actor(self.cfg.algo, self._policy, weights)
        except (KeyError, RuntimeError):
            raise RunError(f"'{path}' does not hold the network that the run describes.") from None
        self._remembered: int | None = None
        """The number of environments in a recurrent policy's memory."""
        self._opened = _values(self.cfg.env)
        self._curricula = StoredCurricula(stored.record, state)
        self._curricula.warn_if_corrected(self._overridden)

    @torch.inference_mode(False)  # A memory that was made in that mode could not be reset.
    @torch.no_grad()
    def __call__(self, obs: Mapping[str, Tensor]) -> Tensor:
        flat = {group: (width,) for group, width in self._policy["widths"].items()}
        images = self._policy.get("images", {})
        inputs = _checked(obs, {group: images.get(group, shape) for group, shape in flat.items()})
        first = next(iter(inputs.values()))
        home, device = first.device, self._device or first.device
        if getattr(self.actor, "is_recurrent", False):
            self._follow_episodes(obs, first)
        action: Tensor = self.actor.to(device)({k: x.to(device) for k, x in inputs.items()})
        if limit := getattr(self.cfg.algo, "clip_actions", None):
            action = action.clamp(-limit, limit)
        return action.to(home)

    def reset(self, ended: Tensor | None = None) -> None:
        """Clears a recurrent policy's memory: where a bool `(num_envs,)` is true, or everywhere."""
        if self._remembered is None:
            return
        if ended is None:
            self.actor.reset()
            self._remembered = None
            return
        shape = (self._remembered,)
        if not (isinstance(ended, Tensor) and ended.shape == shape and ended.dtype == torch.bool):
            raise ConfigError(f"reset() takes a bool tensor of shape {shape}, or nothing.")
        self.actor.reset(ended.to(next(self.actor.parameters()).device))

    def _follow_episodes(self, obs: object, group: Tensor) -> None:
        if group.ndim not in (2, 4):
            raise ConfigError(
                "A recurrent policy takes one step of a batch of environments, not a group of shape"
                f" {tuple(group.shape)}. For one environment, use unsqueeze(0)."
            )
        env = next((env for env in _MADE if env.obs_buf is obs), None)
        begun = None if env is None else env.episode_length_buf == 0
        if begun is not None and begun.all():
            self.reset()
        if self._remembered not in (None, len(group)):
            raise ConfigError(
                f"The policy remembers {self._remembered} environments, and was given {len(group)}."
                " Call reset() first, or open the run once for each batch."
            )
        if begun is not None:
            self.reset(begun)
        self._remembered = len(group)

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
        groups, policy = self.cfg.algo.actor_groups, self._policy
        inputs = group_widths(env, groups) | image_shapes(env, groups)
        shapes = (inputs, env.action_manager.total_action_dim)
        images = {g: shape for g, shape in policy.get("images", {}).items() if g in groups}
        trained = (policy["widths"] | images, policy["num_actions"])
        if shapes != trained:
            raise ConfigError(
                f"The policy was trained on observations and actions of widths {trained}, but the"
                f" task now has {shapes}. Leave out the override that changes them."
            )
        _MADE.add(env)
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


def _checked(obs: object, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Tensor]:
    """The groups that the policy reads."""
    if not isinstance(obs, Mapping):
        raise ConfigError(
            "A policy takes the dict of observation groups that its environment gives, not a value"
            f" of type {type(obs).__name__}. For the array of a Gymnasium view, pass"
            f" {{'{next(iter(shapes))}': torch.as_tensor(obs)}}."
        )
    for group, shape in shapes.items():
        value = obs.get(group, None)
        if value is None:
            raise ConfigError(f"The observations lack the group '{group}', which the policy reads.")
        if not isinstance(value, Tensor):
            raise ConfigError(
                f"The group '{group}' must be a tensor, not of type {type(value).__name__}. Convert"
                " an array with torch.as_tensor."
            )
        if value.shape[-len(shape) :] != shape:
            wanted, given = ", ".join(map(str, shape)), tuple(value.shape)
            raise ConfigError(f"The group '{group}' needs shape (num_envs, {wanted}), not {given}.")
        if value.is_floating_point() and value.dtype != torch.float32:
            found = str(value.dtype).removeprefix("torch.")
            raise ConfigError(f"The group '{group}' must hold float32 numbers, not {found}.")
    return {group: obs[group] for group in shapes}
