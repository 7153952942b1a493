"""What a backend can do, as data. Callers branch on these, never on a backend's name."""

from __future__ import annotations

import enum
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from unisim.backend.fields import MODEL_FIELDS

When: TypeAlias = Literal["init", "reset", "interval"]
"""Before the first step; with the start of an episode; or in the middle of one."""

ANY_TIME: frozenset[When] = frozenset({"init", "reset", "interval"})


class DataPlane(enum.Enum):
    """Where an engine keeps its state."""

    HOST_BRIDGE = "host_bridge"
    """On the CPU. State crosses to Torch in packed transfers."""
    DEVICE_RESIDENT = "device_resident"
    """In memory that the engine shares with Torch."""


@dataclass(frozen=True, kw_only=True)
class TensorLifecycleCapabilities:
    data_plane: DataPlane
    torch_devices: tuple[str, ...]
    """Device types on which it hands out tensors for training."""
    selected_reset: bool
    """`set_state_tensor` works."""
    packed_reset: bool
    """`bind_packed_reset` works."""
    packed_reset_mocap: bool
    """A transaction may move kinematic entities."""
    forces_after_reset: bool = True
    """If false, forces and accelerations read zero from a reset until the next step."""
    step_capture: bool = False
    """`bind_step_capture` works."""
    exact_checkpoints: bool = True
    """If false, the engine has state that it cannot save, so a restored run is only close."""


@dataclass(frozen=True, kw_only=True)
class DomainRandomizationCapabilities:
    fields: Mapping[str, frozenset[When]]
    """When each model field, and `push` and `body_wrench`, may change for an environment."""
    inexact: frozenset[str] = frozenset()
    """The fields whose writes leave rounding in that environment, even after they are undone."""

    def allows(self, field: str, when: When) -> bool:
        return when in self.fields.get(field, ())


@functools.cache  # Every commit asks for it.
def randomizes_all(
    but: tuple[str, ...] = (), also: tuple[str, ...] = ()
) -> DomainRandomizationCapabilities:
    """Of an engine that takes pushes, wrenches and all `MODEL_FIELDS` at any time."""
    every = (*MODEL_FIELDS, "push", "body_wrench", *also)
    fields = {field: ANY_TIME for field in every if field not in but}
    return DomainRandomizationCapabilities(fields=fields)


@dataclass(frozen=True, kw_only=True)
class SceneCapabilities:
    fields: frozenset[str]
    """The optional state fields that the adapter reads from its engine."""
    sensor_kinds: frozenset[str]
    """The sensor kinds that the adapter reads from its engine."""
    contact_fields: frozenset[str] = frozenset()
    contact_reductions: frozenset[str] = frozenset()
    variants: bool = False
    height_field: bool = False
    terrain_boxes: bool = False
    rays: bool = False
    """`cast_rays` and `bind_camera` work, and a scene may keep its visual parts."""


@dataclass(frozen=True, kw_only=True)
class PlayCapabilities:
    native_viewer: bool = False
    """`open_viewer` works."""
    state_playback: bool = True
    """`get_playback_state` works, so `Playback` can draw any environment."""
    native_video: bool = False
    """`render` works."""
