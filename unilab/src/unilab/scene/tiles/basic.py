"""Tiles of a height field, which share the generator's platform and rim."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from unilab.config import Positive, Range
from unilab.scene.tiles.base import SubTerrainCfg, Tile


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
