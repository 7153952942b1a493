"""What the tiles of boxes share. Boxes have upright sides and sharp edges."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch import Tensor

from unilab.errors import ConfigError
from unilab.scene.tiles.base import FramedTerrainCfg, Tile
from unilab.scene.tiles.basic import FlatTerrainCfg
from unisim.math import quat_from_euler_xyz

Box: TypeAlias = list[float]
THINNEST = 1e-3
HOLE = 2.0
"""The depth of a hole that has no setting for it, in metres."""
_MOST_CELLS = 2500


def box_between(
    x: float,
    y: float,
    length: float,
    width: float,
    low: float,
    high: float,
    turn: tuple[float, float, float] = (0, 0, 0),
) -> list[Box]:
    """One box between two heights, or none if it would be flat. `turn` is roll, pitch and yaw."""
    if min(length, width, high - low) < THINNEST:
        return []
    quat = quat_from_euler_xyz(*torch.tensor(turn, dtype=torch.float32)).tolist()
    return [[x, y, (low + high) / 2, *quat, length / 2, width / 2, (high - low) / 2]]


def ring_of_boxes(
    size: tuple[float, float],
    inset: float,
    depth: float,
    low: float,
    high: float,
    arm: float | None = None,
) -> list[Box]:
    """Four boxes that start `inset` from the tile's edge. With `arm`, each is only that wide."""
    length, width = (side - 2 * inset for side in size)
    x, y = (length - depth) / 2, (width - depth) / 2
    return [
        box
        for side in (-1, 1)
        for box in (
            *box_between(side * x, 0, depth, arm or width, low, high),
            *box_between(0, side * y, arm or length - 2 * depth, depth, low, high),
        )
    ]


@dataclass(kw_only=True)
class BoxFlatTerrainCfg(FlatTerrainCfg):
    """A flat tile."""


@dataclass(kw_only=True)
class BoxTerrainCfg(FramedTerrainCfg):
    """The base of the tiles of boxes. They stand on a floor, within a level border."""

    def _floor(self, tile: Tile) -> float:
        return 0.0

    def _border_height(self) -> float:
        return 0.0

    def _inside(self, tile: Tile, floor: float) -> list[Box]:
        raise NotImplementedError

    def heights(self, tile: Tile) -> Tensor:
        return torch.nn.functional.pad(
            torch.full_like(tile.x[1:-1, 1:-1], self._floor(tile)), (1,) * 4
        )

    def boxes(self, tile: Tile) -> list[Box]:
        floor = self._floor(tile)
        border = ring_of_boxes(tile.size, 0, self.border_width, floor, self._border_height())
        return border + self._inside(tile, floor)

    def _room(self, tile: Tile) -> float:
        """The distance from the border to the platform."""
        return self._framed(tile).inward.max().item()

    def _platform(self, low: float, high: float) -> list[Box]:
        return box_between(0, 0, self.platform_width, self.platform_width, low, high)

    def _cells(self, tile: Tile, pitch: float) -> Iterator[tuple[float, float, float, float]]:
        """The middle and the sides of each cell of about that size, but for the platform's."""
        spans = [side - 2 * self.border_width for side in tile.size]
        counts = [max(1, round(span / pitch)) for span in spans]
        if math.prod(counts) > _MOST_CELLS:
            raise ConfigError(f"It would have over {_MOST_CELLS:,} boxes. Make them larger.")
        length, width = spans[0] / counts[0], spans[1] / counts[1]
        for i, j in itertools.product(*map(range, counts)):
            x, y = (i + 0.5) * length - spans[0] / 2, (j + 0.5) * width - spans[1] / 2
            if max(abs(x) + length / 2, abs(y) + width / 2) > self.platform_width / 2 + THINNEST:
                yield x, y, length, width

    def _is_near_platform(self, x: float, y: float, length: float, width: float) -> bool:
        return max(abs(x) - length / 2, abs(y) - width / 2) < self.platform_width / 2 - THINNEST

    def _stairs(
        self,
        tile: Tile,
        tread: float,
        tops: list[float],
        lows: list[float],
        arm: float | None = None,
    ) -> list[Box]:
        """Rings from the border inwards. The last height is of the platform, within them."""
        insets = [self.border_width + step * tread for step in range(len(tops))]
        rings = zip(insets[:-1], lows, tops, strict=False)
        boxes = [
            b
            for inset, low, top in rings
            for b in ring_of_boxes(tile.size, inset, tread, low, top, arm)
        ]
        length, width = (side - 2 * insets[-1] for side in tile.size)
        return boxes + box_between(0, 0, length, width, lows[-1], tops[-1])

    def _count_steps(self, tile: Tile, tread: float) -> int:
        """With the step onto the platform."""
        return min(int(self._room(tile) / tread + 1e-4), _MOST_CELLS) + 1
