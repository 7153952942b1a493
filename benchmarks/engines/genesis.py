"""Genesis alone, for the step ratio."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch


def engine_alone(backend: Any) -> Callable[[torch.Tensor, int], None]:
    """Steps the engine of `backend` with Genesis's own servos and friction rule.

    The adapter's kernels for actuators, wrenches and surfaces are left out, so they count as
    overhead. The backend can still be reset afterwards, but must not be stepped.
    """
    engine, actuators = backend._engine, backend.info.actuators
    solver, device = engine.solver, backend.device
    dofs = [backend.info.joints[actuator.joint].qvel_adr for actuator in actuators]
    if len(set(dofs)) < len(dofs):
        raise ValueError("Genesis alone cannot drive one joint with two actuators.")
    dofs = torch.tensor(dofs, dtype=torch.int32, device=device)
    gain, bias, stiffness, damping, gear, low, high, *forces = engine.actuators.unbind(-1)
    rest = backend.get_model_constant("qpos0")[
        :, [backend.info.joints[actuator.joint].qpos_adr for actuator in actuators]
    ]
    stiffness, damping = stiffness * gear**2, damping * gear**2
    solver.collider.after_detection = None
    solver.set_dofs_act_gain(gain * gear, dofs)
    solver.set_dofs_act_bias(bias * gear - stiffness * rest, -stiffness, -damping, dofs)
    solver.set_dofs_force_range(*(torch.stack(forces) * gear).sort(0).values, dofs)

    def advance(ctrl: torch.Tensor, substeps: int) -> None:
        solver.control_dofs_position(ctrl.clamp(low, high), dofs)
        for _ in range(substeps):
            engine.integrate()
        if device.type == "cuda":
            torch.cuda.synchronize(device)

    return advance
