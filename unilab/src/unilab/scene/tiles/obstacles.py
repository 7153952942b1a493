"""Obstacles, stepping stones and gaps, of boxes."""

from __future__ import annotations

import math
from dataclasses import dataclass

from unilab.config import NonNegative, Positive, Range, Size
from unilab.scene.tiles.base import Tile
from unilab.scene.tiles.boxes import HOLE, THINNEST, Box, BoxTerrainCfg, box_between, ring_of_boxes


@dataclass(kw_only=True)
class BoxRandomGridTerrainCfg(BoxTerrainCfg):
    """Square cells, each at a random height."""

    grid_width: Positive
    """The side of a cell, in metres. It is stretched so that whole cells fit."""
    grid_height_range: Range
    """The range of the greatest height of a cell, up or down, in metres."""
    holes: bool = False
    """Keep only a cross of cells as wide as the platform, with holes between its arms."""

    def _floor(self, tile: Tile) -> float:
        return -tile.between(self.grid_height_range) - HOLE * self.holes

    def _inside(self, tile: Tile, floor: float) -> list[Box]:
        most, boxes = tile.between(self.grid_height_range), self._platform(floor, 0)
        for x, y, *sides in self._cells(tile, self.grid_width):
            top = tile.sample(-most, 0 if self._is_near_platform(x, y, *sides) else most)
            if not self.holes or min(abs(x), abs(y)) <= self.platform_width / 2:
                boxes += box_between(x, y, sides[0], sides[1], floor, top)
        return boxes


@dataclass(kw_only=True)
class BoxRandomSpreadTerrainCfg(BoxTerrainCfg):
    """Boxes of random sizes, strewn around the platform."""

    num_boxes: Size = 60
    """The number of places to try. A box that would reach the platform is left out."""
    box_width_range: Range = (0.3, 1.0)
    """The range of a box's width, in metres."""
    box_length_range: Range = (0.3, 1.0)
    """The range of a box's length, in metres."""
    box_height_range: Range = (0.05, 1.0)
    """The least height of a box, and the greatest at the hardest level, in metres."""
    box_yaw_range: Range = (0.0, 360.0)
    """The range of a box's turn about z, in degrees."""
    add_floor: bool = True
    """If false, there are holes between the boxes."""

    def _floor(self, tile: Tile) -> float:
        return 0 if self.add_floor else -HOLE

    def _inside(self, tile: Tile, floor: float) -> list[Box]:
        boxes = self._platform(floor, 0)
        for _ in range(self.num_boxes):
            length, width = tile.sample(*self.box_length_range), tile.sample(*self.box_width_range)
            top = tile.sample(self.box_height_range[0], tile.between(self.box_height_range))
            across, yaw = math.hypot(length, width), math.radians(tile.sample(*self.box_yaw_range))
            x, y = (
                tile.sample(-0.5, 0.5) * (s - 2 * self.border_width - across) for s in tile.size
            )
            if not self._is_near_platform(x, y, across, across):
                boxes += box_between(x, y, length, width, floor, top, (0, 0, yaw))
        return boxes


@dataclass(kw_only=True)
class BoxPitTerrainCfg(BoxTerrainCfg):
    """The base of the tiles whose boxes stand in a pit."""

    floor_depth: Positive = 2.0
    """The depth of the pit, in metres."""

    def _floor(self, tile: Tile) -> float:
        return -self.floor_depth


@dataclass(kw_only=True)
class BoxSteppingStonesTerrainCfg(BoxPitTerrainCfg):
    """Square stones in a pit, which shrink as the levels get harder."""

    stone_size_range: Range = (0.4, 0.8)
    """The side of a stone at the hardest level and at the easiest, in metres."""
    stone_distance_range: Range = (0.2, 0.5)
    """Its low end is the gap between stones at the easiest level, in metres."""
    stone_height: NonNegative = 0.2
    """The height of the stones, the platform and the border, in metres."""
    stone_height_variation: NonNegative = 0.1
    """How far a stone's height may be from that at the hardest level, in metres."""
    stone_size_variation: NonNegative = 0.1
    """The same for its side."""
    displacement_range: NonNegative = 0.1
    """The same for its place."""

    def _border_height(self) -> float:
        return self.stone_height

    def _inside(self, tile: Tile, floor: float) -> list[Box]:
        def varied(value: float, most: float) -> float:
            return value + tile.difficulty * tile.sample(-most, most)

        side, boxes = (
            tile.between(self.stone_size_range[::-1]),
            self._platform(floor, self.stone_height),
        )
        pitch = max(THINNEST, self.stone_size_range[1] + self.stone_distance_range[0])
        for x, y, _, _ in self._cells(tile, pitch):
            x, y = varied(x, self.displacement_range), varied(y, self.displacement_range)
            own = varied(side, self.stone_size_variation)
            top = varied(self.stone_height, self.stone_height_variation)
            if self._is_near_platform(x, y, own, own):
                top = min(top, self.stone_height)
            boxes += box_between(x, y, own, own, floor, top)
        return boxes


