"""Curriculum terms that follow the count of control steps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from unilab.config import Cfg, Finite
from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.rows import accepts_mask
from unisim import Rows, suggest


@dataclass(kw_only=True)
class TerminationStage(Cfg):
    """One stage of `termination_curriculum`."""

    step: int
    """The stage begins once this many control steps have passed."""
    params: dict[str, Any] = field(default_factory=dict)
    """New values for some of the term's parameters."""


@dataclass(kw_only=True)
class RewardStage(TerminationStage):
    """One stage of `reward_curriculum`."""

    weight: Finite | None = None
    """The reward's new weight. `None` leaves it as it is."""


def _apply(
    env: ManagerBasedRlEnv, cfg: Any, label: str, stages: Sequence[TerminationStage]
) -> None:
    for stage in sorted(stages, key=lambda stage: stage.step):
        for key in stage.params.keys() - cfg.params.keys():
            raise ConfigError(f"{label} sets no parameter '{key}'. {suggest(key, cfg.params)}")
        if env.common_step_counter >= stage.step:
            cfg.params.update(stage.params)
            if isinstance(stage, RewardStage) and stage.weight is not None:
                cfg.weight = stage.weight


@accepts_mask
def reward_curriculum(
    env: ManagerBasedRlEnv, env_ids: Rows, reward_name: str, stages: list[RewardStage]
) -> dict[str, float]:
    """Gives a reward the weight and parameters of each stage that has begun."""
    cfg = env.reward_manager.get_term_cfg(reward_name)
    _apply(env, cfg, f"Reward '{reward_name}'", stages)
    return {"weight": cfg.weight}


@accepts_mask
def termination_curriculum(
    env: ManagerBasedRlEnv, env_ids: Rows, termination_name: str, stages: list[TerminationStage]
) -> None:
    """Gives a termination the parameters of each stage that has begun."""
    cfg = env.termination_manager.get_term_cfg(termination_name)
    _apply(env, cfg, f"Termination '{termination_name}'", stages)
