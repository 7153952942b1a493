"""Curriculum terms that follow the count of control steps."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from unilab.config import Cfg, Finite
from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.rows import accepts_mask
from unisim import Rows, suggest


@dataclass(kw_only=True)
class RewardStage(Cfg):
    step: int
    """The stage begins once this many control steps have passed."""
    weight: Finite | None = None
    params: dict[str, Any] = field(default_factory=dict)


@accepts_mask
def reward_curriculum(
    env: ManagerBasedRlEnv, env_ids: Rows, reward_name: str, stages: list[RewardStage]
) -> dict[str, float]:
    """Gives a reward the weight and parameters of each stage that has begun."""
    cfg = env.reward_manager.get_term_cfg(reward_name)
    for stage in sorted(stages, key=lambda stage: stage.step):
        for key in stage.params.keys() - cfg.params.keys():
            hint = suggest(key, cfg.params)
            raise ConfigError(f"Reward '{reward_name}' sets no parameter '{key}'. {hint}")
        if env.common_step_counter >= stage.step:
            cfg.weight = cfg.weight if stage.weight is None else stage.weight
            cfg.params.update(stage.params)
    return {"weight": cfg.weight}
