"""SuperDex alone, for the step ratio."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torch import Tensor


def engine_alone(backend: Any) -> Callable[[Tensor, int], None]:
    """Steps each row's scene on the backend's threads, and reads nothing back.

    The actuators' forces are worked out once and held, so the adapter's work at each substep
    counts as overhead. The backend can still be reset afterwards, but must not be stepped.
    """
    engine, timestep = backend._engine, backend.scene.model.opt.timestep

    def advance(ctrl: Tensor, substeps: int) -> None:
        engine.fields["ctrl"][...] = ctrl.cpu().numpy()
        engine.actuate()

        def step(index: int) -> None:
            row = engine.rows[index]
            for actor, dofs, _, _, force in row.parts:
                actor.set_external_forces_on_dofs(dofs, force)
            for _ in range(substeps):
                row.scene.step(timestep)

        engine.pool.run(step, range(backend.num_envs))

    return advance
