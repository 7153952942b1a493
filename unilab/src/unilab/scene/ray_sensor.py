"""Sensors that look straight down at the terrain."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import torch
from torch import Tensor

from unilab.config import Cfg, NonNegative, Positive, Size
from unilab.errors import ConfigError
from unilab.scene.drawing import DebugVisualizer
from unilab.scene.sensors import ObjRef, SceneNames, Sensor, SensorCfg

if TYPE_CHECKING:
    from unilab.scene.scene import EntityScene


@dataclass(kw_only=True)
class GridPatternCfg(Cfg):
    """A grid of rays, centred on the frame, with x varying fastest."""

    size: tuple[NonNegative, NonNegative] = (1.0, 1.0)
    """The length and width of the grid, in metres."""
    resolution: Positive = 0.1
    """The distance between neighbouring rays, in metres."""

    def validate(self) -> None:
        if math.prod(extent / self.resolution + 1 for extent in self.size) > 2**14:
            raise ConfigError("The grid is over the limit of 16,384 rays. Raise its resolution.")

    def offsets(self) -> Tensor:
        x, y = (
            torch.arange(int(extent / self.resolution + 1e-6) + 1) * self.resolution - extent / 2
            for extent in self.size
        )
        return torch.cartesian_prod(y, x).flip(1)


@dataclass(kw_only=True)
class RingPatternCfg(Cfg):
    """A circle of rays around the frame."""

    radius: Positive = 0.1
    """The radius of the circle, in metres."""
    num_samples: Size = 8
    """The number of rays on the circle."""
    include_center: bool = True
    """Add a ray at the centre, which comes first."""

    @classmethod
    def single_ring(cls, **fields: Any) -> RingPatternCfg:
        """The constructor, under mjlab's name."""
        return cls(**fields)

    def offsets(self) -> Tensor:
        angles = torch.arange(self.num_samples) * (math.tau / self.num_samples)
        ring = self.radius * torch.stack([angles.cos(), angles.sin()], dim=1)
        return torch.cat([torch.zeros(int(self.include_center), 2), ring])


@dataclass(kw_only=True)
class RayCastSensorCfg(SensorCfg):
    """Casts rays straight down from bodies, sites or geoms. They hit only the terrain."""

    frame: ObjRef | tuple[ObjRef, ...]
    """The body, site or geom that carries the rays, or several of them."""
    pattern: GridPatternCfg | RingPatternCfg = field(default_factory=GridPatternCfg)
    """The layout of the rays around each frame."""
    ray_alignment: Literal["yaw", "world"] = "yaw"
    """`yaw` turns the pattern with the frame's heading, and `world` does not turn it."""
    max_distance: Positive = 10.0
    """The length of a ray, in metres. Ground beyond it is a miss."""

    def validate(self) -> None:
        if not self.frame:
            raise ConfigError("A ray sensor needs at least one frame.")

    def build(self, scene: EntityScene) -> Sensor:
        return RayCastSensor(self, scene)


@dataclass(kw_only=True)
class TerrainHeightSensorCfg(RayCastSensorCfg):
    """A ray sensor that also gives the height of each frame above the ground."""

    pattern: GridPatternCfg | RingPatternCfg = field(
        default_factory=lambda: GridPatternCfg(size=(0, 0))
    )
    """The layout of the rays around each frame. The default is a single ray."""
    reduction: Literal["min", "max", "mean", "none"] = "min"
    """How the heights from a frame's rays are combined. `none` keeps them all."""

    def build(self, scene: EntityScene) -> Sensor:
        return TerrainHeightSensor(self, scene)


@dataclass
class RayCastData:
    """The readings of a ray sensor. Rays are in the order of their frames."""

    distances: Tensor
    """`(num_envs, rays)`: 0 where the ground is above the frame, and -1 for a miss."""
    hit_pos_w: Tensor
    """`(num_envs, rays, 3)`: the surface of the ground, whether below the frame or above it."""
    frame_pos_w: Tensor
    """`(num_envs, frames, 3)`."""
    heights: Tensor | None = None
    """Of a `TerrainHeightSensor`: `(num_envs, frames)`, from 0 to `max_distance`."""

    @property
    def pos_w(self) -> Tensor:
        """The origin of the first frame."""
        return self.frame_pos_w[:, 0]


class RayCastSensor(Sensor):
    """A sensor of the ground's height, which a `RayCastSensorCfg` makes."""

    def __init__(self, cfg: RayCastSensorCfg, scene: EntityScene) -> None:
        self.cfg, names, offsets = cfg, SceneNames(scene.cfg), cfg.pattern.offsets()
        frames = [cfg.frame] if isinstance(cfg.frame, ObjRef) else cfg.frame
        self.num_frames, self.num_rays_per_frame = len(frames), len(offsets)
        self._scanner = scene.sim.backend.bind_height_scanner(
            [frame.resolve(names) for frame in frames], offsets, cfg.ray_alignment
        )

    @property
    def data(self) -> RayCastData:
        """The present readings, as new tensors."""
        scan = self._scanner.scan()
        drop = scan.frame_pos[..., 2:] - scan.points[..., 2]
        hit = scan.hit & (drop <= self.cfg.max_distance)
        distances = torch.where(hit, drop.clamp(min=0), -1.0).flatten(1)
        return RayCastData(
            distances, scan.points.flatten(1, 2), scan.frame_pos, self._heights(drop)
        )

    def debug_vis(self, visualizer: DebugVisualizer) -> None:
        """Draws a dot where each ray hits."""
        data, index = self.data, visualizer.env_idx
        hits = data.hit_pos_w[index, data.distances[index] >= 0]
        visualizer.add_sphere(hits, 0.012, (0.75, 0.2, 0.8))

    def _heights(self, drop: Tensor) -> Tensor | None:
        return None


class TerrainHeightSensor(RayCastSensor):
    """A ray sensor whose data also has `heights`, the height of each frame above the ground."""

    cfg: TerrainHeightSensorCfg

    def _heights(self, drop: Tensor) -> Tensor:
        heights = drop.clamp(0, self.cfg.max_distance)
        if self.cfg.reduction == "none":
            return heights
        if self.cfg.reduction == "mean":
            return heights.mean(-1)
        return heights.amin(-1) if self.cfg.reduction == "min" else heights.amax(-1)
