"""Tiles of a height field under mjlab's names, and a tile from a user's mesh."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor

import unisim
from unilab.config import Finite, Positive, Probability, Range, Size
from unilab.errors import ConfigError
from unilab.files import anchor, locate
from unilab.scene.tiles.base import FramedTerrainCfg, SubTerrainCfg, Tile


@dataclass(kw_only=True)
class HfPyramidSlopedTerrainCfg(FramedTerrainCfg):
    """A pyramid with smooth sides."""

    slope_range: Range
    """The range of the slope, as rise over run."""
    inverted: bool = False
    """Make a pit instead of a pyramid."""

    def heights(self, tile: Tile) -> Tensor:
        slope = tile.between(self.slope_range) * (-1 if self.inverted else 1)
        return self._framed(tile).inward * slope


@dataclass(kw_only=True)
class HfRandomUniformTerrainCfg(FramedTerrainCfg):
    """A tile with random heights over its lowest one."""

    noise_range: Range
    """The lowest and highest height, in metres. Only their difference counts."""
    noise_step: Positive = 0.005
    """The heights are multiples of this, in metres."""
    downsampled_scale: Positive | None = None
    """The distance between random heights, in metres. `None` has one at every point."""
    scale_with_difficulty: bool = False
    """Flatten the easier levels. If false, all levels are alike."""

    def heights(self, tile: Tile) -> Tensor:
        coarse, shape = self.downsampled_scale, tile.x.shape
        counts = [math.ceil(side / coarse) + 1 for side in tile.size[::-1]] if coarse else shape
        if math.prod(counts) > shape.numel():
            raise ConfigError("downsampled_scale is under the generator's resolution. Raise it.")
        steps = round((self.noise_range[1] - self.noise_range[0]) / self.noise_step)
        noise = (
            torch.randint(steps + 1, (1, 1, *counts), generator=tile.generator) * self.noise_step
        )
        noise = torch.nn.functional.interpolate(noise, shape, mode="bilinear", align_corners=True)
        share = tile.difficulty if self.scale_with_difficulty else 1
        return noise[0, 0] * share * self._framed(tile).fade(0.1)


@dataclass(kw_only=True)
class HfWaveTerrainCfg(FramedTerrainCfg):
    """A tile with sine waves along both x and y."""

    amplitude_range: Range
    """The range of the height of a crest, in metres."""
    num_waves: Size = 1
    """The number of waves across the tile."""

    def heights(self, tile: Tile) -> Tensor:
        x, y = (
            math.tau * self.num_waves * a / s
            for a, s in zip((tile.x, tile.y), tile.size, strict=True)
        )
        amplitude = tile.between(self.amplitude_range)
        return (x.sin() + y.sin()) * (amplitude / 2) * self._framed(tile).fade(0.5)


@dataclass(kw_only=True)
class HfDiscreteObstaclesTerrainCfg(FramedTerrainCfg):
    """A tile with raised and sunken rectangles. Each side leans by one cell of the grid."""

    obstacle_width_range: Range
    """The range of the length of an obstacle's side, in metres."""
    obstacle_height_range: Range
    """The range of the obstacles' height, in metres."""
    num_obstacles: Size
    """The number of obstacles."""
    obstacle_height_mode: Literal["choice", "fixed"] = "choice"
    """`choice` gives each all or half of that height, up or down. `fixed` raises all by it."""
    square_obstacles: bool = False
    """Make each obstacle a square."""

    def heights(self, tile: Tile) -> Tensor:
        heights, height = torch.zeros_like(tile.x), tile.between(self.obstacle_height_range)
        shares = (-1, -0.5, 0.5, 1) if self.obstacle_height_mode == "choice" else (1,)
        for _ in range(self.num_obstacles):
            x, y = (tile.sample(-side / 2, side / 2) for side in tile.size)
            length = tile.sample(*self.obstacle_width_range)
            width = length if self.square_obstacles else tile.sample(*self.obstacle_width_range)
            inside = ((tile.x - x).abs() <= length / 2) & ((tile.y - y).abs() <= width / 2)
            heights[inside] = height * shares[int(tile.sample(0, len(shares)))]
        return heights * (self._framed(tile).fade(1) > 1e-4)


@dataclass(kw_only=True)
class HfPerlinNoiseTerrainCfg(FramedTerrainCfg):
    """A tile of smooth hills, with smaller ones on them."""

    height_range: Range
    """The range of the height from the lowest point to the highest, in metres."""
    octaves: Literal[1, 2, 3, 4, 5, 6, 7, 8] = 4
    """The number of sizes of hill."""
    persistence: Probability = 0.5
    """The height of each size, as a share of the one before."""
    lacunarity: Positive = 2.0
    """How many times narrower each size is than the one before."""
    scale: Positive = 10.0
    """The number of the widest hills across the tile."""

    def heights(self, tile: Tile) -> Tensor:
        noise = torch.zeros_like(tile.x)
        for octave in range(self.octaves):
            cells = min(self.scale * self.lacunarity**octave, len(tile.x))
            noise += self.persistence**octave * _gradient_noise(tile, cells)
        noise = noise / (noise.max() - noise.min()).clamp(min=1e-9)
        return noise * tile.between(self.height_range) * self._framed(tile).fade(0.3)


def _gradient_noise(tile: Tile, cells: float) -> Tensor:
    angles = torch.rand((math.ceil(cells) + 3,) * 2, generator=tile.generator) * math.tau
    shift = tile.sample(0, 1)  # Such noise is zero on its lattice, which may be the grid's.
    u, v = ((a / s + 0.5) * cells + shift for a, s in zip((tile.x, tile.y), tile.size, strict=True))
    noise = torch.zeros_like(u)
    for i, j in ((0, 0), (0, 1), (1, 0), (1, 1)):
        angle, du, dv = angles[u.long() + i, v.long() + j], u.frac() - i, v.frac() - j
        weight = math.prod(1 - d.abs() ** 2 * (3 - 2 * d.abs()) for d in (du, dv))
        noise += weight * (du * angle.cos() + dv * angle.sin())
    return noise


@dataclass(kw_only=True)
class MeshTerrainCfg(SubTerrainCfg):
    """A tile with the heights of your own mesh, as seen from above, so with no overhangs.

    The mesh's origin is the middle of the tile, and its z axis is up. Around it the tile is flat.
    """

    mesh_file: str | Path
    """An STL, OBJ or DAE file: a path, or `package://my_package/ground.stl`."""
    scale: Positive = 1.0
    """The metres in one of the file's units."""
    height_scale_range: tuple[Finite, Finite] = (1.0, 1.0)
    """The range of a factor on the heights."""

    def validate(self) -> None:
        self.mesh_file = anchor(self.mesh_file)

    def heights(self, tile: Tile) -> Tensor:
        path = locate(self.mesh_file)
        heights = unisim.mesh_heights(path, torch.stack([tile.x, tile.y], dim=-1), self.scale)
        if heights.isnan().all():
            raise ConfigError(
                f"No part of '{path}' lies over the tile, whose middle is the mesh's origin. Move"
                " the mesh there, or correct scale."
            )
        return heights.nan_to_num() * tile.between(self.height_scale_range)
