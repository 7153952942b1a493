"""What `SimBackend.cast_rays` does itself."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from unisim.backend.rays import GEOM_GROUPS, Rays, cast_in_batch
from unisim.backend.runtime.reader import BackendReader
from unisim.errors import InvalidRequestError


def checked_rays(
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
    groups = GEOM_GROUPS if groups is None else tuple(groups)
    if not groups or not set(groups) <= set(GEOM_GROUPS):
        raise InvalidRequestError(f"Give one or more geom groups from 0 to 5, not {groups}.")
    excluded = (-1,) * shape[1] if excluded is None else tuple(excluded)
    if len(excluded) != shape[1] or not {*excluded} <= {*range(-1, len(backend.info.bodies))}:
        raise InvalidRequestError("Give one excluded body for each ray, as its id or as -1.")
    return Rays(origins.detach(), directions.detach(), groups, excluded)


def cast_at_default_state(backend: BackendReader, rays: Rays) -> tuple[Any, Any, Any]:
    """By plain MuJoCo, for a backend that has not loaded its engine yet."""
    from mujoco.batch import Batch

    scene = backend.scene
    batch = Batch(scene.model, scene.num_envs, backend.num_threads)
    batch.set_models([scene.models[index] for index in scene.row_model])
    for field in ("qpos", "mocap_pos", "mocap_quat"):
        batch.bind(field)[...] = backend.get_default(field).cpu().numpy()
    return cast_in_batch(batch, rays)
