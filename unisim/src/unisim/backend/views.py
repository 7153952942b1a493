"""Stable tensors that a backend refills after each step and commit."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from unisim.math import quat_apply, yaw_from_quat
from unisim.scene.declarations import TerrainSpec
from unisim.scene.terrain import Ground


class Arena:
    """Hands out contiguous slices of a few large blocks, so that one copy moves many fields.

    A slice that does not fit opens a new block: nothing already handed out ever moves.
    """

    def __init__(self, block_size: int, new_block: Callable[[int], Tensor]) -> None:
        self._block_size, self._new_block = block_size, new_block
        self._blocks: list[Tensor] = []
        self.used: list[Tensor] = []
        """The part of each block that has been handed out."""

    def take(self, shape: Sequence[int]) -> Tensor:
        size = math.prod(shape)
        if not self._blocks or len(self.used[-1]) + size > len(self._blocks[-1]):
            self._blocks.append(self._new_block(max(size, self._block_size)))
            self.used.append(self._blocks[-1][:0])
        start = len(self.used[-1])
        self.used[-1] = self._blocks[-1][: start + size]
        return self.used[-1][start:].view(*shape)


@dataclass(frozen=True, eq=False)
class SensorView:
    """Sensors side by side, in the order in which they were bound."""

    names: tuple[str, ...]
    widths: tuple[int, ...]
    _data: Tensor

    def read(self) -> Tensor:
        """The finite batch `(num_envs, sum(widths))`, or `(num_envs, substeps, sum(widths))`.

        It is the same tensor each time, and the backend overwrites it: copy what you keep.
        """
        return self._data


@dataclass(frozen=True)
class HeightScan:
    points: Tensor
    """`(num_envs, P, 3)`: the ground under each sample point, in the world frame."""
    hit: Tensor
    """`(num_envs, P)`: false beyond the terrain's edge, where `points` has the edge's height."""
    frame_pos: Tensor
    """`(num_envs, 3)`: the origin of the frame that carries the pattern."""


class HeightScanner:
    """Looks straight down at the terrain, from a pattern of points that follows a frame."""

    def __init__(
        self,
        terrain: TerrainSpec,
        pos: list[Tensor],
        quat: list[Tensor],
        offsets: Tensor,
        alignment: str,
        single: bool,
    ) -> None:
        self._pos, self._quat, self._alignment, self._single = pos, quat, alignment, single
        self._ground = Ground(terrain, pos[0].device)
        offsets = offsets.to(pos[0])
        self._pattern = torch.nn.functional.pad(offsets, (0, 1))
        # Coordinates go first, since a CPU is slow on a short last dimension.
        x, y = offsets.T.unsqueeze(1)
        self._offsets, self._turned = torch.stack([x, y]), torch.stack([-y, x])

    def _gather(self, views: list[Tensor]) -> Tensor:
        return (
            views[0].clone(memory_format=torch.contiguous_format)
            if self._single
            else torch.stack(views, dim=1)
        )

    def scan(self) -> HeightScan:
        """New tensors for the state that is published now."""
        pos = self._gather(self._pos)
        centres = pos.view(-1, 3, 1)[:, :2].transpose(0, 1).contiguous()
        if not self._quat:
            xy = centres + self._offsets
        elif self._alignment == "yaw":
            yaw = yaw_from_quat(self._gather(self._quat)).view(-1, 1)
            xy = torch.addcmul(centres, yaw.cos(), self._offsets).addcmul_(yaw.sin(), self._turned)
        else:
            offsets = quat_apply(self._gather(self._quat).view(-1, 1, 4), self._pattern)
            xy = centres + offsets.movedim(2, 0)[:2]
        xy = xy.reshape(2, -1)
        height, hit = self._ground.at(xy)
        shape = (*pos.shape[:-1], len(self._pattern))
        points = torch.cat([xy, height.unsqueeze(0)]).T.view(*shape, 3)
        return HeightScan(points, hit.view(shape), pos)
