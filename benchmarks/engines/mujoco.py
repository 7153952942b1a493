"""MuJoCo alone, for the step ratio."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torch import Tensor


def engine_alone(backend: Any) -> Callable[[Tensor, int], None]:
    """Steps the backend's batch, with its bound outputs and its refresh, and nothing of ours."""
    batch, stage = backend._batch, backend._stage

    def advance(ctrl: Tensor, substeps: int) -> None:
        batch.ctrl = ctrl.cpu().numpy()
        batch.step(nstep=substeps, stage=stage)

    return advance
