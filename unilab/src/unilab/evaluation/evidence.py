"""Says how much a set of episodes shows: on what ground they ran, and whether they are enough."""

from __future__ import annotations

import math
from typing import Any

from unilab.envs import ManagerBasedRlEnv

ENOUGH_EPISODES = 30
"""A policy that falls in one episode of ten shows no fall in this many, under 1 time in 20."""
Z_95 = 1.96


def rate_interval(hits: int, total: int) -> list[float]:
    """Wilson's 95 % interval of a rate, which holds even for no hits."""
    half = Z_95 * math.sqrt(hits * (total - hits) / total + Z_95**2 / 4)
    ends = ((hits + Z_95**2 / 2 + side * half) / (total + Z_95**2) for side in (-1, 1))
    return [min(1.0, max(0.0, end)) for end in ends]


def too_few(episodes: int) -> str | None:
    """A sentence that says so, if they are."""
    if episodes >= ENOUGH_EPISODES:
        return None
    subject = "One episode is" if episodes == 1 else f"{episodes} episodes are"
    return f"{subject} too few to judge a policy by. Use --episodes {ENOUGH_EPISODES} or more."


def terrain_levels(env: ManagerBasedRlEnv, count: int | None = None) -> dict[str, Any] | None:
    """The levels that the first `count` environments are on, or `None` on a plane."""
    terrain = env.scene.terrain
    if terrain is None or terrain.terrain_origins is None:
        return None
    levels = terrain.terrain_levels[:count]
    return {
        "lowest": int(levels.min()),
        "mean": levels.float().mean().item(),
        "highest": int(levels.max()),
        "hardest": len(terrain.terrain_origins) - 1,
    }


def levels_text(levels: dict[str, Any]) -> str:
    return "{lowest} to {highest}, mean {mean:.1f} (the hardest is {hardest})".format(**levels)
