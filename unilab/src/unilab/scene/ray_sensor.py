"""Ray sensors. Vertical rays at the terrain are computed in Torch, and others by the engine."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import torch
from torch import Tensor

from unilab.config import Cfg, Positive, Probability
from unilab.errors import ConfigError
from unilab.scene.drawing import DebugVisualizer
from unilab.scene.ray_patterns import (
    DOWN,
    GridPatternCfg,
    LidarPatternCfg,
    PinholeCameraPatternCfg,
    RingPatternCfg,
)
from unilab.scene.sensors import (
    GeomGroups,
    ObjRef,
    SceneNames,
    Sensor,
    SensorCfg,
    require_room_for_rays,
)
from unisim import ObjectRef
from unisim.math import quat_apply, yaw_quat

if TYPE_CHECKING:
    from unilab.scene.scene import EntityScene

Pattern = GridPatternCfg | RingPatternCfg | PinholeCameraPatternCfg | LidarPatternCfg
Rgba = tuple[Probability, Probability, Probability, Probability]
_DRAWN_GROUPS, _ALL_GROUPS = (0, 1, 2), (0, 1, 2, 3, 4, 5)


@dataclass(kw_only=True)
class RayVizCfg(Cfg):
    """How a ray sensor is drawn."""

    hit_sphere_color: Rgba = (0.75, 0.2, 0.8, 1.0)
    """The colour of the dot where a ray hits."""
    show_rays: bool = False
    """Draw a line from the frame to each hit."""
    hit_color: Rgba = (0.0, 1.0, 0.0, 0.8)
    """The colour of those lines."""


@dataclass(kw_only=True)
class RayCastSensorCfg(SensorCfg):
    """Casts rays from bodies, sites or geoms."""

    VizCfg = RayVizCfg

    frame: ObjRef | tuple[ObjRef, ...]
    """The body, site or geom that carries the rays, or several of them."""
    pattern: Pattern = field(default_factory=GridPatternCfg)
    """The layout of the rays around each frame."""
    ray_alignment: Literal["yaw", "world", "base"] = "yaw"
    """The pattern turns with the frame's heading, not at all, or with the whole frame."""
    max_distance: Positive = 10.0
    """The length of a ray, in metres. What lies beyond it is a miss."""
    include_geom_groups: GeomGroups | Literal["auto"] | None = "auto"
    """The groups of the geoms that rays see, or `None` for all. The terrain is in group 0.

    With `auto`, rays that are always vertical see the terrain alone, which is quicker and works on
    every engine. Other rays see the groups 0 to 2.
    """
    exclude_parent_body: bool = True
    """Rays pass through the geoms of the body that carries them."""
    debug_vis: bool = False
    """Draw it from the start in the viewer, and in videos."""
    viz: RayVizCfg = field(default_factory=RayVizCfg)
    """How it is drawn."""

    def validate(self) -> None:
        if not self.frame:
            raise ConfigError("A ray sensor needs at least one frame.")

    @property
    def seen_groups(self) -> tuple[int, ...] | None:
        """The geom groups that the rays see, or `None` if that is the terrain alone."""
        if self.include_geom_groups != "auto":
            return self.include_geom_groups or _ALL_GROUPS
        is_down = tuple(vars(self.pattern).get("direction", ())) == DOWN
        return None if is_down and self.ray_alignment != "base" else _DRAWN_GROUPS

    def sees_visual_parts(self, groups: Collection[int]) -> bool:
        return any(group in groups for group in self.seen_groups or ())

    def build(self, scene: EntityScene) -> Sensor:
        return RayCastSensor(self, scene)


@dataclass(kw_only=True)
class TerrainHeightSensorCfg(RayCastSensorCfg):
    """A ray sensor that also gives the height of each frame above the ground."""

    pattern: Pattern = field(default_factory=lambda: GridPatternCfg(size=(0, 0)))
    """The layout of the rays around each frame. The default is a single ray."""
    reduction: Literal["min", "max", "mean", "none"] = "min"
    """How the heights from a frame's rays are combined. `none` keeps them all."""

    def build(self, scene: EntityScene) -> Sensor:
        return TerrainHeightSensor(self, scene)


@dataclass
class RayCastData:
    """The readings of a ray sensor. Rays are in the order of their frames.

    Rays that see the terrain alone find it above the frame too, at a distance of 0. They have no
    normals, and do not read the frames' orientations.
    """

    distances: Tensor
    """`(num_envs, rays)`, in metres, or -1 for a miss."""
    hit_pos_w: Tensor
    """`(num_envs, rays, 3)`. For a miss of a ray that sees bodies, it is the ray's origin."""
    frame_pos_w: Tensor
    """`(num_envs, frames, 3)`."""
    heights: Tensor | None = None
    """Of a `TerrainHeightSensor`: `(num_envs, frames)`, from 0 to `max_distance`."""
    normals_w: Tensor | None = None
    """`(num_envs, rays, 3)`: the normal of what was hit, or zeros for a miss."""
    frame_quat_w: Tensor | None = None
    """`(num_envs, frames, 4)`."""

    @property
    def pos_w(self) -> Tensor:
        """The origin of the first frame."""
        return self.frame_pos_w[:, 0]

    @property
    def quat_w(self) -> Tensor | None:
        """The orientation of the first frame."""
        return None if self.frame_quat_w is None else self.frame_quat_w[:, 0]


class TerrainHeightData(RayCastData):
    """The readings of a `TerrainHeightSensor`, which have `heights`."""


