"""The ground: its geometry in the model, and its height at any point."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from unisim.errors import InvalidRequestError
from unisim.scene.declarations import TerrainSpec
from unisim.scene.terrain_boxes import BoxTops, add_boxes

if TYPE_CHECKING:
    import mujoco


def add_terrain(spec: mujoco.MjSpec, terrain: TerrainSpec) -> None:
    """Adds the ground, as a body and a geom named `terrain`."""
    import mujoco

    spec.add_texture(
        name="terrain",
        type=mujoco.mjtTexture.mjTEXTURE_2D,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_CHECKER,
        rgb1=(0.78, 0.8, 0.82),
        rgb2=(0.66, 0.69, 0.73),
        width=256,
        height=256,
    )
    material = spec.add_material(name="terrain", texuniform=True, texrepeat=(2, 2))
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "terrain"
    body = spec.worldbody.add_body(name="terrain")
    geom = body.add_geom(name="terrain", material="terrain")
    geom.friction[0] = terrain.friction
    if terrain.boxes is not None:
        add_boxes(body, terrain.boxes, terrain.friction)
    heights = terrain.heights
    if heights is None:
        geom.type, geom.size = mujoco.mjtGeom.mjGEOM_PLANE, (0, 0, 0.5)
        return
    if heights.ndim != 2 or min(heights.shape) < 2 or not heights.isfinite().all():
        raise InvalidRequestError("Terrain heights must be finite, on a grid of at least 2 by 2.")
    low, rise = float(heights.min()), float(heights.max() - heights.min())
    spec.add_hfield(
        name="terrain",
        size=(terrain.size[0] / 2, terrain.size[1] / 2, max(rise, 1e-6), 0.5),
        nrow=heights.shape[0],
        ncol=heights.shape[1],
        userdata=(heights - low).flatten().tolist(),
    )
    geom.type, geom.hfieldname, geom.pos = mujoco.mjtGeom.mjGEOM_HFIELD, "terrain", (0, 0, low)


class HeightGrid:
    """Heights between the points of a grid, whose cells are split as MuJoCo splits them."""

    def __init__(self, heights: Tensor, size: tuple[float, float]) -> None:
        ny, nx = heights.shape
        # With the last row and column repeated, a point on the far edge has a cell too.
        heights = torch.cat([heights, heights[-1:]])
        flat = torch.cat([heights, heights[:, -1:]], dim=1).flatten()
        self._width = nx + 1
        self._near, self._beside, self._far = flat, flat[1:], flat[self._width + 1 :]
        self._last = heights.new_tensor([[nx - 1], [ny - 1]])
        self._first, self._centre = torch.zeros_like(self._last), self._last / 2
        self._per_metre = self._last / heights.new_tensor(size).unsqueeze(1)

    def at(self, xy: Tensor) -> tuple[Tensor, Tensor]:
        """The heights at points `(2, count)`, and whether each point lies over the grid.

        Beyond the edge, the edge's height holds.
        """
        wanted = torch.addcmul(self._centre, xy, self._per_metre)
        place = wanted.nan_to_num().clamp_min_(self._first).clamp_max_(self._last)
        (column, row), (dx, dy) = place.int(), place.frac()
        cell = torch.add(column, row, alpha=self._width)
        # The triangle's third corner is in the next column, or else in the next row.
        third = torch.add(cell, (dy - dx).ceil_().int(), alpha=self._width - 1)
        near, far = self._near.index_select(0, cell), self._far.index_select(0, cell)
        corner = self._beside.index_select(0, third)
        height = near.lerp_(corner, torch.maximum(dx, dy))
        height.addcmul_(far.sub_(corner), torch.minimum(dx, dy))
        within_x, within_y = place == wanted
        return height, within_x & within_y


class Ground:
    """The height of a terrain, with its boxes, over any point."""

    def __init__(self, terrain: TerrainSpec, device: torch.device) -> None:
        heights, boxes = terrain.heights, terrain.boxes
        heights = None if heights is None else heights.to(device, torch.float32)
        self._grid = None if heights is None else HeightGrid(heights, terrain.size)
        self._boxes = None if boxes is None else BoxTops(boxes, device)

    def at(self, xy: Tensor) -> tuple[Tensor, Tensor]:
        """The heights at points `(2, count)`, and whether each point lies over the terrain."""
        if self._grid is None:
            height = xy.new_zeros(xy.shape[1])
            hit = torch.ones_like(height, dtype=torch.bool)
        else:
            height, hit = self._grid.at(xy)
        if self._boxes is None:
            return height, hit
        tops = self._boxes.at(xy.T)
        return torch.maximum(height, tops), hit | tops.isfinite()


def height_at(heights: Tensor, size: tuple[float, float], xy: Tensor) -> tuple[Tensor, Tensor]:
    """`HeightGrid.at`, once, for points `(..., 2)`."""
    height, hit = HeightGrid(heights.to(xy), size).at(xy.reshape(-1, 2).T)
    return height.reshape(xy.shape[:-1]), hit.reshape(xy.shape[:-1])
