"""The worker's engine of `ovphysx`, with what `engines/ovphysx.py` needs to time PhysX alone."""

from __future__ import annotations

import importlib.util
import sys
from pathlib import Path
from typing import Any

# The worker's script lies in families/worker/remote, and this interpreter has no unisim.
_path = Path(sys.argv[0]).parents[2] / "physx" / "engine.py"
_spec = importlib.util.spec_from_file_location("physx_engine", _path)
physx = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(physx)


class Engine(physx.Engine):
    _eager = False

    def write_at_commits(self) -> None:
        """Otherwise a state reaches PhysX with the next step, and would count as its time."""
        self._eager = True

    def refresh(self, rows: Any, model_changed: bool) -> None:
        if self._eager:
            self._flush()

    def advance_alone(self, substeps: int) -> None:
        self._world.step(*self._drive_inputs(), None)
        for _ in range(substeps - 1):
            self._world._runtime.simulate()
