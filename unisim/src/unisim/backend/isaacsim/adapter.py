"""The `isaacsim` backend, on Isaac Sim 6. Not run."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from unisim.backend.families.physx.adapter import PhysxBackend
from unisim.backend.isaacsim.usd import stage_text


class IsaacSimBackend(PhysxBackend):
    """All environments are one USD stage, and each environment a collision group."""

    _world = Path(__file__).with_name("engine.py")

    def _export(self, folder: Path, description: dict[str, Any]) -> dict[str, Any]:
        path = folder / "scene.usda"
        path.write_text(stage_text(self.scene, self._parameters, description), encoding="utf-8")
        return {"stage": path.name}
