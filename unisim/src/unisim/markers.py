"""Shapes that `Playback` draws over a scene, and that take no part in its physics."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from torch import Tensor

Color = tuple[float, float, float, float]


@dataclass(frozen=True)
class Markers:
    """Any number of shapes of one kind and colour, in the world frame. Tensors are on the CPU."""

    kind: Literal["ellipsoid", "box", "cylinder", "arrow"]
    pos: Tensor
    """`(count, 3)`: the centre of each shape, or the tail of an arrow."""
    mat: Tensor
    """`(count, 3, 3)`: the orientation of each. A cylinder or an arrow lies along its z axis."""
    size: Tensor
    """`(count, 3)`: the half sizes along those axes. An arrow has its whole length along z."""
    color: Color
    """Red, green, blue and opacity, from 0 to 1."""


@dataclass(frozen=True)
class Ghost:
    """A copy of an entity in another pose."""

    entity: str
    qpos: Tensor
    """The root's position and quaternion if the entity floats, and then its joint positions."""
    color: Color
    """Red, green, blue and opacity, from 0 to 1."""
