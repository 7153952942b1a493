"""MuJoCo alone, for the step ratio."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torch import Tensor


def engine_alone(backend: Any) -> Callable[[Tensor, int], None]:
    """Makes the two calls to `mujoco.batch` that the adapter makes, and nothing else of ours."""
    batch = backend._batch

    def advance(ctrl: Tensor, substeps: int) -> None:
        batch.ctrl = ctrl.cpu().numpy()
        batch.step(nstep=substeps)
        backend._update_poses(None)

    return advance
