"""One contract for batched physics engines. Importing this package loads no engine."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from unisim.backend.base import SimBackend
from unisim.backend.camera import Camera
from unisim.backend.capabilities import (
    ANY_TIME,
    DataPlane,
    DomainRandomizationCapabilities,
    PlayCapabilities,
    SceneCapabilities,
    TensorLifecycleCapabilities,
    When,
)
from unisim.backend.capture import StepCapture
from unisim.backend.families.device import DeviceBackend
from unisim.backend.families.host import HostBridge
from unisim.backend.fields import (
    APPEARANCE_FIELDS,
    FORCE_FIELDS,
    INPUT_FIELDS,
    MODEL_FIELDS,
    REQUIRED_FIELDS,
    SENSOR_PREFIX,
    STRUCTURE_FIELDS,
    TENDON_FIELDS,
)
from unisim.backend.profiles import TensorPlatformProfile, get_profile, list_backends
from unisim.backend.rays import RayHits, Rays
from unisim.backend.registry import available_cores, create_backend, resolve_device
from unisim.backend.runtime.derived import FRAME_FIELDS
from unisim.backend.runtime.reset import Columns, PackedReset
from unisim.backend.runtime.rows import Rows, resolve_rows, row_mask
from unisim.backend.runtime.scene_reset import EntityState, SceneResetRequest, stage_entity_state
from unisim.backend.views import HeightScan, HeightScanner, SensorView
from unisim.errors import (
    CapacityError,
    InvalidRequestError,
    UnavailableError,
    UnisimError,
    UnsupportedError,
    WorkerError,
    suggest,
)
from unisim.markers import Ghost, Markers
from unisim.processes import ChildProcess, anonymous_file
from unisim.scene.declarations import (
    CONTACT_FIELDS,
    CONTACT_REDUCTIONS,
    CameraSpec,
    ContactSensorSpec,
    EntitySpec,
    EntityVariant,
    InitialState,
    ObjectRef,
    SceneSpec,
    SensorSpec,
    SimOptions,
    TerrainSpec,
)
from unisim.scene.info import (
    ActuatorInfo,
    BodyInfo,
    EntityInfo,
    FrameInfo,
    JointInfo,
    NameInfo,
    SceneInfo,
    SensorInfo,
)
from unisim.scene.terrain import Ground

if TYPE_CHECKING:
    from unisim.backend.families.worker.bridge import WorkerBackend
    from unisim.canvas import find_gl_backend
    from unisim.playback import Playback
    from unisim.scene.compose import ComposedScene
    from unisim.scene.loading import load_model
    from unisim.scene.packing import pack_model
    from unisim.scene.terrain_mesh import mesh_heights

__version__ = "0.1.0+core"

# These import MuJoCo, so they load on first use.
_LAZY = {
    "ComposedScene": "unisim.scene.compose",
    "Playback": "unisim.playback",
    "find_gl_backend": "unisim.canvas",
    "load_model": "unisim.scene.loading",
    "mesh_heights": "unisim.scene.terrain_mesh",
    "pack_model": "unisim.scene.packing",
    "WorkerBackend": "unisim.backend.families.worker.bridge",
}

# A type checker that saw this would accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'unisim' has no attribute '{name}'")
        return getattr(importlib.import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return __all__


__all__ = [
    "ANY_TIME",
    "APPEARANCE_FIELDS",
    "CONTACT_FIELDS",
    "CONTACT_REDUCTIONS",
    "FORCE_FIELDS",
    "FRAME_FIELDS",
    "INPUT_FIELDS",
    "MODEL_FIELDS",
    "REQUIRED_FIELDS",
    "SENSOR_PREFIX",
    "STRUCTURE_FIELDS",
    "TENDON_FIELDS",
    "ActuatorInfo",
    "BodyInfo",
    "Camera",
    "CameraSpec",
    "CapacityError",
    "ChildProcess",
    "Columns",
    "ComposedScene",
    "ContactSensorSpec",
    "DataPlane",
    "DeviceBackend",
    "DomainRandomizationCapabilities",
    "EntityInfo",
    "EntitySpec",
    "EntityState",
    "EntityVariant",
    "FrameInfo",
    "Ghost",
    "Ground",
    "HeightScan",
    "HeightScanner",
    "HostBridge",
    "InitialState",
    "InvalidRequestError",
    "JointInfo",
    "Markers",
    "NameInfo",
    "ObjectRef",
    "PackedReset",
    "PlayCapabilities",
    "Playback",
    "RayHits",
    "Rays",
    "Rows",
    "SceneCapabilities",
    "SceneInfo",
    "SceneResetRequest",
    "SceneSpec",
    "SensorInfo",
    "SensorSpec",
    "SensorView",
    "SimBackend",
    "SimOptions",
    "StepCapture",
    "TensorLifecycleCapabilities",
    "TensorPlatformProfile",
    "TerrainSpec",
    "UnavailableError",
    "UnisimError",
    "UnsupportedError",
    "When",
    "WorkerBackend",
    "WorkerError",
    "anonymous_file",
    "available_cores",
    "create_backend",
    "find_gl_backend",
    "get_profile",
    "list_backends",
    "load_model",
    "mesh_heights",
    "pack_model",
    "resolve_device",
    "resolve_rows",
    "row_mask",
    "stage_entity_state",
    "suggest",
]
