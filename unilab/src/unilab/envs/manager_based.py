"""`ManagerBasedRlEnv`: the order of a step and of a reset."""

from __future__ import annotations

import math
import secrets
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor

from unilab import managers as m
from unilab.config.base import edits
from unilab.config.state import capture, load_state, restore, save_state
from unilab.envs.cfg import ManagerBasedRlEnvCfg
from unilab.envs.divergence import DivergenceMonitor
from unilab.envs.migration import STATE_VERSION, migrate
from unilab.envs.rendering import Renderer
from unilab.envs.rng import ManagerRng, derive_seed
from unilab.envs.torch_env import TorchEnv, TorchEnvState
from unilab.errors import ConfigError
from unilab.fusion import Fusion, StepGraph
from unilab.managers.base import ManagerBase
from unilab.scene import EntityScene, Simulation
from unilab.scene.authoring import declare_scene
from unisim import Rows, resolve_rows
from unisim.math import constant

M = TypeVar("M", bound=ManagerBase[Any])

_TERM_SECTIONS = (
    "observations",
    "actions",
    "events",
    "rewards",
    "terminations",
    "commands",
    "metrics",
)


class ManagerBasedRlEnv(TorchEnv):
    """A batch of environments that run one task. Make it with `make_manager_based_rl_env`.

    Its managers are `action_manager`, `command_manager`, `curriculum_manager`, `event_manager`,
    `metrics_manager`, `observation_manager`, `recorder_manager`, `reward_manager` and
    `termination_manager`.
    """

    cfg: ManagerBasedRlEnvCfg
    """The live config, which is a checked copy of the one given. Curricula edit it."""
    scene: EntityScene
    """The entities, sensors and terrain."""
    sim: Simulation
    """The physics backend, and the transaction that stages writes to it."""
    rng: ManagerRng
    """The source of random numbers for terms."""
    physics_dt: float
    """The duration of a physics step, in seconds."""
    step_dt: float
    """The duration of a control step, in seconds."""

    _stored_state: ClassVar = {
        "step_count": "_step_count",
        "episode_length": "_episode_length",
        "reward": "reward_buf",
        "ended": "reset_buf",
        "awaiting_reset": "_awaiting_reset",
        "may_await_reset": "_may_await_reset",
        "sim": "sim",
        "scene": "scene",
        "rng": "rng",
        "divergence": "divergence",
        "fusion": "fusion",
        "events": "event_manager",
        "commands": "command_manager",
        "actions": "action_manager",
        "observations": "observation_manager",
        "terminations": "termination_manager",
        "rewards": "reward_manager",
        "curriculum": "curriculum_manager",
        "metrics": "metrics_manager",
        "recorders": "recorder_manager",
    }

    def __init__(self, cfg: ManagerBasedRlEnvCfg, rank: int = 0) -> None:
        self.cfg = cfg
        seed = secrets.randbelow(2**31) if cfg.seed is None else cfg.seed
        if cfg.seed is not None:
            torch.manual_seed(derive_seed(seed, rank))
        terrain_rng = torch.Generator().manual_seed(derive_seed(seed, "terrain"))
        ground, tiles = (
            cfg.scene.terrain.declare(terrain_rng) if cfg.scene.terrain else (None, None)
        )
        declared = declare_scene(cfg.scene, cfg.sim.options(), ground)
        self.sim = Simulation(cfg.sim, declared, cfg.scene.num_envs)
        self.num_envs, self.device = cfg.scene.num_envs, self.sim.backend.device
        self.rng = ManagerRng(seed, self.num_envs, self.device, rank)
        self.scene = EntityScene(cfg.scene, self.sim, self.rng, tiles)
        self.divergence, self.fusion = DivergenceMonitor(self.sim), Fusion(self)

        self.physics_dt, self.step_dt = cfg.sim.timestep, cfg.sim.timestep * cfg.decimation
        self._step_count = 0
        self._episode_length = torch.zeros(self.num_envs, dtype=torch.long, device=self.device)
        self.obs_buf: dict[str, Any] = {}
        """The latest observations, by group."""
        self.reward_buf = torch.zeros(self.num_envs, device=self.device)
        """The reward of the last step, `(num_envs,)`."""
        self.reset_buf = torch.zeros(self.num_envs, dtype=torch.bool, device=self.device)
        """Which environments ended in the last step, as a bool `(num_envs,)`."""
        self.extras: dict[str, Any] = {"log": {}}
        """The `extras` of the last step or reset. Terms may add scalars to `extras["log"]`."""
        self._awaiting_reset = torch.ones_like(self.reset_buf)
        self._may_await_reset = True
        # The mask of the last reset. In a tuple, so that no kernel takes it for a place of state.
        self._resetting = (self._awaiting_reset,)

        self._renderer: Renderer | None = None
        self._managers: list[ManagerBase[Any]] = []
        add = self._add_manager
        self.event_manager = add(cfg.events, m.EventManager, m.NullEventManager)
        self.command_manager = add(cfg.commands, m.CommandManager, m.NullCommandManager)
        self.action_manager = add(cfg.actions, m.ActionManager, m.NullActionManager)
        self.observation_manager = add(
            cfg.observations, m.ObservationManager, m.NullObservationManager
        )
        self.termination_manager = add(
            cfg.terminations, m.TerminationManager, m.NullTerminationManager
        )
        self.reward_manager = add(cfg.rewards, m.RewardManager, m.NullRewardManager)
        self.curriculum_manager = add(cfg.curriculum, m.CurriculumManager, m.NullCurriculumManager)
        self.metrics_manager = add(cfg.metrics, m.MetricsManager, m.NullMetricsManager)
        self.recorder_manager = add(cfg.recorders, m.RecorderManager, m.NullRecorderManager)
        self.observation_manager.check_groups(cfg.final_observation_groups)

        users = (self.action_manager, self.scene, self.metrics_manager)
        self._engine_calls = cfg.decimation if any(u.needs_substeps for u in users) else 1
        self.scene.bind_substeps(cfg.decimation // self._engine_calls)
        self.fusion.start()
        self.sim.materialize()
        self.event_manager.apply("startup")
        self.sim.forward()
        if cfg.fusion.mode == "graph":
            self.fusion.graph = StepGraph(self, self._advance_for_graph, self._show_results)

    @property
    def common_step_counter(self) -> int:
        """The number of control steps since the environment was built."""
        self.fusion.note_read_of_step_count()
        return self._step_count

    @common_step_counter.setter
    def common_step_counter(self, count: int) -> None:
        self._step_count = count

    @property
    def max_episode_length_s(self) -> float:
        """The time limit of an episode, in seconds."""
        return self.cfg.episode_length_s

    @property
    def max_episode_length(self) -> int:
        """The time limit of an episode in control steps, rounded up."""
        return math.ceil(round(self.cfg.episode_length_s / self.step_dt, 6))

    @property
    def episode_length_buf(self) -> Tensor:
        """The number of control steps so far in each episode. Assigning to it copies the values."""
        return self._episode_length

    @episode_length_buf.setter
    def episode_length_buf(self, lengths: Tensor) -> None:
        self._episode_length.copy_(lengths)

    @property
    def reset_terminated(self) -> Tensor:
        """Which environments failed in the last step, as a bool `(num_envs,)`."""
        return self.termination_manager.terminated

    @property
    def reset_time_outs(self) -> Tensor:
        """Which environments timed out in the last step, as a bool `(num_envs,)`."""
        return self.termination_manager.time_outs

    def mask(self, env_ids: Rows) -> Tensor:
        """Converts `env_ids` in any form to a bool mask over all environments."""
        if env_ids is self._resetting[0]:
            return self._resetting[0]
        return resolve_rows(env_ids, self.num_envs, self.device)[0]

    def step(self, action: Tensor) -> TorchEnvState:
        """Advances every environment by one control step, and resets those that end."""
        # Tensors made in a caller's inference mode could not be edited by a later call outside it.
        if torch.is_inference_mode_enabled():
            with torch.inference_mode(False), torch.no_grad():
                return self._step(action)
        if torch.is_grad_enabled():
            with torch.set_grad_enabled(False):
                return self._step(action)
        return self._step(action)

    def _step(self, action: Tensor) -> TorchEnvState:
        self._begin_step(action)
        if self.fusion.graph is None:
            self._advance(action)
        else:
            self.fusion.graph.step(action)
        return TorchEnvState(
            self.obs_buf, self.reward_buf, self.reset_terminated, self.reset_time_outs, self.extras
        )

    def _advance(self, action: Tensor) -> None:
        self.divergence.begin_step(self.action_manager.action)
        if "actions" in self.fusion.compiles:  # A kernel takes one type and layout.
            action = action.detach().to(self.action_manager.action).contiguous()
        self.fusion.run("actions", self._take_action, action)
        self._simulate()
        self._episode_length.add_(constant(1, self.device, torch.long))
        self.fusion.host_work(self._count_step)

        ended = self.termination_manager.compute()
        self.reward_buf = self.reward_manager.compute(self.step_dt)
        self.metrics_manager.compute()
        self._keep_final_observations()
        self.reset_buf = ended = self._end_diverged_rows(ended)

        self.event_manager.apply("step")
        self.fusion.run("intervals", self._run_intervals)
        resetting = self.cfg.auto_reset and self.sim.may_have(ended)
        if resetting:
            self.recorder_manager.record_pre_reset(ended)
            self._reset_rows(ended, fused=True)
        elif not self.cfg.auto_reset:
            self._awaiting_reset, self._may_await_reset = ended.clone(), True
        self.sim.forward()

        self.fusion.run("commands", self._run_commands, ended)
        self.sim.forward()
        self.obs_buf = self.observation_manager.compute(update_history=True)
        if resetting:
            self.recorder_manager.record_post_reset(ended)
        self.recorder_manager.record_post_step()

    @torch.inference_mode(False)
    @torch.no_grad()
    def reset(
        self, *, seed: int | None = None, env_ids: Rows = None, options: None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Starts an episode in `env_ids`, or in all environments. Returns observations and extras.

        The other environments keep their state and their observations.
        """
        if options:
            raise ConfigError(f"reset() has no options, but got {options!r}.")
        mask = self.mask(env_ids)
        if seed is not None:
            torch.manual_seed(derive_seed(seed, self.rng.rank))
        self.rng.begin_reset(mask, seed)
        self.extras = {"log": {}}
        self.divergence.pending &= ~mask
        self._reset_rows(mask)
        self.sim.forward()
        self.command_manager.refresh(mask)
        self.sim.forward()
        self.obs_buf = self.observation_manager.refresh(mask)
        self.recorder_manager.record_post_reset(mask)
        self._awaiting_reset &= ~mask
        self._may_await_reset = bool(self._awaiting_reset.any())
        return self.obs_buf, self.extras

    def render(
        self, env_idx: int = 0, *, draw: Iterable[str] | None = None, caption: str = ""
    ) -> Any:
        """An image of one environment, as a uint8 NumPy array `(height, width, 3)`.

        It needs no screen. `cfg.viewer` sets the camera and the size.

        Args:
            env_idx: The environment to show.
            draw: What to draw over it, as for `unilab play --draw`. `None` leaves it to the terms.
            caption: A text for the foot of the image.
        """
        self._renderer = self._renderer or Renderer(self)
        return self._renderer.render(env_idx, draw, caption)

    def close(self) -> None:
        """Closes the recorders and the physics backend."""
        if self._renderer is not None:
            self._renderer.close()
        self.recorder_manager.close()
        self.sim.backend.close()
        self.fusion.graph = None

    def __str__(self) -> str:
        return "\n".join(str(manager) for manager in self._managers if manager.active_terms)

    # Checkpoints.

    def config_state(self) -> dict[str, Any]:
        """The numbers in the terms' configs, as curricula have left them."""
        sections = ("episode_length_s", *_TERM_SECTIONS)
        return dict(capture({name: getattr(self.cfg, name) for name in sections}, configs=True))

    def load_config_state(self, state: Mapping[str, Any]) -> None:
        restore(self.cfg, dict(state), self.device)
        edits.count += 1

    def state_dict(self) -> dict[str, Any]:
        """Returns all that the future depends on, except for Torch's global generator."""
        return {"format_version": STATE_VERSION, "config": self.config_state(), **save_state(self)}

    @torch.inference_mode(False)
    @torch.no_grad()
    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Continues from the `state_dict` of an environment with the same config, of any release.

        Raises:
            RunError: If a key is missing or unknown, or a tensor has the wrong shape.
        """
        state = migrate(state, self)
        self.load_config_state(state.pop("config"))
        # New tensors, since the caller may still hold those that the last step returned.
        self.reward_buf, self.reset_buf = self.reward_buf.clone(), self.reset_buf.clone()
        load_state(self, state, self.device)
        self.obs_buf = self.observation_manager.latest

    # The parts of a step.

    def _add_manager(self, cfg: Mapping[str, Any], cls: type[M], null: type[M]) -> M:
        manager = (cls if any(term is not None for term in cfg.values()) else null)(cfg, self)
        self._managers.append(manager)
        return manager

    def _begin_step(self, action: Tensor) -> None:
        self.action_manager.check(action)
        if self._may_await_reset and self._awaiting_reset.any():
            rows = self._awaiting_reset.nonzero().flatten()[:8].tolist()
            raise ConfigError(
                f"Environments {rows} have no episode. Call reset() on them before step()."
            )
        self.extras = {"log": {}}
        self.rng.begin_step()

    def _count_step(self) -> None:
        self._step_count += 1

    def _advance_for_graph(self, action: Tensor) -> tuple[Any, ...]:
        """Returns all that a step hands to its caller, but for what curricula log on the host."""
        self._advance(action)
        for label in self.curriculum_manager.numbers_to_log():
            del self.extras["log"][label]
        ends = self.reset_buf, self.reset_terminated, self.reset_time_outs
        return self.obs_buf, self.reward_buf, self.extras, ends

    def _show_results(self, results: tuple[Any, ...]) -> None:
        self.obs_buf, self.reward_buf, self.extras, ends = results
        self.observation_manager.latest, terminations = self.obs_buf, self.termination_manager
        self.reset_buf, terminations.terminated, terminations.time_outs = ends
        self.extras["log"] |= self.curriculum_manager.numbers_to_log()

    def _take_action(self, action: Tensor) -> dict[str, Tensor]:
        self.action_manager.process_action(action)
        self._set_controls()
        return {}

    def _set_controls(self) -> None:
        self.action_manager.apply_action()
        self.scene.write_data_to_sim()

    def _simulate(self) -> None:
        substeps = self.cfg.decimation // self._engine_calls
        for call in range(self._engine_calls):
            if call:
                self._set_controls()
            self.sim.step(self.scene.delayed_ctrl(substeps), substeps)
            self.scene.update(self.physics_dt)
            if self.metrics_manager.needs_substeps:
                self.metrics_manager.compute_substep()
        self.divergence.check_physics()

    def _keep_final_observations(self) -> None:
        groups, rows = self.cfg.final_observation_groups, self.reset_time_outs
        if groups and self.sim.may_have(rows):
            self.extras["final_obs"] = self.observation_manager.peek(groups, rows)

    def _end_diverged_rows(self, ended: Tensor) -> Tensor:
        """Returns `ended` with them added."""
        suspected = self.divergence.suspected
        self.extras["diverged"] = rows = self.divergence.take()
        if not suspected:
            return ended
        self.termination_manager.fail(rows)
        self.reward_buf.masked_fill_(rows, 0)
        return self.termination_manager.dones

    def _run_intervals(self) -> dict[str, Tensor]:
        self.event_manager.apply("interval")
        return {}

    def _run_commands(self, ended: Tensor) -> dict[str, Tensor]:
        dt: float | Tensor = self.step_dt
        if self.cfg.auto_reset:
            dt = torch.where(ended, constant(0.0, self.device), constant(dt, self.device))
        self.command_manager.compute(dt)
        return {}

    def _reset_rows(self, mask: Tensor, fused: bool = False) -> None:
        self._resetting = (mask,)
        self.curriculum_manager.compute(mask)
        self.sim.transaction.begin_episode(mask)
        log = self.fusion.run("reset", self._restart, mask) if fused else self._restart(mask)
        self.extras["log"] |= log | self.curriculum_manager.reset(mask)

    def _restart(self, mask: Tensor) -> dict[str, Any]:
        self.scene.reset(mask)
        self.event_manager.apply("reset", mask)
        log = {}
        for manager in (
            self.observation_manager,
            self.action_manager,
            self.reward_manager,
            self.metrics_manager,
            self.command_manager,
            self.event_manager,
            self.termination_manager,
        ):
            log.update(manager.reset(mask))
        self._episode_length.masked_fill_(mask, 0)
        return log
