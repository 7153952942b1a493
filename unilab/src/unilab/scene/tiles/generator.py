"""The grid of tiles."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import torch
from torch import Tensor

import unisim
from unilab.config import Cfg, Count, NonNegative, Positive, Probability, Size
from unilab.errors import ConfigError, blaming
from unilab.scene.tiles.base import SubTerrainCfg, Tile

_MAX_POINTS = 50_000_000
_GOLDEN, _SILVER = (math.sqrt(5) - 1) / 2, math.sqrt(2) - 1
"""Multiples of these spread evenly between whole numbers, and in no pattern."""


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
    curriculum: bool = True
    """Each kind has a column, and the rows get harder. If false, both are mixed over the grid."""
    num_cols: Size = 1
    """The number of columns, if there is no `curriculum`."""
    difficulty_range: tuple[Probability, Probability] = (0.0, 1.0)
    """The part of each tile's ranges that the levels span."""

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
    def num_columns(self) -> int:
        """The number of tiles along y."""
        return len(self.sub_terrains) if self.curriculum else self.num_cols

    @property
    def extent(self) -> tuple[float, float]:
        """Of the whole field, which is centred on the origin."""
        x, y = self.size[0] * self.num_rows, self.size[1] * self.num_columns
        return x + 2 * self.border_width, y + 2 * self.border_width

    def generate(self, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """The heights `(ny, nx)`, and the tiles' centres `(levels, columns, 3)`."""
        ground, centres = self._lay_out(generator)
        assert ground.heights is not None
        return ground.heights, centres

    def _lay_out(self, generator: torch.Generator) -> tuple[unisim.TerrainSpec, Tensor]:
        (nx, ny), border = map(self._cells, self.size), self._cells(self.border_width)
        half_x, half_y = self.size[0] / 2, self.size[1] / 2
        y, x = torch.meshgrid(
            torch.linspace(-half_y, half_y, ny + 1),
            torch.linspace(-half_x, half_x, nx + 1),
            indexing="ij",
        )
        heights = torch.zeros([self._cells(length) + 1 for length in reversed(self.extent)])
        centres, boxes = torch.zeros(self.num_rows, self.num_columns, 3), []
        for level, column in itertools.product(range(self.num_rows), range(self.num_columns)):
            name, difficulty = self._tile_at(level, column)
            tile = Tile(x, y, x, difficulty, generator).framed(self.platform_width, self.rim_width)
            with blaming(f"The tile '{name}'"):
                patch, own = (
                    self.sub_terrains[name].heights(tile),
                    self.sub_terrains[name].boxes(tile),
                )
            i, j = border + level * nx, border + column * ny
            heights[j : j + ny + 1, i : i + nx + 1] = patch
            at_x = (i + nx / 2) * self.resolution - self.extent[0] / 2
            at_y = (j + ny / 2) * self.resolution - self.extent[1] / 2
            centres[level, column] = torch.tensor([at_x, at_y, patch[ny // 2, nx // 2]])
            boxes += [[box[0] + at_x, box[1] + at_y, *box[2:]] for box in own]
        ground = unisim.TerrainSpec(
            heights=heights, size=self.extent, boxes=torch.tensor(boxes) if boxes else None
        )
        if boxes:
            places = centres.view(-1, 3)
            places[:, 2] = unisim.Ground(ground, places.device).at(places[:, :2].T)[0]
        return ground, centres

    def _tile_at(self, level: int, column: int) -> tuple[str, float]:
        """The kind and the difficulty."""
        names, (easiest, hardest) = list(self.sub_terrains), self.difficulty_range
        kind, share = column, level / max(1, self.num_rows - 1)
        if not self.curriculum:
            place = level * self.num_cols + column + 1
            edges = list(itertools.accumulate(s.proportion for s in self.sub_terrains.values()))
            kind = sum(edge <= place * _GOLDEN % 1 * edges[-1] for edge in edges)
            share = place * _SILVER % 1
        return names[kind], easiest + share * (hardest - easiest)

    def _find_patches(self, spec: unisim.TerrainSpec, centres: Tensor) -> dict[str, Tensor]:
        """By name, `(levels, columns, patches, 3)`. A tile with none repeats its centre."""
        wanted = [
            each
            for s in self.sub_terrains.values()
            for each in (s.flat_patch_sampling or {}).items()
        ]
        counts = {name: max(c.num_patches for n, c in wanted if n == name) for name, _ in wanted}
        patches = {name: centres.unsqueeze(2).repeat(1, 1, n, 1) for name, n in counts.items()}
        if not patches:
            return patches
        ground, size = unisim.Ground(spec, centres.device), torch.tensor(self.size)
        generator = torch.Generator().manual_seed(0)
        for place in itertools.product(range(self.num_rows), range(self.num_columns)):
            kind = self._tile_at(*place)[0]
            for name, cfg in (self.sub_terrains[kind].flat_patch_sampling or {}).items():
                with blaming(f"The patches '{name}' of the tile '{kind}' at level {place[0]}"):
                    found = cfg.find(ground, centres[place][:2] - size / 2, size, generator)
                patches[name][place] = found[torch.arange(counts[name]) % len(found)]
        return patches

    def _cells(self, length: float) -> int:
        return round(length / self.resolution)