@dataclass(kw_only=True)
class BoxNarrowBeamsTerrainCfg(BoxPitTerrainCfg):
    """Beams over a pit, like spokes from the platform to the border."""

    num_beams: Size = 16
    """The number of beams."""
    beam_width_range: Range = (0.2, 0.4)
    """The width of a beam at the hardest level and at the easiest, in metres."""
    beam_height: NonNegative = 0.2
    """The height of the beams, the platform and the border, in metres."""

    def _border_height(self) -> float:
        return self.beam_height

    def _inside(self, tile: Tile, floor: float) -> list[Box]:
        width, boxes = (
            tile.between(self.beam_width_range[::-1]),
            self._platform(floor, self.beam_height),
        )
        half_x, half_y = (side / 2 - self.border_width for side in tile.size)
        for beam in range(self.num_beams):
            yaw = math.tau * beam / self.num_beams
            cos, sin = math.cos(yaw), math.sin(yaw)
            # It ends within the border, so that its corners leave no gap.
            reach = 1 / max(abs(cos) / half_x, abs(sin) / half_y) + width / 2
            x, y = reach * cos / 2, reach * sin / 2
            boxes += box_between(x, y, reach, width, floor, self.beam_height, (0, 0, yaw))
        return boxes


@dataclass(kw_only=True)
class BoxTiltedGridTerrainCfg(BoxPitTerrainCfg):
    """Square slabs over a pit, each with a random tilt and height."""

    grid_width: Positive = 1.0
    """The side of a slab, in metres. It is stretched so that whole slabs fit."""
    tilt_range_deg: NonNegative = 15.0
    """The greatest tilt about x and about y at the hardest level, in degrees."""
    height_range: NonNegative = 0.1
    """The greatest height of a slab's middle at the hardest level, up or down, in metres."""

    def _inside(self, tile: Tile, floor: float) -> list[Box]:
        tilt, rise = (
            tile.difficulty * x for x in (math.radians(self.tilt_range_deg), self.height_range)
        )
        boxes = self._platform(floor, 0)
        for x, y, length, width in self._cells(tile, self.grid_width):
            roll, pitch, top = (tile.sample(-most, most) for most in (tilt, tilt, rise))
            if self._is_near_platform(x, y, length, width):
                roll, pitch, top = 0, 0, min(top, 0)
            boxes += box_between(x, y, length, width, top - 0.2, top, (roll, pitch, 0))
        return boxes


@dataclass(kw_only=True)
class BoxNestedRingsTerrainCfg(BoxPitTerrainCfg):
    """Square rings in a pit, with gaps between them that widen as the levels get harder."""

    num_rings: Size = 5
    """The number of rings, if that many fit. The last one joins the platform."""
    ring_width_range: Range = (0.3, 0.6)
    """The width of a ring at the hardest level and at the easiest, in metres."""
    gap_range: Range = (0.0, 0.2)
    """The range of the width of a gap, in metres."""
    height_range: Range = (0.1, 0.4)
    """The height of the rings and the border is the middle of this range, in metres."""

    def _border_height(self) -> float:
        return sum(self.height_range) / 2

    def _inside(self, tile: Tile, floor: float) -> list[Box]:
        width, gap = tile.between(self.ring_width_range[::-1]), tile.between(self.gap_range)
        pitch, top = max(THINNEST, width + gap), self._border_height()
        count = min(self.num_rings - 1, int(self._room(tile) / pitch - 1e-4))
        insets = [self.border_width + ring * pitch for ring in range(count + 1)]
        boxes = [
            b for inset in insets[:-1] for b in ring_of_boxes(tile.size, inset, width, floor, top)
        ]
        length, across = (side - 2 * insets[-1] for side in tile.size)
        return boxes + box_between(0, 0, length, across, floor, top)
