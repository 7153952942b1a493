"""The one way to make an environment."""

from __future__ import annotations

from dataclasses import dataclass

import torch

from unilab.config import structure
from unilab.envs.cfg import ManagerBasedRlEnvCfg
from unilab.envs.manager_based import ManagerBasedRlEnv
from unilab.errors import ConfigError


def make_manager_based_rl_env(cfg: ManagerBasedRlEnvCfg, *, rank: int = 0) -> ManagerBasedRlEnv:
    """Validates `cfg` and builds its environment. Call `reset()` before the first step.

    Args:
        cfg: It is copied, and never changed. `env.cfg` is the live copy.
        rank: Gives this process random numbers of its own, among several that share a seed.
    """
    if not isinstance(cfg, ManagerBasedRlEnvCfg):
        raise ConfigError(
            f"An environment is made from a ManagerBasedRlEnvCfg, not {cfg!r}. For a task's name,"
            " call unilab.load_task first."
        )
    with torch.inference_mode(False), torch.no_grad():
        return ManagerBasedRlEnv(structure(ManagerBasedRlEnvCfg, cfg, "env"), rank)


@dataclass(frozen=True)
class EnvFactory:
    """Makes a task on any backend. It can be pickled, to make the task in another process."""

    cfg: ManagerBasedRlEnvCfg

    def __call__(
        self, backend: str | None = None, device: str | None = None, rank: int = 0
    ) -> ManagerBasedRlEnv:
        """`backend` and `device` replace the config's, if they are given."""
        cfg = structure(ManagerBasedRlEnvCfg, self.cfg, "env")
        cfg.sim.backend, cfg.sim.device = backend or cfg.sim.backend, device or cfg.sim.device
        return make_manager_based_rl_env(cfg, rank=rank)
