"""Rays as an adapter gets them, and what they hit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from torch import Tensor

from unisim.errors import InvalidRequestError

if TYPE_CHECKING:
    from unisim.backend.runtime.reader import BackendReader

_GEOM_GROUPS = tuple(range(6))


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

    @classmethod
    def checked(
        cls,
        backend: BackendReader,
        origins: Tensor,
        directions: Tensor,
        groups: Sequence[int] | None,
        excluded: Sequence[int] | None,
    ) -> Rays:
        shape = tuple(origins.shape)
        if len(shape) != 3 or shape[::2] != (backend.num_envs, 3) or directions.shape != shape:
            raise InvalidRequestError(
                f"Origins and directions must both have the shape ({backend.num_envs}, rays, 3),"
                f" not {shape} and {tuple(directions.shape)}."
            )
        groups = _GEOM_GROUPS if groups is None else tuple(groups)
        if not groups or not set(groups) <= set(_GEOM_GROUPS):
            raise InvalidRequestError(f"Give one or more geom groups from 0 to 5, not {groups}.")
        excluded = (-1,) * shape[1] if excluded is None else tuple(excluded)
        if len(excluded) != shape[1] or not {*excluded} <= {*range(-1, len(backend.info.bodies))}:
            raise InvalidRequestError("Give one excluded body for each ray, as its id or as -1.")
        return cls(origins.detach(), directions.detach(), groups, excluded)


def cast_in_batch(batch: Any, rays: Rays) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`_cast_rays`, by a `mujoco.batch.Batch` that holds the state."""
    # MuJoCo stops at a ray of no length, which the pose of a diverging environment can give.
    origins, directions = (np.nan_to_num(x.cpu().numpy()) for x in (rays.origins, rays.directions))
    directions[~directions.any(-1), 2] = 1
    groups = np.isin(_GEOM_GROUPS, rays.groups)
    distance, geom, normal = batch.ray(
        origins, directions, groups, bodyexclude=rays.excluded, normal=True
    )
    return distance, geom, normal


def cast_at_default_state(backend: BackendReader, rays: Rays) -> tuple[Any, Any, Any]:
    """By plain MuJoCo, for a backend that has not loaded its engine yet."""
    from mujoco.batch import Batch

    scene = backend.scene
    batch = Batch(scene.model, scene.num_envs, backend.num_threads)
    batch.set_models([scene.models[index] for index in scene.row_model])
    for field in ("qpos", "mocap_pos", "mocap_quat"):
        batch.bind(field)[...] = backend.get_default(field).cpu().numpy()
    return cast_in_batch(batch, rays)
