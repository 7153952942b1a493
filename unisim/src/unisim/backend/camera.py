"""A camera of a `visual` scene. Depth and segmentation come from the engine's rays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol

import torch
from torch import Tensor

from unisim.backend.rays import RayHits
from unisim.backend.runtime.reader import BackendReader
from unisim.errors import InvalidRequestError
from unisim.math import matrix_from_quat, quat_apply, quat_mul

NEAR = 0.01
"""What is nearer to a camera than this many metres is not seen."""


class ColorRenderer(Protocol):
    """What takes the colour images of one camera."""

    def take(self, textures: bool, shadows: bool) -> Tensor:
        """A new tensor, as `Camera.color` gives it."""

    def close(self) -> None: ...


class Camera:
    """Get one from `SimBackend.bind_camera`. Row 0 of an image is its top.

    Attributes:
        index: Its place in `SceneInfo.cameras`.
    """

    def __init__(
        self,
        backend: BackendReader,
        cast_rays: Callable[..., RayHits],
        make_renderer: Callable[[Camera], ColorRenderer],
        name: str,
        width: int,
        height: int,
        groups: Sequence[int],
    ) -> None:
        if not backend.scene.spec.visual:
            raise InvalidRequestError("A camera needs a scene with visual=True.")
        if min(width, height) < 1:
            raise InvalidRequestError(f"An image cannot be {width} by {height} pixels.")
        model, index = backend.scene.model, backend.info.index("camera", name)
        if model.cam_mode[index] or model.cam_distortion[index].any():
            raise backend.unsupported(f"camera '{name}', which tracks a body or distorts its image")
        self._backend, self.index, self.groups = backend, index, tuple(groups)
        self.width, self.height, self._cast_rays = width, height, cast_rays
        self._is_orthographic = bool(model.cam_projection[index])
        self._sensor_size = model.cam_sensorsize[index].tolist()
        body = int(model.cam_bodyid[index])
        self._body = [backend.get_view(f"body_{part}")[:, body] for part in ("pos", "quat")]
        self._pos, self._quat, self._fovy, self._intrinsic = (
            backend.get_view(f"cam_{part}")[:, index]
            for part in ("pos", "quat", "fovy", "intrinsic")
        )
        across = (torch.arange(width) + 0.5) / width * 2 - 1
        up = 1 - (torch.arange(height) + 0.5) / height * 2
        self._pixels = torch.cartesian_prod(up, across).flip(1).to(backend.device)
        """From -1 to 1, rightwards and upwards."""
        self._make_renderer = make_renderer
        self._renderer: ColorRenderer | None = None

    def pose(self) -> tuple[Tensor, Tensor]:
        """The position and the quaternion, in the world frame."""
        pos, quat = self._body
        return pos + quat_apply(quat, self._pos), quat_mul(quat, self._quat)

    def depth_and_geoms(self) -> tuple[Tensor, Tensor]:
        """Two images `(num_envs, height, width)`, of the state that is published now.

        The depth is in metres along the camera's axis, and a geom is a place in `SceneInfo.geoms`.
        Where nothing is seen, they are 0 and -1.
        """
        pos, quat = self.pose()
        right, up, back = matrix_from_quat(quat).unsqueeze(1).unbind(-1)
        x, y = self._image_plane().unsqueeze(-1).unbind(-2)
        sideways = x * right + y * up
        if self._is_orthographic:
            origins, reach = pos.unsqueeze(1) + sideways, -back.expand_as(sideways)
        else:
            origins, reach = pos.unsqueeze(1), sideways - back
        length = reach.norm(dim=-1, keepdim=True)
        hits = self._cast_rays(origins + NEAR * reach, reach / length, self.groups)
        depth = torch.where(hits.geom < 0, 0, NEAR + hits.distance / length.squeeze(-1))
        shape = (-1, self.height, self.width)
        return depth.view(shape), hits.geom.view(shape)

    def color(self, textures: bool = True, shadows: bool = False) -> Tensor:
        """`(num_envs, height, width, 3)`, uint8, of the state that is published now."""
        if self._renderer is None:
            self._renderer = self._make_renderer(self)
        return self._renderer.take(textures, shadows)

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
            self._renderer = None

    def _image_plane(self) -> Tensor:
        """`(num_envs, pixels, 2)`: how far right and up each pixel is, one metre ahead."""
        if all(self._sensor_size):
            focal, principal = self._intrinsic.unsqueeze(1).chunk(2, dim=-1)
            half_size = self._pixels.new_tensor(self._sensor_size) / 2
            return (self._pixels * half_size + principal * focal.new_tensor([1, -1])) / focal
        half = self._fovy / 2
        half = half if self._is_orthographic else half.deg2rad().tan()
        return self._pixels * torch.stack([half * (self.width / self.height), half], 1).unsqueeze(1)
