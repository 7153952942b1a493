"""The `isaacsim` backend, on Isaac Sim 6. Not run."""

from __future__ import annotations

from pathlib import Path

from unisim.backend.families.physx.adapter import StageBackend


class IsaacSimBackend(StageBackend):
    """Each backend starts an application of its own."""

    _runtime = Path(__file__).with_name("engine.py")
