"""The ground: its geometry in the model, and its height at any point."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from unisim.errors import InvalidRequestError
from unisim.scene.declarations import TerrainSpec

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
    geom = spec.worldbody.add_body(name="terrain").add_geom(name="terrain", material="terrain")
    geom.friction[0] = terrain.friction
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


def height_at(heights: Tensor, size: tuple[float, float], xy: Tensor) -> tuple[Tensor, Tensor]:
    """The height of a grid at points `(..., 2)`, and whether each point lies over the grid.

    Cells are split into triangles as MuJoCo splits them. Beyond the edge, the edge's height holds.
    """
    ny, nx = heights.shape
    u = (xy[..., 0] / size[0] + 0.5) * (nx - 1)
    v = (xy[..., 1] / size[1] + 0.5) * (ny - 1)
    x, y = u.nan_to_num().clamp(0, nx - 1), v.nan_to_num().clamp(0, ny - 1)
    column, row = x.floor().clamp(max=nx - 2), y.floor().clamp(max=ny - 2)
    dx, dy = x - column, y - row
    first = row.long() * nx + column.long()
    near, far = heights.take(first), heights.take(first + nx + 1)
    corner = heights.take(first + torch.where(dx > dy, 1, nx))
    height = near + torch.maximum(dx, dy) * (corner - near) + torch.minimum(dx, dy) * (far - corner)
    return height, (x == u) & (y == v)
