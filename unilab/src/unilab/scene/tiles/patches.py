"""Level spots of a tile, on which a robot can start or to which it can be sent."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor

import unisim
from unilab.config import Cfg, Limits, NonNegative, Positive, Size
from unilab.errors import ConfigError

_ANYWHERE = (-1e6, 1e6)
_STEP = 0.05
"""The distance between the points at which a spot is tested, in metres."""
_TRIES, _AT_ONCE = 64, 64


@dataclass(kw_only=True)
class FlatPatchSamplingCfg(Cfg):
    """Random spots of a tile around which the ground is level."""

    num_patches: Size = 10
    """The number of spots on each tile."""
    patch_radius: Positive = 0.5
    """The radius of the ground that must be level, in metres."""
    max_height_diff: NonNegative = 0.05
    """How far apart its highest and lowest points may be, in metres."""
    x_range: Limits = _ANYWHERE
    """Where a spot may be along x, in metres from the tile's lower corner."""
    y_range: Limits = _ANYWHERE
    """The same along y."""
    z_range: Limits = _ANYWHERE
    """The heights that a spot may have, in metres. Use it to keep out of pits."""

    def find(
        self, ground: unisim.Ground, corner: Tensor, size: Tensor, generator: torch.Generator
    ) -> Tensor:
        """`(num_patches, 3)` in the world frame, on the tile of this lower `corner` and `size`."""
        radius, (low, high) = self.patch_radius, torch.tensor([self.x_range, self.y_range]).T
        low, high = low.clamp(min=radius), high.minimum(size - radius)
        line = torch.linspace(-radius, radius, 2 * min(20, math.ceil(radius / _STEP)) + 1)
        disc = torch.cartesian_prod(line, line)
        disc = disc[disc.norm(dim=1) <= radius]
        found = torch.zeros(0, 3)
        for _ in range(_TRIES if (low <= high).all() else 0):
            spots = corner + low.lerp(high, torch.rand(_AT_ONCE, 2, generator=generator))
            around = ground.at((spots.unsqueeze(1) + disc).flatten(0, 1).T)[0].view(_AT_ONCE, -1)
            height = ground.at(spots.T)[0]
            is_level = around.amax(1) - around.amin(1) <= self.max_height_diff
            fits = is_level & (height == height.clamp(*self.z_range))
            found = torch.cat([found, torch.column_stack([spots, height])[fits]])
            if len(found) >= self.num_patches:
                break
        if not len(found):
            raise ConfigError(
                "No spot of the tile is that level. Lower patch_radius, raise max_height_diff, or"
                " widen the ranges."
            )
        return found[torch.arange(self.num_patches) % len(found)]
