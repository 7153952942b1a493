"""Every environment's simulation, with arrays over the environments."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any

import numpy as np

from unisim.backend.drake.drives import Drives
from unisim.backend.drake.geometry import Geometry
from unisim.backend.drake.plant import Plant
from unisim.backend.drake.simulation import Simulation
from unisim.backend.drake.state import Layout, quat_from_matrix
from unisim.backend.toolkit import ACTUATOR_FIELDS, STATE_LIMIT, ThreadPool

if TYPE_CHECKING:
    from unisim import ComposedScene

_LOG = logging.getLogger(__name__)
_IN_PLANT = frozenset((*ACTUATOR_FIELDS, "dof_frictionloss", "gravity"))


class Engine:
    """Environments of one model share a plant, until one needs gains, limits or gravity of its own.

    Attributes:
        fields: The inputs and model fields, as last written.
        state: Drake's state of each environment.
        poses: `(num_envs, bodies, 3, 4)`, kept only if `reads_poses`.
        velocities: `(num_envs, bodies, 6)`, angular then linear, kept only if `reads_velocities`.
        stepped: The environments that have stepped in this episode, and so have forces.
    """

    def __init__(self, scene: ComposedScene, fields: dict[str, np.ndarray], threads: int) -> None:
        model, count = scene.model, scene.num_envs
        self.fields, self.drives, self.pool = fields, Drives(scene), ThreadPool(threads)
        self._shared = [Plant(Geometry(m, scene.default_data(m))) for m in scene.models]
        for i, plant in enumerate(self._shared):
            plant.tune(*self._tuning(int(np.argmax(scene.row_model == i))))
        self.layout = Layout(self._shared[0])
        self.simulations = [Simulation(self._shared[i]) for i in scene.row_model]
        self._rest = self.layout.state(model.qpos0[None], np.zeros((1, model.nv)))
        self.state = np.repeat(self._rest, count, axis=0)
        self._beside = np.zeros((count, model.nu))
        self.reads_poses = self.reads_velocities = False
        self.poses = np.tile(np.eye(3, 4), (count, model.nbody, 1, 1))
        self.velocities = np.zeros((count, model.nbody, 6))
        self.failed, self.stepped = np.zeros((2, count), bool)
        self._changed: list[set[str]] = [set(fields) for _ in range(count)]
        self._has_warned = False
        self._bodies = self.layout.bodies[1:].tolist()

    def write(self, field: str, rows: Any, values: np.ndarray) -> None:
        if field != "ctrl":
            differs = (self.fields[field][rows] != values).reshape(len(values), -1).any(1)
            for row in self._indices(rows)[differs]:
                self._changed[row].add(field)
        self.fields[field][rows] = values
        if field in ACTUATOR_FIELDS:
            self.drives.write(field, rows, values)

    def write_state(self, rows: Any, state: np.ndarray) -> None:
        self.state[rows] = state
        for row in self._indices(rows):
            self.simulations[row].set_state(self.state[row])

    def restart(self, rows: np.ndarray) -> None:
        for row in rows:
            if self.failed[row]:
                self.simulations[row].rewind()
            self.simulations[row].centres[:] = np.nan
        self.failed[rows] = self.stepped[rows] = False

    def refresh(self, rows: Any) -> None:
        """Hands Drake what was written, and reads the bodies."""
        for row in self._indices(rows).tolist():
            if self._changed[row]:
                self._apply(row)
            if not self.failed[row]:
                self._read_bodies(row)

    def inputs(self, ctrl: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each environment's arguments of `Simulation.drive`, for the next step."""
        efforts, self._beside = self.drives.split(ctrl)
        forces = np.empty((len(ctrl), len(self.layout.dofs)))
        forces[:, self.layout.dofs] = self.drives.on_joints(self._beside, forces.shape[1])
        return efforts, forces

    def advance(self, substeps: int, last: bool) -> None:
        simulations, state = self.simulations, self.state
        efforts, forces = self.inputs(self.fields["ctrl"])

        # Reading here overlaps with other threads' steps, and finds the environment still in the
        # cache.
        def step(row: int) -> None:
            simulation = simulations[row]
            simulation.drive(efforts[row], forces[row])
            try:
                simulation.advance(substeps)
                state[row] = simulation.get_state()
                if last:
                    self._read_bodies(row)
            except (RuntimeError, SystemExit) as error:  # The latter is a failed assertion.
                self._fail(row, error)

        self._set_aside()
        self.pool.run(step, np.flatnonzero(~self.failed).tolist())
        self._set_aside()
        self.stepped = ~self.failed

    def _fail(self, row: int, error: BaseException) -> None:
        self.failed[row] = True
        if not self._has_warned:
            self._has_warned = True
            reason = str(error).partition("\n")[0]
            _LOG.warning(
                "Drake failed in environment %d, which counts as diverged: %s", row, reason
            )

    def _set_aside(self) -> None:
        """Marks diverged environments, and forgets their state, which Drake would refuse."""
        self.failed |= ~(np.abs(self.state) < STATE_LIMIT).all(1)
        self.state[self.failed] = self._rest

    def output(self, port: str, width: int, rows: Any) -> np.ndarray:
        """A vector that the plant gives for the last substep. It is zero before the first."""
        indices = self._indices(rows)
        values = np.zeros((len(indices), width))
        for i in np.flatnonzero(self.stepped[indices]):
            values[i] = self.simulations[indices[i]].output(port)[:width]
        return values

    def efforts(self, rows: Any) -> np.ndarray:
        """Each actuator's effort in the last substep."""
        beside = self._beside[rows] * self.stepped[rows, None]
        return np.asarray(self.output("net_actuation", beside.shape[1], rows) + beside)

    def motion(self, body: int) -> tuple[np.ndarray, ...]:
        """A body's last quaternion, angular velocity, and linear and angular acceleration."""
        axes, index = np.tile(np.eye(3), (len(self.state), 1, 1)), self.layout.bodies[body]
        spin, rates = np.zeros((len(axes), 3)), np.zeros((len(axes), 6))
        for row in np.flatnonzero(self.stepped):
            simulation = self.simulations[row]
            link, context = simulation.shared.bodies[body], simulation.context
            axes[row] = link.EvalPoseInWorld(context).rotation().matrix()
            spin[row] = link.EvalSpatialVelocityInWorld(context).rotational()
            rates[row] = simulation.output("body_spatial_accelerations")[index].get_coeffs()
        # The accelerations belong to the start of the substep, so the body is taken back there.
        dt = self._shared[0].model.opt.timestep
        axes -= dt * np.cross(spin[:, :, None], axes, axis=1)
        return quat_from_matrix(axes), spin - dt * rates[:, :3], rates[:, 3:], rates[:, :3]

    def _indices(self, rows: Any) -> np.ndarray:
        return np.arange(len(self.state))[rows]

    def _read_bodies(self, row: int) -> None:
        simulation = self.simulations[row]
        if self.reads_poses:
            poses = simulation.poses()
            self.poses[row, 1:] = [poses[i].GetAsMatrix34() for i in self._bodies]
        if self.reads_velocities:
            velocities = simulation.velocities()
            self.velocities[row, 1:] = [velocities[i].get_coeffs() for i in self._bodies]

    def _tuning(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        friction = self.fields["dof_frictionloss"][row]
        return self.drives.table(row, friction), self.fields["gravity"][row]

    def _apply(self, row: int) -> None:
        changed, self._changed[row] = self._changed[row], set()
        simulation = self.simulations[row]
        if changed & _IN_PLANT:
            plant, (drives, gravity) = simulation.shared, self._tuning(row)
            if plant not in self._shared:
                plant.tune(drives, gravity)
                simulation.arm_controllers()
            elif (drives != plant.drives).any() or (gravity != plant.gravity).any():
                plant = Plant(plant.surfaces.geometry)
                plant.tune(drives, gravity)
                centres = simulation.centres
                simulation = self.simulations[row] = Simulation(plant)
                simulation.set_state(self.state[row])
                simulation.place_patches(centres)
                changed = set(self.fields)
        simulation.apply(changed, {field: values[row] for field, values in self.fields.items()})
