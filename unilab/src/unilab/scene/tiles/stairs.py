"""Stairs of boxes."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

from unilab.config import NonNegative, Positive, Range
from unilab.scene.tiles.base import Tile
from unilab.scene.tiles.boxes import HOLE, THINNEST, Box, BoxTerrainCfg


@dataclass(kw_only=True)
class BoxPyramidStairsTerrainCfg(BoxTerrainCfg):
    """A pyramid of stairs."""

    step_height_range: Range
    """The range of the height of a step, in metres."""
    step_width: Positive
    """The depth of the tread of a step, in metres."""
    holes: bool = False
    """Keep only a cross of stairs as wide as the platform, with holes between its arms."""
    border_width: NonNegative = 0.0
    """The width of the flat edge, in metres."""

    def _tops(self, tile: Tile) -> list[float]:
        rise = tile.between(self.step_height_range)
        return [rise * (step + 1) for step in range(self._count_steps(tile, self.step_width))]

    def _floor(self, tile: Tile) -> float:
        return min(0, *self._tops(tile)) - HOLE * self.holes

    def _inside(self, tile: Tile, floor: float) -> list[Box]:
        tops, arm = self._tops(tile), self.platform_width if self.holes else None
        return self._stairs(tile, self.step_width, tops, [floor] * len(tops), arm)


@dataclass(kw_only=True)
class BoxInvertedPyramidStairsTerrainCfg(BoxPyramidStairsTerrainCfg):
    """A pit with stairs for its sides."""

    def _tops(self, tile: Tile) -> list[float]:
        return [-top for top in super()._tops(tile)]


@dataclass(kw_only=True)
class BoxRandomStairsTerrainCfg(BoxTerrainCfg):
    """A pyramid of stairs, each of a random height."""

    step_width: Positive = 0.8
    """The depth of the tread of a step, in metres."""
    step_height_range: Range = (0.1, 0.3)
    """The least height of a step, and the greatest at the hardest level, in metres."""

    def _inside(self, tile: Tile, floor: float) -> list[Box]:
        least, most = self.step_height_range[0], tile.between(self.step_height_range)
        rises = [tile.sample(least, most) for _ in range(self._count_steps(tile, self.step_width))]
        tops = list(itertools.accumulate(rises))
        return self._stairs(tile, self.step_width, tops, [floor] * len(tops))


@dataclass(kw_only=True)
class BoxOpenStairsTerrainCfg(BoxTerrainCfg):
    """Stairs of treads with no risers."""

    step_height_range: Range = (0.1, 0.2)
    """The range of the height of a step, in metres."""
    step_width_range: Range = (0.4, 0.8)
    """The depth of a tread at the hardest level and at the easiest, in metres."""
    step_thickness: Positive = 0.05
    """The thickness of a tread, in metres."""
    inverted: bool = True
    """Make a pit, whose first tread is level with the border, instead of a pyramid."""

    def _tread(self, tile: Tile) -> float:
        return max(THINNEST, tile.between(self.step_width_range[::-1]))

    def _tops(self, tile: Tile) -> list[float]:
        rise = tile.between(self.step_height_range)
        steps = range(self._count_steps(tile, self._tread(tile)))
        return [-rise * step if self.inverted else rise * (step + 1) for step in steps]

    def _floor(self, tile: Tile) -> float:
        return min(0, *self._tops(tile))

    def _inside(self, tile: Tile, floor: float) -> list[Box]:
        tops = self._tops(tile)
        lows = [max(floor, top - self.step_thickness) for top in tops]
        return self._stairs(tile, self._tread(tile), tops, lows)
