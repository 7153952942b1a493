"""Motrix alone, for the step ratio."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torch import Tensor


def engine_alone(backend: Any) -> Callable[[Tensor, int], None]:
    """Steps each of the backend's batches, with its bound outputs, and nothing of ours."""
    batches = [(batch, backend.scene.row_model == i) for i, batch in enumerate(backend._batches)]

    def advance(ctrl: Tensor, substeps: int) -> None:
        for batch, rows in batches:
            batch.data.actuator_ctrls = ctrl.cpu().numpy()[rows]
            batch.model.step_n(batch.data, substeps)
            if batch.now.posed:
                batch.model.forward_kinematic(batch.data)
            batch.now.raw.execute(batch.data)

    return advance
