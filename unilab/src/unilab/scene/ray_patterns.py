"""The layouts of a ray sensor's rays, in the frame that carries them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from unilab.config import Cfg, Finite, NonNegative, Positive, Size
from unilab.errors import ConfigError

Direction = tuple[Finite, Finite, Finite]
DOWN = (0.0, 0.0, -1.0)
_MOST_RAYS = 2**14


def _parallel(offsets: Tensor, direction: Direction) -> tuple[Tensor, Tensor]:
    if not any(direction):
        raise ConfigError("A ray's direction cannot be zero. Straight down is [0, 0, -1].")
    unit = torch.nn.functional.normalize(torch.tensor(direction, dtype=torch.float32), dim=0)
    return torch.nn.functional.pad(offsets, (0, 1)), unit.repeat(len(offsets), 1)


@dataclass(kw_only=True)
class GridPatternCfg(Cfg):
    """A grid of parallel rays, centred on the frame, with x varying fastest."""

    size: tuple[NonNegative, NonNegative] = (1.0, 1.0)
    """The length and width of the grid, in metres."""
    resolution: Positive = 0.1
    """The distance between neighbouring rays, in metres."""
    direction: Direction = DOWN
    """The direction of the rays."""

    def validate(self) -> None:
        if math.prod(extent / self.resolution + 1 for extent in self.size) > _MOST_RAYS:
            raise ConfigError("The grid is over the limit of 16,384 rays. Raise its resolution.")

    def offsets(self) -> Tensor:
        x, y = (
            torch.arange(int(extent / self.resolution + 1e-6) + 1) * self.resolution - extent / 2
            for extent in self.size
        )
        return torch.cartesian_prod(y, x).flip(1)

    def rays(self) -> tuple[Tensor, Tensor]:
        """The origins and the directions, each `(rays, 3)`."""
        return _parallel(self.offsets(), self.direction)


@dataclass
class RingCfg(Cfg):
    """One circle of rays."""

    radius: Positive
    """Its radius, in metres."""
    num_samples: Size
    """The number of rays on it."""


@dataclass(kw_only=True)
class RingPatternCfg(Cfg):
    """Circles of parallel rays around the frame."""

    Ring = RingCfg

    radius: Positive = 0.1
    """The radius of the circle, in metres."""
    num_samples: Size = 8
    """The number of rays on the circle."""
    include_center: bool = True
    """Add a ray at the centre, which comes first."""
    rings: tuple[RingCfg, ...] = ()
    """Several circles, in place of that one."""
    direction: Direction = DOWN
    """The direction of the rays."""

    @classmethod
    def single_ring(cls, **fields: Any) -> RingPatternCfg:
        """The constructor, under mjlab's name."""
        return cls(**fields)

    def offsets(self) -> Tensor:
        points = [torch.zeros(int(self.include_center), 2)]
        for ring in self.rings or [RingCfg(self.radius, self.num_samples)]:
            angles = torch.arange(ring.num_samples) * (math.tau / ring.num_samples)
            points.append(ring.radius * torch.stack([angles.cos(), angles.sin()], dim=1))
        return torch.cat(points)

    def rays(self) -> tuple[Tensor, Tensor]:
        """The origins and the directions, each `(rays, 3)`."""
        return _parallel(self.offsets(), self.direction)


@dataclass(kw_only=True)
class PinholeCameraPatternCfg(Cfg):
    """Rays that fan out around the frame's negative z axis, with x varying fastest."""

    width: Size = 16
    """The number of rays along x."""
    height: Size = 12
    """The number of rays along y."""
    fovy: Positive = 45.0
    """The angle between the first row and the last, in degrees."""

    def validate(self) -> None:
        if self.fovy >= 180:
            raise ConfigError("fovy must be under 180 degrees. A LidarPatternCfg sees all round.")

    @classmethod
    def from_intrinsic_matrix(
        cls, intrinsic_matrix: Sequence[float], width: int, height: int
    ) -> PinholeCameraPatternCfg:
        """From the nine numbers of a camera's matrix, by rows, of which it reads `fy`."""
        fovy = math.degrees(2 * math.atan(height / 2 / intrinsic_matrix[4]))
        return cls(width=width, height=height, fovy=fovy)

    def rays(self) -> tuple[Tensor, Tensor]:
        """The origins and the directions, each `(rays, 3)`."""
        half = math.tan(math.radians(self.fovy) / 2)
        x = _spread(self.width, -1, 1) * half * self.width / self.height
        y, x = torch.cartesian_prod(_spread(self.height, -1, 1) * half, x).unbind(1)
        directions = torch.stack([x, y, -torch.ones_like(x)], dim=1)
        return torch.zeros_like(directions), torch.nn.functional.normalize(directions)


@dataclass(kw_only=True)
class LidarPatternCfg(Cfg):
    """Rays that fan out all round the frame's z axis, with the azimuth varying fastest."""

    num_azimuths: Size = 36
    """The number of rays in one turn, from the x axis toward y."""
    num_channels: Size = 1
    """The number of turns, at different elevations."""
    elevation_range: tuple[Finite, Finite] = (0.0, 0.0)
    """The lowest and highest elevation, in degrees. A single channel is halfway between them."""

    def rays(self) -> tuple[Tensor, Tensor]:
        """The origins and the directions, each `(rays, 3)`."""
        up, turn = torch.cartesian_prod(
            _spread(self.num_channels, *self.elevation_range).deg2rad(),
            torch.arange(self.num_azimuths) * (math.tau / self.num_azimuths),
        ).unbind(1)
        directions = torch.stack([up.cos() * turn.cos(), up.cos() * turn.sin(), up.sin()], dim=1)
        return torch.zeros_like(directions), directions


def _spread(count: int, low: float, high: float) -> Tensor:
    return torch.linspace(low, high, count) if count > 1 else torch.tensor([(low + high) / 2])
