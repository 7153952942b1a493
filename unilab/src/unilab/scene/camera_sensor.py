"""Cameras that give colour, depth and segmentation."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor

import unisim
from unilab.config import Finite, Positive, Size
from unilab.errors import ConfigError
from unilab.scene.sensors import GeomGroups, Sensor, SensorCfg, require_room_for_rays

if TYPE_CHECKING:
    from unilab.scene.scene import EntityScene

DataTypes = Annotated[tuple[Literal["rgb", "depth", "segmentation"], ...], Field(min_length=1)]
_GEOM = 5
"""MuJoCo's number for that type of object."""


@dataclass(kw_only=True)
class CameraSensorCfg(SensorCfg):
    """One of a model's cameras, or a new one. It looks along its negative z axis, with y up."""

    camera_name: str | None = None
    """The model's camera, such as `robot/wrist`. `None` adds one, by the next five keys."""
    parent_body: str | None = None
    """The body that carries the new camera, such as `robot/hand`. `None` is the world."""
    pos: tuple[Finite, Finite, Finite] = (0.0, 0.0, 1.0)
    """Its position in that body's frame, in metres."""
    quat: tuple[Finite, Finite, Finite, Finite] = (1.0, 0.0, 0.0, 0.0)
    """Its orientation in that body's frame, as a `wxyz` quaternion."""
    fovy: Positive | None = None
    """Its vertical field of view in degrees, or the image's height in metres. `None` is 45."""
    orthographic: bool = False
    """Give it parallel rays, with `fovy` in metres."""
    width: Size = 160
    """The width of an image, in pixels."""
    height: Size = 120
    """The height of an image, in pixels."""
    data_types: DataTypes = ("rgb",)
    """The images to give. Only MJWarp draws colour in batches. Elsewhere it is very slow."""
    use_textures: bool = True
    """Draw textures in colour images."""
    use_shadows: bool = False
    """Draw shadows in colour images."""
    enabled_geom_groups: GeomGroups = (0, 1, 2)
    """The groups of the geoms that it sees."""

    def validate(self) -> None:
        if not self.orthographic and (self.fovy or 0) >= 180:
            raise ConfigError(f"fovy is in degrees, and must be under 180, not {self.fovy:g}.")
        if not any(self.quat):
            raise ConfigError("quat is zero. Give a quaternion, such as [1, 0, 0, 0].")

    def declare_cameras(self) -> Sequence[unisim.CameraSpec]:
        if self.camera_name is not None:
            return ()
        camera = unisim.CameraSpec(
            name=self.name,
            body=self.parent_body or "world",
            pos=self.pos,
            quat=self.quat,
            fovy=self.fovy or 45,
            orthographic=self.orthographic,
        )
        return [camera]

    def sees_visual_parts(self, groups: Collection[int]) -> bool:
        return True

    def build(self, scene: EntityScene) -> Sensor:
        return CameraSensor(self, scene)


@dataclass
class CameraSensorData:
    """The images of a camera sensor, with row 0 on top. One that it does not give is `None`."""

    rgb: Tensor | None = None
    """`(num_envs, height, width, 3)`, uint8."""
    depth: Tensor | None = None
    """`(num_envs, height, width, 1)`: metres along the camera's axis, or 0 for the sky."""
    segmentation: Tensor | None = None
    """`(num_envs, height, width, 2)`, int32: a geom's id in the scene and 5, or -1 for the sky."""


class CameraSensor(Sensor):
    """What a `CameraSensorCfg` makes. It takes an image when one is read, once for each state."""

    fusable = False

    def __init__(self, cfg: CameraSensorCfg, scene: EntityScene) -> None:
        require_room_for_rays(scene.num_envs, cfg.width * cfg.height)
        self.cfg, self.camera_name = cfg, cfg.camera_name or cfg.name
        self._camera = scene.sim.backend.bind_camera(
            self.camera_name, cfg.width, cfg.height, cfg.enabled_geom_groups
        )
        self._images: dict[str, Tensor] = {}
        scene.sim.transaction.caches.append(self._images)

    @property
    def data(self) -> CameraSensorData:
        """The present images, as new tensors."""
        return CameraSensorData(**{kind: self.read(kind).clone() for kind in self.cfg.data_types})

    def read(self, kind: str) -> Tensor:
        """One of the images of `data`, with no copy. Do not edit it."""
        images = self._images
        if kind not in images and kind == "rgb":
            images[kind] = self._camera.color(self.cfg.use_textures, self.cfg.use_shadows)
        elif kind not in images:
            depth, geoms = self._camera.depth_and_geoms()
            images["depth"] = depth.unsqueeze(-1)
            if "segmentation" in self.cfg.data_types:
                types = torch.where(geoms < 0, -1, _GEOM)
                images["segmentation"] = torch.stack([geoms, types], dim=-1).int()
        return images[kind]
