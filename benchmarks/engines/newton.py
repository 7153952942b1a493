"""Newton alone, for the step ratio."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch


def engine_alone(backend: Any) -> Callable[[torch.Tensor, int], None]:
    """Steps the backend's own solver, recorded as a graph. Each step leaves body state current."""
    solver, state, control = backend._solver, backend._state, backend._control
    controls, graphs = backend._arrays["ctrl"], backend._graphs

    def substep() -> None:
        solver.step(state, state, control, None, backend.info.timestep)

    def advance(ctrl: torch.Tensor, substeps: int) -> None:
        controls.copy_(ctrl)
        for _ in range(substeps):
            graphs.run(substep)
        if controls.is_cuda:
            torch.cuda.synchronize(controls.device)

    return advance