class RayCastSensor(Sensor):
    """What a `RayCastSensorCfg` makes."""

    _data_class = RayCastData

    def __init__(self, cfg: RayCastSensorCfg, scene: EntityScene) -> None:
        self.cfg, names, offsets = cfg, SceneNames(scene.cfg), cfg.pattern.rays()[0]
        named = [cfg.frame] if isinstance(cfg.frame, ObjRef) else cfg.frame
        frames = [frame.resolve(names) for frame in named]
        self.num_frames, self.num_rays_per_frame = len(frames), len(offsets)
        self.num_rays = self.num_frames * self.num_rays_per_frame
        self._engine_rays = None if cfg.seen_groups is None else _EngineRays(cfg, scene, frames)
        if self._engine_rays is None:
            bind = scene.sim.backend.bind_height_scanner
            self._scanner = bind(frames, offsets[:, :2], cfg.ray_alignment)
        else:
            self.fusable = False

    @property
    def data(self) -> RayCastData:
        """The present readings, as new tensors."""
        if self._engine_rays is not None:
            data = self._data_class(**self._engine_rays.cast())
            below = data.hit_pos_w[..., 2].unflatten(1, (self.num_frames, -1))
            drop = (data.frame_pos_w[..., 2:] - below).flatten(1)
            drop = drop.masked_fill(data.distances < 0, self.cfg.max_distance)
            data.heights = self._heights(drop.view_as(below))
            return data
        scan = self._scanner.scan()
        drop = scan.frame_pos[..., 2:] - scan.points[..., 2]
        hit = scan.hit & (drop <= self.cfg.max_distance)
        distances = torch.where(hit, drop.clamp(min=0), -1.0).flatten(1)
        return self._data_class(
            distances, scan.points.flatten(1, 2), scan.frame_pos, self._heights(drop)
        )

    def debug_vis(self, visualizer: DebugVisualizer) -> None:
        """Draws a dot where each ray hits."""
        data, index, viz = self.data, visualizer.env_idx, self.cfg.viz
        hit = data.distances[index] >= 0
        visualizer.add_sphere(data.hit_pos_w[index, hit], 0.012, viz.hit_sphere_color)
        if viz.show_rays:
            starts = data.frame_pos_w[index].repeat_interleave(self.num_rays_per_frame, dim=0)
            visualizer.add_cylinder(starts[hit], data.hit_pos_w[index, hit], 0.002, viz.hit_color)

    def _heights(self, drop: Tensor) -> Tensor | None:
        return None


class TerrainHeightSensor(RayCastSensor):
    """A ray sensor whose data also has `heights`, the height of each frame above the ground."""

    cfg: TerrainHeightSensorCfg
    _data_class = TerrainHeightData

    def _heights(self, drop: Tensor) -> Tensor:
        heights = drop.clamp(0, self.cfg.max_distance)
        if self.cfg.reduction == "none":
            return heights
        if self.cfg.reduction == "mean":
            return heights.mean(-1)
        return heights.amin(-1) if self.cfg.reduction == "min" else heights.amax(-1)


class _EngineRays:
    """Rays that the engine casts, once for each state in which they are read."""

    def __init__(self, cfg: RayCastSensorCfg, scene: EntityScene, frames: list[ObjectRef]) -> None:
        backend = self._backend = scene.sim.backend
        if not backend.get_scene_capabilities().rays:
            raise backend.unsupported(
                "rays that see bodies. Vertical ones with include_geom_groups='auto' need none"
            )
        bodies = [backend.info.body_of(frame) for frame in frames]
        self._cfg = cfg
        self._pattern = torch.stack(cfg.pattern.rays()).to(scene.device)[:, None, None]
        require_room_for_rays(scene.num_envs, len(frames) * self._pattern.shape[-2])
        found = [(frame.type, backend.info.index(frame.type, frame.name)) for frame in frames]
        self._pos, self._quat = (
            [backend.get_view(f"{kind}_{part}")[:, index] for kind, index in found]
            for part in ("pos", "quat")
        )
        each = [body for body in bodies for _ in range(self._pattern.shape[-2])]
        self._excluded = each if cfg.exclude_parent_body else None
        self._readings: dict[str, Tensor] = {}
        scene.sim.transaction.caches.append(self._readings)

    def cast(self) -> dict[str, Tensor]:
        """New tensors, by the names of `RayCastData`."""
        if not self._readings:
            self._readings.update(self._cast())
        return {name: values.clone() for name, values in self._readings.items()}

    def _cast(self) -> dict[str, Tensor]:
        cfg, pos, quat = self._cfg, torch.stack(self._pos, 1), torch.stack(self._quat, 1)
        pattern = self._pattern.expand(2, *pos.shape[:2], -1, 3)
        if cfg.ray_alignment != "world":
            turn = yaw_quat(quat) if cfg.ray_alignment == "yaw" else quat
            pattern = quat_apply(turn.unsqueeze(2), pattern)
        origins, directions = (
            (pos.unsqueeze(2) + pattern[0]).flatten(1, 2),
            pattern[1].flatten(1, 2),
        )
        hits = self._backend.cast_rays(origins, directions, cfg.seen_groups, self._excluded)
        is_hit = (hits.geom >= 0) & (hits.distance <= cfg.max_distance)
        return {
            "distances": torch.where(is_hit, hits.distance, -1.0),
            "hit_pos_w": origins + directions * (hits.distance * is_hit).unsqueeze(-1),
            "normals_w": hits.normal * is_hit.unsqueeze(-1),
            "frame_pos_w": pos,
            "frame_quat_w": quat,
        }
