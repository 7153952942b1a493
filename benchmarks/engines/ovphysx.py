"""PhysX alone, for the step ratio. Importing this gives every `ovphysx` backend its worker."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch import Tensor

from unisim.backend.ovphysx.adapter import OvphysxBackend

OvphysxBackend._engine = f"{Path(__file__).with_name('ovphysx_worker.py')}:Engine"


def engine_alone(backend: Any) -> Callable[[Tensor, int], None]:
    """Steps PhysX in the backend's worker, which costs one message.

    The drives' targets are worked out once and held, so the adapter's work on them at each substep
    counts as overhead. The backend can still be reset afterwards, but must not be stepped.
    """
    backend._worker.call("write_at_commits")

    def advance(ctrl: Tensor, substeps: int) -> None:
        backend._write("ctrl", slice(None), ctrl.cpu().numpy())
        backend._worker.call("advance_alone", substeps)

    return advance
