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
    """The physics engine, and its solver settings, which have MuJoCo's meanings."""

    backend: str = "mujoco"
    """The physics engine, by a name that `unilab list` shows."""
    device: str | None = None
    """The device of the simulation's tensors.

    `None` leaves the choice to the backend. A GPU engine runs on a CPU only if this is `cpu`.
    """
    num_threads: Size | None = None
    """The number of threads of an engine that steps on the CPU. `None` uses every core."""
    python: str | None = None
    """A Python interpreter in which a worker process runs the engine.

    `None` uses a worker only if the engine needs one.
    """
    timestep: Positive = 0.005
    """The duration of one physics step, in seconds."""
    gravity: tuple[Finite, Finite, Finite] = (0.0, 0.0, -9.81)
    """The acceleration of gravity in the world frame, in m/s^2."""
    integrator: Literal["implicitfast", "euler"] = "implicitfast"
    """The integrator. `implicitfast` is more stable than `euler` under strong servo damping."""
    iterations: Size = 10
    """The largest number of iterations of the constraint solver."""
    ls_iterations: Size = 20
    """The largest number of line search iterations in each iteration of the solver."""
    cone: Literal["pyramidal", "elliptic"] = "pyramidal"
    """The shape of the friction cone. `elliptic` is more accurate, and `pyramidal` is faster."""
    impratio: Positive = 1.0
    """The ratio of frictional to normal constraint impedance. A larger one reduces slip."""
    nconmax: Size | None = None
    """The largest number of contacts in each environment.

    Exceeding it is an error. `None` leaves the choice to the backend.
    """
    njmax: Size | None = None
    """The largest number of scalar constraints in each environment.

    `None` leaves the choice to the backend.
    """
    nccdmax: Size | None = None
    """The largest number of colliding pairs of convex geoms, of one kind, in each environment.

    On MJWarp and Newton, each takes scratch memory. It counts a geom on a height field as a pair.
    `None` makes room for every pair that can collide, up to `nconmax`.
    """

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
        """The physics engine."""
        self.transaction = ResetStateTransaction(self.backend)
        """Stages writes of state and of model fields, until `forward` or the next step."""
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
