"""Casts rays in MuJoCo Warp, through the hierarchy of bounding boxes that its renderer uses."""

from __future__ import annotations

import functools
from typing import Any

import mujoco_warp as mjw
import torch
import warp as wp
from torch import Tensor

from unisim import Rays
from unisim.backend.families.warp.graphs import Graphs, explaining_memory

_GROUPS = range(6)
_Kind = tuple[tuple[int, ...], tuple[int, ...]]
"""The groups and the excluded bodies of a set of rays."""


class RayCaster:
    """It allocates nothing until the first cast."""

    def __init__(self, host_model: Any, model: Any, data: Any, graphs: Graphs) -> None:
        self._host_model, self._model, self._data, self._graphs = host_model, model, data, graphs
        self._arrays: dict[_Kind, list[Any]] = {}
        self._views: dict[_Kind, list[Tensor]] = {}

    def cast(self, rays: Rays) -> tuple[Tensor, Tensor, Tensor]:
        kind = (rays.groups, rays.excluded)
        if kind not in self._arrays:
            self._allocate(kind)
        origins, directions, _, distance, geom, normal = self._views[kind]
        origins.copy_(rays.origins)
        directions.copy_(rays.directions)
        self._graphs.run(self._cast, kind)
        return distance, geom, normal

    @functools.cached_property
    def _context(self) -> Any:
        return mjw.create_render_context(
            self._host_model,
            self._data.nworld,
            enabled_geom_groups=list(_GROUPS),
            cam_active=[],
            use_textures=False,
        )

    @torch.inference_mode(False)
    def _allocate(self, kind: _Kind) -> None:
        shape = (self._data.nworld, len(kind[1]))
        with wp.ScopedDevice(self._graphs.device), explaining_memory():
            self._context  # noqa: B018  (It must be built before a graph is recorded.)
            lines = [wp.zeros(shape, dtype=wp.vec3) for _ in range(2)]
            hits = [wp.zeros(shape, dtype=dtype) for dtype in (float, int, wp.vec3)]
            self._arrays[kind] = [*lines, wp.array(kind[1], dtype=int), *hits]
            wp.synchronize_device()
        self._views[kind] = list(map(wp.to_torch, self._arrays[kind]))

    def _cast(self, kind: _Kind) -> None:
        model, data, (origins, directions, *others) = self._model, self._data, self._arrays[kind]
        seen = wp.types.vector(6, float)(*(group in kind[0] for group in _GROUPS))
        mjw.refit_bvh(model, data, self._context)
        mjw.rays(model, data, origins, directions, seen, True, *others, self._context)
