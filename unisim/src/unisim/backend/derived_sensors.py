"""Sensors that follow from published state, for adapters whose engine does not compute them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from unisim.backend.derived import Recipe
from unisim.scene.info import SensorInfo

if TYPE_CHECKING:
    from unisim.backend.base import SimBackend


def sensor_recipe(backend: SimBackend[Any], sensor: SensorInfo) -> Recipe | None:
    """The recipe of `sensor`, or `None` if published state does not determine it."""
    if sensor.kind in ("jointpos", "jointvel") and sensor.obj is not None and not sensor.cutoff:
        joint = backend.info.joints[backend.info.index("joint", sensor.obj.name)]
        field, adr = (
            ("qpos", joint.qpos_adr) if sensor.kind == "jointpos" else ("qvel", joint.qvel_adr)
        )
        view = backend.get_view(field)
        return lambda: view[:, adr : adr + 1]
    return None
