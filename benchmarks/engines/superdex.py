"""SuperDex alone, for the step ratio."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torch import Tensor


def engine_alone(backend: Any) -> Callable[[Tensor, int], None]:
    """Steps each environment on the backend's threads, with the same second solves.

    The actuators' forces are worked out once and held, so the adapter's work on them at each
    substep counts as overhead. The backend can still be reset afterwards, but must not be stepped.
    """
    engine = backend._engine

    def advance(ctrl: Tensor, substeps: int) -> None:
        engine.fields["ctrl"][...] = ctrl.cpu().numpy()
        engine.actuate()

        def step(index: int) -> None:
            for _ in range(substeps):
                engine.rows[index].step()

        engine.pool.run(step, range(backend.num_envs))

    return advance
