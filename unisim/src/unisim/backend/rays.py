"""Rays as an adapter gets them, and what they hit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

GEOM_GROUPS = tuple(range(6))


@dataclass(frozen=True)
class RayHits:
    distance: Tensor
    """`(num_envs, rays)`, in metres, or -1 for a miss."""
    geom: Tensor
    """`(num_envs, rays)`: the place in `SceneInfo.geoms` of what was hit, or -1."""
    normal: Tensor
    """`(num_envs, rays, 3)`: the surface's outward normal in the world frame, or zeros."""


@dataclass(frozen=True)
class Rays:
    """The arguments of `SimBackend.cast_rays`, checked and with their defaults filled in."""

    origins: Tensor
    directions: Tensor
    groups: tuple[int, ...]
    excluded: tuple[int, ...]


def cast_in_batch(batch: Any, rays: Rays) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`_cast_rays`, by a `mujoco.batch.Batch` that holds the state."""
    # MuJoCo stops at a ray of no length, which the pose of a diverging environment can give.
    origins, directions = (np.nan_to_num(x.cpu().numpy()) for x in (rays.origins, rays.directions))
    directions[~directions.any(-1), 2] = 1
    groups = np.isin(GEOM_GROUPS, rays.groups)
    distance, geom, normal = batch.ray(
        origins, directions, groups, bodyexclude=rays.excluded, normal=True
    )
    return distance, geom, normal
