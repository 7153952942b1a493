"""Tiles of ground that get harder by level, and the grid that they are laid out in."""

from __future__ import annotations

import abc
import math
from dataclasses import dataclass

import torch
from torch import Tensor

from unilab.config import Cfg, Count, NonNegative, Positive, Range
from unilab.errors import ConfigError

_MAX_POINTS = 50_000_000


@dataclass(frozen=True)
class Tile:
    """The points of one tile, each `(ny, nx)` in metres."""

    x: Tensor
    y: Tensor
    inward: Tensor
    """The distance from the tile's flat rim. It stops growing at the central platform."""
    difficulty: float
    """From 0 at the first level to 1 at the last."""
    generator: torch.Generator

    def between(self, bounds: tuple[float, float]) -> float:
        return bounds[0] + self.difficulty * (bounds[1] - bounds[0])

    def fade(self, width: float) -> Tensor:
        """Zero on the rim and the platform, and one from `width` away from both."""
        return (torch.minimum(self.inward, self.inward.max() - self.inward) / width).clamp(max=1)


@dataclass(kw_only=True)
class SubTerrainCfg(Cfg, abc.ABC):
    """A kind of tile. A range runs from the first level to the last."""

    proportion: Positive = 1.0
    """Its weight in the sharing out of rows."""

    @abc.abstractmethod
    def heights(self, tile: Tile) -> Tensor:
        """In metres: zero on the rim, and level on the platform, where robots start."""


@dataclass(kw_only=True)
class FlatTerrainCfg(SubTerrainCfg):
    def heights(self, tile: Tile) -> Tensor:
        return torch.zeros_like(tile.x)


@dataclass(kw_only=True)
class SlopeTerrainCfg(SubTerrainCfg):
    """A pyramid, or if `inverted` a pit."""

    slope_range: Range = (0.0, 0.4)
    """Rise over run."""
    inverted: bool = False

    def heights(self, tile: Tile) -> Tensor:
        return tile.inward * tile.between(self.slope_range) * (-1 if self.inverted else 1)


@dataclass(kw_only=True)
class StairsTerrainCfg(SubTerrainCfg):
    """A stepped pyramid, or if `inverted` a pit. Each riser leans by one cell of the grid."""

    step_height_range: Range = (0.0, 0.1)
    step_width: Positive = 0.3
    inverted: bool = False

    def heights(self, tile: Tile) -> Tensor:
        steps = (tile.inward / self.step_width - 1e-3).ceil()
        return steps * tile.between(self.step_height_range) * (-1 if self.inverted else 1)


@dataclass(kw_only=True)
class NoiseTerrainCfg(SubTerrainCfg):
    """A random height at every point of the grid."""

    height_range: Range = (0.02, 0.1)
    """From the lowest point to the highest."""

    def heights(self, tile: Tile) -> Tensor:
        noise = torch.rand(tile.x.shape, generator=tile.generator) - 0.5
        return noise * tile.between(self.height_range) * tile.fade(0.1)


@dataclass(kw_only=True)
class WaveTerrainCfg(SubTerrainCfg):
    """Crossed waves."""

    height_range: Range = (0.0, 0.4)
    """From trough to crest."""
    wavelength: Positive = 2.0

    def heights(self, tile: Tile) -> Tensor:
        waves = sum((axis * (math.tau / self.wavelength)).sin() for axis in (tile.x, tile.y))
        return waves * (tile.between(self.height_range) / 4) * tile.fade(0.5)


@dataclass(kw_only=True)
class TerrainGeneratorCfg(Cfg):
    """One height field: levels along x, and a column along y for each kind of tile."""

    sub_terrains: dict[str, SubTerrainCfg]
    size: tuple[Positive, Positive] = (8.0, 8.0)
    """Of a tile, along x and y."""
    num_rows: Count = 10
    """The number of levels."""
    resolution: Positive = 0.1
    """Metres between points of the grid."""
    platform_width: NonNegative = 2.0
    """Of the level middle of a tile, where robots start."""
    rim_width: NonNegative = 0.2
    """Of the flat edge of a tile."""
    border_width: NonNegative = 2.0
    """Of flat ground around the whole."""

    def validate(self) -> None:
        if not self.sub_terrains:
            raise ConfigError("A terrain generator needs at least one of sub_terrains.")
        if min(self.size) <= self.platform_width + 2 * self.rim_width:
            raise ConfigError("A tile has no room beside its platform and rim. Raise its size.")
        for key, length in (*(("size", s) for s in self.size), ("border_width", self.border_width)):
            if not math.isclose(length, self._cells(length) * self.resolution):
                raise ConfigError(f"Make {key} a multiple of the resolution, {self.resolution}.")
        if math.prod(map(self._cells, self.extent)) > _MAX_POINTS:
            raise ConfigError(f"The terrain has over {_MAX_POINTS:,} points. Raise its resolution.")

    @property
    def extent(self) -> tuple[float, float]:
        """Of the whole field, which is centred on the origin."""
        x, y = self.size[0] * self.num_rows, self.size[1] * len(self.sub_terrains)
        return x + 2 * self.border_width, y + 2 * self.border_width

    def generate(self, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """The heights `(ny, nx)`, and the tiles' centres `(levels, kinds, 3)`."""
        (nx, ny), border = map(self._cells, self.size), self._cells(self.border_width)
        half_x, half_y = self.size[0] / 2, self.size[1] / 2
        y, x = torch.meshgrid(
            torch.linspace(-half_y, half_y, ny + 1),
            torch.linspace(-half_x, half_x, nx + 1),
            indexing="ij",
        )
        deepest = min(half_x, half_y) - self.platform_width / 2 - self.rim_width
        inward = (torch.minimum(half_x - x.abs(), half_y - y.abs()) - self.rim_width).clamp(
            0, deepest
        )
        heights = torch.zeros([self._cells(length) + 1 for length in reversed(self.extent)])
        centres = torch.zeros(self.num_rows, len(self.sub_terrains), 3)
        for level in range(self.num_rows):
            tile = Tile(x, y, inward, level / max(1, self.num_rows - 1), generator)
            for kind, shape in enumerate(self.sub_terrains.values()):
                i, j, patch = border + level * nx, border + kind * ny, shape.heights(tile)
                heights[j : j + ny + 1, i : i + nx + 1] = patch
                centres[level, kind, 0] = (i + nx / 2) * self.resolution - self.extent[0] / 2
                centres[level, kind, 1] = (j + ny / 2) * self.resolution - self.extent[1] / 2
                centres[level, kind, 2] = patch[ny // 2, nx // 2]
        return heights, centres

    def _cells(self, length: float) -> int:
        return round(length / self.resolution)
