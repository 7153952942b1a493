"""Drake alone, for the step ratio."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torch import Tensor


def engine_alone(backend: Any) -> Callable[[Tensor, int], None]:
    """Sets each simulator's input and advances it, on the backend's threads, and reads nothing."""
    engine = backend._engine

    def advance(ctrl: Tensor, substeps: int) -> None:
        efforts, forces = engine.inputs(ctrl.cpu().numpy())

        def step(row: int) -> None:
            engine.simulations[row].drive(efforts[row], forces[row])
            engine.simulations[row].advance(substeps)

        engine.pool.run(step, range(len(efforts)))

    return advance
