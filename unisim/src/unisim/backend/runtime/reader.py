"""The half of `SimBackend` that only reads. The rest of the runtime needs no more than this."""

from __future__ import annotations

import abc
from collections.abc import Mapping
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from unisim.backend.capabilities import (
    DataPlane,
    DomainRandomizationCapabilities,
    PlayCapabilities,
    SceneCapabilities,
    TensorLifecycleCapabilities,
)
from unisim.backend.runtime.defaults import Defaults
from unisim.errors import UnsupportedError
from unisim.scene.info import SceneInfo, SensorInfo

if TYPE_CHECKING:
    from unisim.backend.profiles import TensorPlatformProfile
    from unisim.scene.compose import ComposedScene


class BackendReader(abc.ABC):
    """A backend's scene, capabilities, defaults and views."""

    _data_plane: DataPlane

    def __init__(
        self,
        scene: ComposedScene,
        profile: TensorPlatformProfile,
        device: torch.device,
        num_threads: int,
    ) -> None:
        self.scene, self.profile, self.name = scene, profile, profile.name
        self.info: SceneInfo = scene.info
        self.num_envs, self.device, self.num_threads = scene.num_envs, device, num_threads
        self.has_stepped = False
        self.declared_fields: set[str] = set()
        """The model fields that callers said they will write."""
        self._defaults = Defaults(scene, device)

    @abc.abstractmethod
    def get_view(self, field: str) -> Tensor:
        """The view of a field, such as `qpos`, `body_lin_vel`, `site_pos` or `body_mass`."""

    def get_tensor_capabilities(self) -> TensorLifecycleCapabilities:
        return TensorLifecycleCapabilities(
            data_plane=self._data_plane,
            torch_devices=self.profile.torch_devices,
            selected_reset=True,
            packed_reset=True,
            packed_reset_mocap=False,
        )

    def get_dr_capabilities(self) -> DomainRandomizationCapabilities:
        return DomainRandomizationCapabilities(fields={"push": frozenset({"reset", "interval"})})

    def get_scene_capabilities(self) -> SceneCapabilities:
        return SceneCapabilities(fields=frozenset(), sensor_kinds=frozenset())

    def get_play_capabilities(self) -> PlayCapabilities:
        return PlayCapabilities()

    def get_sensor_names(self) -> tuple[str, ...]:
        return tuple(self.info.sensors)

    def get_sensor_inventory(self) -> Mapping[str, SensorInfo]:
        return self.info.sensors

    def get_default(self, field: str) -> Tensor:
        """Each environment's default of an engine, input or model field. It never changes."""
        return self._defaults.tensor(field)

    def get_model_constant(self, name: str) -> Tensor:
        """Each environment's compiled value of a numeric `mjModel` array, such as `jnt_range`."""
        return self._defaults.to_tensor(self.scene.per_row(lambda model: getattr(model, name)))

    def get_model_values(self, field: str) -> Tensor:
        """The view of a model field, or its default if this backend cannot change it."""
        is_fixed = field not in self.get_dr_capabilities().fields
        return self.get_default(field) if is_fixed else self.get_view(field)

    def unsupported(self, what: str) -> UnsupportedError:
        """The error for something that this backend does not declare."""
        return UnsupportedError(f"Backend '{self.name}' does not support {what}.")
