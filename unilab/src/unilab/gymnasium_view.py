"""Any task as a Gymnasium `VectorEnv`, for other learners."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from unilab.config import structure
from unilab.envs import ManagerBasedRlEnvCfg, make_manager_based_rl_env
from unilab.errors import ConfigError


class GymnasiumVectorEnv(VectorEnv):
    """A task as a Gymnasium `VectorEnv`, in NumPy. An environment that ends resets in that step.

    Args:
        cfg: The task, such as `load_task("cartpole")`. It is copied.
        group: The observation group to show. `None` shows a dict of them all.
        action_limit: The bound of the action space, for learners that need a finite one.

    Attributes:
        task: The `ManagerBasedRlEnv` behind the view.
    """

    def __init__(
        self,
        cfg: ManagerBasedRlEnvCfg,
        *,
        group: str | None = "actor",
        action_limit: float = math.inf,
    ) -> None:
        if not action_limit > 0:
            raise ConfigError(f"action_limit must be positive, not {action_limit}.")
        if isinstance(cfg, ManagerBasedRlEnvCfg):  # The factory explains anything else.
            cfg = structure(ManagerBasedRlEnvCfg, cfg, "env")
            # Gymnasium wants the last observation of every episode, not only of time-outs.
            cfg.auto_reset, cfg.final_observation_groups = False, ()
        self.task, self._group = make_manager_based_rl_env(cfg), group
        try:
            self.task.observation_manager.check_groups([] if group is None else [group])
        except ConfigError:
            self.task.close()
            raise
        self.metadata = {
            "autoreset_mode": AutoresetMode.SAME_STEP,
            "render_modes": ["rgb_array"],
            "render_fps": round(1 / self.task.step_dt),
        }
        self.render_mode = "rgb_array"
        self.num_envs, width = self.task.num_envs, self.task.action_manager.total_action_dim
        groups = {name: self._space(name) for name in self.task.observation_manager.groups}
        self.single_observation_space = spaces.Dict(groups) if group is None else groups[group]
        self.single_action_space = spaces.Box(-action_limit, action_limit, (width,), np.float32)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Resets every environment, or those of the bool array `options["reset_mask"]`."""
        if not (seed is None or isinstance(seed, int)):
            raise ConfigError(f"One whole number seeds all environments, not {seed!r}.")
        super().reset(seed=seed)
        for key in (options or {}).keys() - {"reset_mask"}:
            raise ConfigError(f"reset() has no option '{key}'. The only one is 'reset_mask'.")
        mask = (options or {}).get("reset_mask")
        rows = None if mask is None else torch.tensor(mask, device=self.task.device)
        return self._observed(self.task.reset(seed=seed, env_ids=rows)[0]), {}

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Takes one step.

        `info["final_obs"]` has the last observation of each episode that ended.
        """
        task = self.task
        state = task.step(torch.tensor(np.asarray(actions, np.float32)))
        obs = self._observed(state.obs)
        reward, failed, late, diverged = map(_to_numpy, (*state[1:4], state.extras["diverged"]))
        ended = failed | late
        info: dict[str, Any] = {}
        if ended.any():
            task.sim.backend.check_health()
            final = np.full(self.num_envs, None, object)
            for row in np.flatnonzero(ended).tolist():
                final[row] = _row(obs, row)
            info = {"final_obs": final, "_final_obs": ended.copy(), "_final_info": ended.copy()}
            info["final_info"] = {"diverged": diverged, "_diverged": ended.copy()}
            task.recorder_manager.record_pre_reset(task.reset_buf)
            obs = self._observed(task.reset(env_ids=task.reset_buf)[0])
        terminated = ended if task.cfg.is_finite_horizon else failed
        return obs, reward, terminated, ended & ~terminated, info

    def render(self) -> tuple[Any, ...]:
        """An image of every environment. `task.render(index)` draws one alone."""
        return tuple(self.task.render(index) for index in range(self.num_envs))

    def close_extras(self, **kwargs: Any) -> None:
        self.task.close()

    def _space(self, group: str) -> spaces.Space[Any]:
        manager = self.task.observation_manager
        shapes = manager.group_obs_dim[group]
        if manager.groups[group].concatenate_terms:
            return _unbounded(shapes)
        names = manager.active_terms[group]
        return spaces.Dict(dict(zip(names, map(_unbounded, shapes), strict=True)))

    def _observed(self, obs: dict[str, Any]) -> Any:
        return _to_numpy(obs if self._group is None else obs[self._group])


def _unbounded(shape: tuple[int, ...]) -> spaces.Box:
    return spaces.Box(-np.inf, np.inf, shape, np.float32)


def _to_numpy(values: Any) -> Any:
    if isinstance(values, dict):
        return {key: _to_numpy(item) for key, item in values.items()}
    # A copy, since the task keeps its observations, and learners edit theirs.
    return values.to("cpu", copy=True).numpy()


def _row(values: Any, row: int) -> Any:
    if isinstance(values, dict):
        return {key: _row(item, row) for key, item in values.items()}
    return values[row]
