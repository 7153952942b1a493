"""`DebugVisualizer`, on which terms and sensors draw for the viewer and for videos."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor

import unisim
from unilab.errors import ConfigError
from unilab.scene.entity import Entity
from unisim.math import matrix_from_quat

Color = Sequence[float]

_AXIS_COLORS = ((0.9, 0.1, 0.1), (0.1, 0.8, 0.1), (0.1, 0.2, 0.9))
_GHOST_COLOR = (0.35, 0.75, 0.45)


class DebugVisualizer:
    """What a term's `debug_vis(visualizer)` draws on. Each frame starts empty.

    Positions are in the world frame, in metres, as tensors on any device, arrays or lists. With a
    leading dimension, one call draws many shapes. A colour is red, green, blue and, if wanted,
    opacity, each from 0 to 1. A `label` names the shape in errors, and is not displayed.

    Attributes:
        env_idx: The environment that is being shown.
        show_all_envs: Always false, since one environment is shown at a time.
        meansize: The typical size of a body of the scene, in metres, to scale shapes by.
        markers: The shapes that have been drawn.
        ghosts: The ghosts that have been drawn.
    """

    def __init__(self, env_idx: int = 0, meansize: float = 0.1) -> None:
        self.env_idx, self.show_all_envs, self.meansize = env_idx, False, meansize
        self.markers: list[unisim.Markers] = []
        self.ghosts: list[unisim.Ghost] = []

    def get_env_indices(self, num_envs: int) -> list[int]:
        """The environments to draw for, which is `env_idx` alone."""
        return [self.env_idx]

    def add_arrow(
        self, start: Any, end: Any, color: Color, width: float = 0.015, label: str | None = None
    ) -> None:
        """Draws an arrow whose shaft has the radius `width`."""
        start, mat, size = _span(start, end, width, label)
        self._add("arrow", start, mat, size, color, label)

    def add_cylinder(
        self, start: Any, end: Any, radius: float, color: Color, label: str | None = None
    ) -> None:
        """Draws a cylinder between two points."""
        start, mat, size = _span(start, end, radius, label)
        size[:, 2] /= 2
        self._add("cylinder", start + mat[..., 2] * size[:, 2:], mat, size, color, label)

    def add_sphere(
        self, center: Any, radius: float, color: Color, label: str | None = None
    ) -> None:
        """Draws a sphere."""
        self._add("ellipsoid", center, torch.eye(3), [float(radius)] * 3, color, label)

    def add_ellipsoid(
        self, center: Any, size: Any, mat: Any, color: Color, label: str | None = None
    ) -> None:
        """Draws an ellipsoid with the three radii `size`, turned by the rotation matrix `mat`."""
        self._add("ellipsoid", center, mat, size, color, label)

    def add_box(
        self, center: Any, size: Any, mat: Any, color: Color, label: str | None = None
    ) -> None:
        """Draws a box with the three half sizes `size`, turned by the rotation matrix `mat`."""
        self._add("box", center, mat, size, color, label)

    def add_frame(
        self,
        position: Any,
        rotation_matrix: Any,
        scale: float = 0.3,
        label: str | None = None,
        axis_radius: float = 0.01,
        alpha: float = 1.0,
        axis_colors: Sequence[Color] | None = None,
    ) -> None:
        """Draws three axes of the length `scale`, by default in red, green and blue."""
        origin, mat = _vectors(position, label), _matrices(rotation_matrix, label)
        for axis, color in zip(mat.unbind(-1), axis_colors or _AXIS_COLORS, strict=True):
            self.add_arrow(origin, origin + scale * axis, (*color[:3], alpha), axis_radius, label)

    def add_ghost_mesh(
        self, qpos: Any, entity: Entity, *, alpha: float = 0.5, label: str | None = None
    ) -> None:
        """Draws a transparent copy of an entity.

        `qpos` has the root's position and quaternion if the entity floats, and then its joints.
        """
        if not isinstance(entity, Entity):
            raise ConfigError("A ghost is of an entity, such as env.scene.entity('robot').")
        pose, width = _tensor(qpos), entity.num_joints + (0 if entity.is_fixed_base else 7)
        if pose.shape != (width,):
            raise _misfit(label, f"a qpos of {width} numbers for '{entity.name}'", pose)
        if pose.isfinite().all():
            color = _rgba((*_GHOST_COLOR, alpha), label)
            self.ghosts.append(unisim.Ghost(entity.name, pose, color))

    def clear(self) -> None:
        """Removes all that has been drawn."""
        self.markers.clear()
        self.ghosts.clear()

    def _add(
        self,
        kind: Literal["ellipsoid", "box", "cylinder", "arrow"],
        pos: Any,
        mat: Any,
        size: Any,
        color: Color,
        label: str | None,
    ) -> None:
        pos, mat, size = _vectors(pos, label), _matrices(mat, label), _vectors(size, label)
        count = _count(label, pos, mat, size)
        parts = [pos.expand(count, 3), mat.expand(count, 3, 3), size.expand(count, 3)]
        # An arrow may have no length, and an environment that diverges has no finite position.
        shown = (pos + size + mat.sum(-1)).isfinite().all(1) & (size > 0).all(1)
        pos, mat, size = (part[shown] for part in parts)
        self.markers.append(unisim.Markers(kind, pos, mat, size, _rgba(color, label)))


def _span(start: Any, end: Any, radius: float, label: str | None) -> tuple[Tensor, Tensor, Tensor]:
    """The start, the orientation whose z axis points to the end, and two radii and the length."""
    start, end = _vectors(start, label), _vectors(end, label)
    _count(label, start, end)
    x, y, z = (end - start).unbind(1)
    length, zero = (end - start).norm(dim=1), torch.zeros_like(z)
    quat = torch.stack([length + z, -y, x, zero], dim=1)
    # Every half turn takes up to straight down, so the shortest turn has no axis there.
    norm = quat.norm(dim=1, keepdim=True)
    quat = torch.where(norm > 1e-6 * length[:, None], quat / norm, torch.eye(4)[1])
    radii = zero + float(radius)
    return start, matrix_from_quat(quat), torch.stack([radii, radii, length], dim=1)


def _tensor(values: Any) -> Tensor:
    return torch.as_tensor(values).detach().to("cpu", torch.float32, copy=True)


def _vectors(values: Any, label: str | None) -> Tensor:
    found = _tensor(values)
    if found.shape[-1:] != (3,):
        raise _misfit(label, "vectors of 3 numbers", found)
    return found.reshape(-1, 3)


def _matrices(values: Any, label: str | None) -> Tensor:
    found = _tensor(values)
    if found.shape[-2:] != (3, 3) and found.shape[-1:] != (9,):
        raise _misfit(label, "a rotation matrix of 3 by 3", found)
    return found.reshape(-1, 3, 3)


def _count(label: str | None, *parts: Tensor) -> int:
    """The number of shapes. A part with one value serves for all."""
    counts = {len(part) for part in parts} - {1}
    if len(counts) > 1:
        raise ConfigError(f"{_name(label)} has arguments for {sorted(counts)} shapes at once.")
    return counts.pop() if counts else 1


def _rgba(color: Color, label: str | None) -> tuple[float, float, float, float]:
    if len(color) not in (3, 4) or not all(0 <= part <= 1 for part in color):
        raise ConfigError(f"{_name(label)} needs a colour of 3 or 4 numbers from 0 to 1: {color}.")
    red, green, blue, opacity = map(float, (*color, 1)[:4])
    return red, green, blue, opacity


def _misfit(label: str | None, wanted: str, found: Tensor) -> ConfigError:
    return ConfigError(f"{_name(label)} needs {wanted}, not the shape {tuple(found.shape)}.")


def _name(label: str | None) -> str:
    return f"The shape '{label}'" if label else "A shape"
