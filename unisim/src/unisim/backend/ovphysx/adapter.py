"""The `ovphysx` backend: Isaac Sim's PhysX runtime as a wheel."""

from __future__ import annotations

from pathlib import Path

import torch

from unisim.backend.families.physx.adapter import StageBackend


class OvphysxBackend(StageBackend):
    """It steps on the CPU, wherever its tensors are."""

    _runtime = Path(__file__).with_name("engine.py")
    _idle_seconds = 5.0

    def _engine_device(self) -> torch.device:
        return torch.device("cpu")
