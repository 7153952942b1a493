"""Boxes on the ground: their geoms in the model, and their height over any point."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from unisim.errors import InvalidRequestError
from unisim.math import matrix_from_quat

if TYPE_CHECKING:
    import mujoco

_CELL = 0.5
_MOST_BOXES = 50_000
_ALMOST_LEVEL = 1e-6
"""The least upward part of a box's axis. A side then leans, by far less than rounding."""


def add_boxes(body: mujoco.MjsBody, boxes: Tensor, friction: float) -> None:
    import mujoco

    if boxes.ndim != 2 or boxes.shape[1] != 10 or not 0 < len(boxes) <= _MOST_BOXES:
        raise InvalidRequestError(
            f"Terrain boxes must have the shape (count, 10), with a count from 1 to"
            f" {_MOST_BOXES:,}, not {tuple(boxes.shape)}."
        )
    if not boxes.isfinite().all() or (boxes[:, 7:] <= 0).any():
        raise InvalidRequestError("Terrain boxes must be finite, with positive half sizes.")
    for box in boxes.tolist():
        geom = body.add_geom(pos=box[:3], quat=box[3:7], size=box[7:], rgba=(0.6, 0.66, 0.74, 1))
        geom.type, geom.friction[0] = mujoco.mjtGeom.mjGEOM_BOX, friction


class BoxTops:
    """The height of the highest of the boxes `TerrainSpec.boxes` over a point.

    Each cell of a coarse grid lists the few boxes that reach into it.
    """

    def __init__(self, boxes: Tensor, device: torch.device) -> None:
        centres, quats, half_sizes = boxes.cpu().float().split([3, 4, 3], dim=1)
        axes = matrix_from_quat(quats / quats.norm(dim=1, keepdim=True)).mT
        reach = (axes.abs() * half_sizes.unsqueeze(-1)).sum(1)
        low, high = (centres - reach)[:, :2], (centres + reach)[:, :2]
        corner = low.amin(0)
        first, last = (((ends - corner) / _CELL).long() for ends in (low, high))
        nx, ny = (last.amax(0) + 1).tolist()
        cells: list[list[int]] = [[] for _ in range(nx * ny)]
        for box, (i0, j0, i1, j1) in enumerate(torch.cat([first, last], dim=1).tolist()):
            for i in range(i0, i1 + 1):
                for j in range(j0, j1 + 1):
                    cells[i * ny + j].append(box)
        most = max(map(len, cells))
        # Any box may pad a list, since it is tested like the others.
        self._candidates = torch.tensor([c + [0] * (most - len(c)) for c in cells], device=device)
        self._corner, self._last = corner.to(device), last.amax(0).float().to(device)
        self._row_length = ny
        # Over a point, each pair of opposite faces spans the heights `middle +- half`.
        upward = axes[..., 2:].abs().clamp(min=_ALMOST_LEVEL).copysign(axes[..., 2:])
        slopes, halves = -axes[..., :2] / upward, half_sizes / upward.abs().squeeze(-1)
        self._table = torch.cat([centres, slopes.mT.flatten(1), halves], dim=1).to(device)

    def at(self, xy: Tensor) -> Tensor:
        """The heights at points `(count, 2)`. They are minus infinity where there is no box."""
        place = ((xy - self._corner) / _CELL).nan_to_num().clamp(min=0).minimum(self._last).long()
        boxes = self._table[self._candidates[place[:, 0] * self._row_length + place[:, 1]]]
        centre, along_x, along_y, half = boxes.chunk(4, dim=-1)
        dx, dy = (xy.unsqueeze(1) - centre[..., :2]).chunk(2, dim=-1)
        middle = centre[..., 2:] + dx * along_x + dy * along_y
        top, bottom = (middle + half).amin(-1), (middle - half).amax(-1)
        return top.masked_fill(top < bottom, -math.inf).amax(-1)
