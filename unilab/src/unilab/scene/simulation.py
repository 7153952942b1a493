"""The backend of an environment, and its settings."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any, Literal

from torch import Tensor

import unisim
from unilab.config import Cfg, Finite, Positive, Size
from unilab.scene.transaction import ResetStateTransaction


@dataclass(kw_only=True)
class SimulationCfg(Cfg):
    """The engine, and solver settings with MuJoCo's meanings."""

    backend: str = "mujoco"
    """A name that `unilab list` shows."""
    device: str | None = None
    """Where tensors live. `None` is the backend's own choice, which is never a debug device."""
    num_threads: Size | None = None
    """For engines that step on the CPU. `None` takes every available core."""
    python: str | None = None
    """An interpreter in which a worker runs the engine. `None` uses one only where it must."""
    timestep: Positive = 0.005
    """Of one physics step, in seconds."""
    gravity: tuple[Finite, Finite, Finite] = (0.0, 0.0, -9.81)
    integrator: Literal["implicitfast", "euler"] = "implicitfast"
    iterations: Size = 10
    """The most that the constraint solver may take."""
    ls_iterations: Size = 20
    cone: Literal["pyramidal", "elliptic"] = "pyramidal"
    impratio: Positive = 1.0
    nconmax: Size | None = None
    """Room for contacts in each row. Running out is an error."""
    njmax: Size | None = None
    """Room for constraint rows in each row."""

    def options(self) -> unisim.SimOptions:
        fields = dataclasses.fields(unisim.SimOptions)
        return unisim.SimOptions(**{field.name: getattr(self, field.name) for field in fields})


class Simulation:
    """`env.sim`: the backend, and the transaction through which everything is written to it."""

    def __init__(self, cfg: SimulationCfg, scene: unisim.SceneSpec, num_envs: int) -> None:
        self.cfg = cfg
        self.backend: unisim.SimBackend[Any] = unisim.create_backend(
            cfg.backend,
            scene,
            num_envs,
            device=cfg.device,
            num_threads=cfg.num_threads,
            python=cfg.python,
        )
        self.transaction = ResetStateTransaction(self.backend)
        self.may_wait = self.backend.device.type == "cpu"
        """Whether a step may read tensors to skip work. On a GPU that costs more than it saves."""

    def may_have(self, mask: Tensor) -> bool:
        """False only if `mask` is known to be empty."""
        if not self.may_wait:
            return True
        # A list is read with no operation, which is quicker than two for a few thousand values.
        return any(mask.tolist()) if mask.ndim == 1 else bool(mask.any())

    def materialize(self) -> None:
        self.backend.materialize()
        self.transaction.invalidate()

    def forward(self) -> None:
        """Commits what has been written, so that body and sensor values follow."""
        self.transaction.commit(self.may_wait)

    def step(self, ctrl: Tensor, substeps: int) -> None:
        self.forward()
        self.backend.step(ctrl, substeps)
        self.transaction.invalidate()

    def state_dict(self) -> dict[str, Any]:
        self.forward()
        return self.backend.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.backend.load_state_dict(state)
        self.transaction.invalidate()
