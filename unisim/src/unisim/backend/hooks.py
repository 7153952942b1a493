"""What an adapter supplies: only what its engine alone can do."""

from __future__ import annotations

import abc
from collections.abc import Mapping
from typing import Any, Generic, TypeVar

from torch import Tensor

from unisim.backend.rays import Rays

Array = TypeVar("Array")
"""`numpy.ndarray` in a `HostBridge`, and `torch.Tensor` in a `DeviceBackend`."""


class EngineHooks(abc.ABC, Generic[Array]):
    """The methods that an adapter implements. Only `SimBackend` calls them.

    Everything is in the scene's order and conventions, and has been validated. In a `HostBridge`,
    `rows` is sorted indices or `slice(None)`, and arrays hold those environments alone. In a
    `DeviceBackend`, `rows` is a mask (which may be empty) or `None` for all, arrays have full
    width and hold the committed values in the other environments, and no hook may wait for the
    device.

    A commit calls `_restart`, `_write`, `_write_state` and `_refresh`, in that order.
    """

    @abc.abstractmethod
    def _load(self) -> None:
        """Builds the engine's scene from `self.scene`. A commit of the default state follows."""

    @abc.abstractmethod
    def _advance(self, substeps: int, last: bool) -> None:
        """Steps every environment. After the `last` call, poses and velocities must be current."""

    @abc.abstractmethod
    def _read(self, field: str, rows: Any) -> Array:
        """A required field, or a declared field or sensor. The result is copied at once."""

    @abc.abstractmethod
    def _write(self, field: str, rows: Any, values: Array) -> None:
        """Sets an input field or a declared model field."""

    @abc.abstractmethod
    def _write_state(self, rows: Any, qpos: Array, qvel: Array) -> None:
        """Sets positions and velocities."""

    @abc.abstractmethod
    def _restart(self, rows: Any) -> None:
        """Forgets the past of these environments: warm start, activations and errors."""

    @abc.abstractmethod
    def _refresh(self, rows: Any, model_changed: bool) -> None:
        """Makes `_read` current for the environments, and changes the future of no environment."""

    def _enable(self, field: str) -> None:
        """Prepares to read `field`, after `_load`. A `_refresh` follows."""

    def _check_writes(self, writes: Mapping[str, Tensor]) -> None:
        """Raises for values that the engine cannot take, before a commit changes anything.

        Each tensor is a whole field: what is staged, over what was committed.
        """

    def _failed(self) -> Array | None:
        """A mask of the environments in which the last step failed, if the engine can tell."""
        return None

    def _cast_rays(self, rays: Rays) -> tuple[Any, Any, Any]:
        """Distances, geom ids and normals, as arrays or tensors. It is for those that declare rays.

        A miss has the distance -1, the geom -1 and a normal of zeros.
        """
        raise NotImplementedError

    def _check_capacity(self) -> None:
        """Raises `CapacityError` if contacts or constraints were dropped. It may wait."""

    def _save(self) -> dict[str, Tensor]:
        """Copies of whatever the future depends on beyond the published state and the inputs."""
        return {}

    def _restore(self, state: dict[str, Tensor]) -> None:
        """Undoes `_save`, after the published state and the inputs have been written."""
