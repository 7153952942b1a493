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
    """The base of the kinds of tile. A range runs from the easiest level to the hardest."""

    proportion: Positive = 1.0
    """The share of environments that get this kind of tile, relative to the other kinds."""

    @abc.abstractmethod
    def heights(self, tile: Tile) -> Tensor:
        """Returns heights in metres, which are zero on the rim and constant on the platform."""


@dataclass(kw_only=True)
class FlatTerrainCfg(SubTerrainCfg):
    """A flat tile."""

    def heights(self, tile: Tile) -> Tensor:
        return torch.zeros_like(tile.x)


@dataclass(kw_only=True)
class SlopeTerrainCfg(SubTerrainCfg):
    """A pyramid with smooth sides."""

    slope_range: Range = (0.0, 0.4)
    """The range of the slope, as rise over run."""
    inverted: bool = False
    """Make a pit instead of a pyramid."""

    def heights(self, tile: Tile) -> Tensor:
        return tile.inward * tile.between(self.slope_range) * (-1 if self.inverted else 1)


@dataclass(kw_only=True)
class StairsTerrainCfg(SubTerrainCfg):
    """A pyramid of stairs. Each riser leans by one cell of the grid."""

    step_height_range: Range = (0.0, 0.1)
    """The range of the height of a step, in metres."""
    step_width: Positive = 0.3
    """The depth of the tread of a step, in metres."""
    inverted: bool = False
    """Make a pit instead of a pyramid."""

    def heights(self, tile: Tile) -> Tensor:
        steps = (tile.inward / self.step_width - 1e-3).ceil()
        return steps * tile.between(self.step_height_range) * (-1 if self.inverted else 1)


@dataclass(kw_only=True)
class NoiseTerrainCfg(SubTerrainCfg):
    """A tile with a random height at every point of the grid."""

    height_range: Range = (0.02, 0.1)
    """The range of the height from the lowest point to the highest, in metres."""

    def heights(self, tile: Tile) -> Tensor:
        noise = torch.rand(tile.x.shape, generator=tile.generator) - 0.5
        return noise * tile.between(self.height_range) * tile.fade(0.1)


@dataclass(kw_only=True)
class WaveTerrainCfg(SubTerrainCfg):
    """A tile with sine waves along both x and y."""

    height_range: Range = (0.0, 0.4)
    """The range of the height from trough to crest, in metres."""
    wavelength: Positive = 2.0
    """The distance between crests, in metres."""

    def heights(self, tile: Tile) -> Tensor:
        waves = sum((axis * (math.tau / self.wavelength)).sin() for axis in (tile.x, tile.y))
        return waves * (tile.between(self.height_range) / 4) * tile.fade(0.5)


@dataclass(kw_only=True)
class TerrainGeneratorCfg(Cfg):
    """A grid of tiles, with the levels of difficulty along x and the kinds of tile along y."""

    sub_terrains: dict[str, SubTerrainCfg]
    """The kinds of tile, by name."""
    size: tuple[Positive, Positive] = (8.0, 8.0)
    """The size of a tile along x and y, in metres."""
    num_rows: Count = 10
    """The number of levels of difficulty."""
    resolution: Positive = 0.1
    """The distance between the points of the height field, in metres."""
    platform_width: NonNegative = 2.0
    """The width of the flat middle of a tile, where robots start, in metres."""
    rim_width: NonNegative = 0.2
    """The width of the flat edge of a tile, in metres."""
    border_width: NonNegative = 2.0
    """The width of the flat ground around the whole grid, in metres."""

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
