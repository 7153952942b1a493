"""What every kind of tile is given, and what it gives."""

from __future__ import annotations

import abc
import dataclasses
from dataclasses import dataclass

import torch
from torch import Tensor

from unilab.config import Cfg, NonNegative, Positive
from unilab.errors import ConfigError
from unilab.scene.tiles.patches import FlatPatchSamplingCfg


@dataclass(frozen=True)
class Tile:
    """The points of one tile, each `(ny, nx)` in metres from its middle."""

    x: Tensor
    y: Tensor
    inward: Tensor
    """The distance from the tile's flat rim. It stops growing at the central platform."""
    difficulty: float
    """From 0 at the first level to 1 at the last."""
    generator: torch.Generator

    @property
    def size(self) -> tuple[float, float]:
        """Along x and y, in metres."""
        return 2 * self.x.max().item(), 2 * self.y.max().item()

    def between(self, bounds: tuple[float, float]) -> float:
        return bounds[0] + self.difficulty * (bounds[1] - bounds[0])

    def sample(self, low: float, high: float) -> float:
        """A uniform random number."""
        return low + (high - low) * torch.rand((), generator=self.generator).item()

    def fade(self, width: float) -> Tensor:
        """Zero on the rim and the platform, and one from `width` away from both."""
        return (torch.minimum(self.inward, self.inward.max() - self.inward) / width).clamp(max=1)

    def framed(self, platform_width: float, rim_width: float) -> Tile:
        """The same tile with this platform and rim."""
        half_x, half_y = (length / 2 for length in self.size)
        deepest = min(half_x, half_y) - platform_width / 2 - rim_width
        if deepest <= 0:
            raise ConfigError("A tile has no room beside its platform and rim. Raise its size.")
        inward = torch.minimum(half_x - self.x.abs(), half_y - self.y.abs()) - rim_width
        return dataclasses.replace(self, inward=inward.clamp(0, deepest))


@dataclass(kw_only=True)
class SubTerrainCfg(Cfg, abc.ABC):
    """The base of the kinds of tile. A range runs from the easiest level to the hardest."""

    proportion: Positive = 1.0
    """The share of environments that get this kind of tile, relative to the other kinds."""
    flat_patch_sampling: dict[str, FlatPatchSamplingCfg] | None = None
    """Sets of level spots to find on each such tile, by name, as `terrain.flat_patches`."""

    @abc.abstractmethod
    def heights(self, tile: Tile) -> Tensor:
        """Returns heights in metres, which are zero on the rim and constant on the platform."""

    def boxes(self, tile: Tile) -> list[list[float]]:
        """Returns the centre, `wxyz` quaternion and half sizes of each box to put on the tile."""
        return []


@dataclass(kw_only=True)
class FramedTerrainCfg(SubTerrainCfg):
    """The base of the kinds of tile that have a platform and a rim of their own."""

    platform_width: NonNegative = 1.0
    """The width of the flat middle, where robots start, in metres."""
    border_width: NonNegative = 0.25
    """The width of the flat edge, in metres."""

    def _framed(self, tile: Tile) -> Tile:
        return tile.framed(self.platform_width, self.border_width)
