"""MuJoCo Warp alone, for the step ratio."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch


def engine_alone(backend: Any) -> Callable[[torch.Tensor, int], None]:
    """Steps the backend's own model and data with `mujoco_warp.step`, recorded as a graph."""
    import mujoco_warp as mjw
    import warp as wp

    model, data, graphs = backend._model, backend._data, backend._graphs
    controls = wp.to_torch(data.ctrl)

    def substep() -> None:
        mjw.step(model, data)

    def advance(ctrl: torch.Tensor, substeps: int) -> None:
        controls.copy_(ctrl)
        for _ in range(substeps):
            graphs.run(substep)
        graphs.run(backend._update_kinematics)
        if controls.is_cuda:
            torch.cuda.synchronize(controls.device)

    return advance
