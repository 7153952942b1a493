"""Every environment's scene, with state and inputs as arrays in the contract's conventions."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from unisim import InvalidRequestError
from unisim.backend.superdex.build import BUILT_FIELDS
from unisim.backend.superdex.layout import Layout, compose
from unisim.backend.superdex.motion import Motion
from unisim.backend.superdex.row import Row
from unisim.backend.superdex.runtime import sdp
from unisim.backend.toolkit import STATE_LIMIT, Servos, ThreadPool, read_mujoco_model, rotate

if TYPE_CHECKING:
    from unisim import ComposedScene

_INVERSE = np.array([1.0, -1.0, -1.0, -1.0])


class Engine:
    """Writes go to the arrays, and `apply` hands them to the environments.

    Attributes:
        fields: Inputs, model fields, and the last substep's actuator forces.
        pose: With `velocity` and `force`, `(rows, nv)` in the coordinates of `Row`.
    """

    def __init__(self, scene: ComposedScene, num_threads: int) -> None:
        model, count = scene.model, scene.num_envs
        self._model, self._row_model = model, np.asarray(scene.row_model)
        self._layouts = [Layout(each, scene.default_data(each)) for each in scene.models]
        self.motion, self.servos = Motion(self._layouts, self._row_model), Servos(scene)
        self.rows: dict[int, Row] = {}
        self.pool = ThreadPool(num_threads)
        self._reports_contacts = any(s.kind == "contact" for s in scene.info.sensors.values())

        self.fields = {
            field: scene.per_row(partial(read_mujoco_model, field)).copy()
            for field in (*BUILT_FIELDS, "dof_damping")
        }
        for field in ("mocap_pos", "mocap_quat"):
            self.fields[field] = scene.per_row(partial(_default, scene, field)).copy()
        shapes = {"ctrl": (model.nu,), "body_wrench": (model.nbody, 6)}
        shapes |= {"actuator_force": (model.nu,), "qfrc_actuator": (model.nv,)}
        self.fields |= {field: np.zeros((count, *shape)) for field, shape in shapes.items()}
        self.pose, self.velocity, self.force, self._before, self._damping = np.zeros(
            (5, count, model.nv)
        )
        self.failed, self.stepped = np.zeros((2, count), bool)
        self._unbuilt, self._unplaced, self._unfed, self._unread = np.ones((4, count), bool)

        free = model.jnt_type == mujoco.mjtJoint.mjJNT_FREE.value
        self._quat = model.jnt_qposadr[free, None] + np.arange(3, 7)
        self._turn = model.jnt_dofadr[free, None] + np.arange(3, 6)
        self._plain = np.setdiff1d(np.arange(model.nq), self._quat)
        self._plain_dofs = np.setdiff1d(np.arange(model.nv), self._turn)
        self._scalar = ~free[model.dof_jntid]
        adr = model.jnt_qposadr[model.dof_jntid]
        self._reference = scene.per_row(lambda m: m.qpos0[adr] * self._scalar)
        self._relaxed = scene.per_row(lambda m: (m.qpos_spring - m.qpos0)[adr])
        self._spring = scene.per_row(lambda m: m.jnt_stiffness[m.dof_jntid])
        self._to_dof = np.eye(model.nv)[self.servos.qvel_adr]
        self._links = np.zeros((count, len(self._layouts[0].links), 7))
        self._bodies = np.array([np.c_[k.rest_pos, k.rest_quat] for k in self._layouts])[
            self._row_model
        ]
        self._carried = np.flatnonzero(model.body_mocapid[model.body_rootid] >= 0).tolist()

    def close(self) -> None:
        self.pool.close()
        while self.rows:
            self.rows.popitem()[1].close()

    # Writing.

    def write(self, field: str, rows: Any, values: np.ndarray) -> None:
        if field in BUILT_FIELDS:
            self._unbuilt[rows] |= (
                (self.fields[field][rows] != values).reshape(len(values), -1).any(1)
            )
        elif field not in ("ctrl", "dof_damping"):
            self._unfed[rows] = True
        self.fields[field][rows] = values

    def write_state(self, rows: Any, qpos: np.ndarray, qvel: np.ndarray) -> None:
        pose, velocity = np.empty(qvel.shape), qvel.astype(float)
        pose[:, self._plain_dofs] = qpos[:, self._plain]
        if self._quat.size:
            turns = Rotation.from_quat(qpos[:, self._quat].reshape(-1, 4)[:, [1, 2, 3, 0]])
            spin = velocity[:, self._turn]
            pose[:, self._turn] = turns.as_rotvec().reshape(spin.shape)
            velocity[:, self._turn] = turns.apply(spin.reshape(-1, 3)).reshape(spin.shape)
        self.pose[rows], self.velocity[rows] = pose - self._reference[rows], velocity
        self._unplaced[rows] = True

    def restart(self, rows: np.ndarray) -> None:
        self._unbuilt[rows] |= self.failed[rows]
        for row in rows[~self._unbuilt[rows]].tolist():
            self.rows[row].restart()
        self.failed[rows] = self.stepped[rows] = False
        self._unplaced[rows] = self._unfed[rows] = True

    def apply(self) -> None:
        for row in np.flatnonzero(self._unbuilt).tolist():
            self._build(row)
        self._unplaced |= self._unbuilt
        self._unread |= self._unplaced
        for row in np.flatnonzero(self._unplaced & ~self.failed).tolist():
            self.rows[row].set_state()
        for row in np.flatnonzero(self._unfed | self._unbuilt).tolist():
            self.rows[row].set_wrenches(self.fields["body_wrench"][row])
            self._carry(row)
        self._unbuilt[:] = self._unplaced[:] = self._unfed[:] = False

    def _build(self, row: int) -> None:
        if row in self.rows:
            self.rows.pop(row).close()
        fields = {field: self.fields[field][row] for field in BUILT_FIELDS}
        arrays = self.pose[row], self.velocity[row], self.force[row]
        try:
            layout = self._layouts[self._row_model[row]]
            self.rows[row] = Row(layout, fields, arrays, self._reports_contacts)
        except sdp.Error as error:
            raise InvalidRequestError(
                f"SuperDex refuses the model of environment {row}: {error}"
            ) from error
        self._damping[row] = np.nan

    def _carry(self, row: int) -> None:
        """Moves the kinematic entities."""
        layout, poses = self._layouts[self._row_model[row]], self._bodies[row]
        model = layout.model
        for body in self._carried:
            mocap, above = model.body_mocapid[body], poses[model.body_parentid[body]]
            if mocap >= 0:
                pos, quat = (self.fields[f][row, mocap] for f in ("mocap_pos", "mocap_quat"))
                quat = quat / np.linalg.norm(quat)
            else:
                pos, quat = compose(
                    above[:3], above[3:], model.body_pos[body], model.body_quat[body]
                )
            poses[body, :3], poses[body, 3:] = pos, quat
            for geom in layout.shapes.keys() & np.flatnonzero(model.geom_bodyid == body).tolist():
                self.rows[row].place(geom, pos, quat)

    # Stepping.

    def advance(self, substeps: int) -> None:
        self.failed |= ~(np.abs(np.c_[self.pose, self.velocity]) < STATE_LIMIT).all(1)
        for _ in range(substeps):
            self.actuate()
            self._before[:] = self.velocity
            self.pool.run(self._step, np.flatnonzero(~self.failed).tolist())
        self.stepped[:] = self._unread[:] = True

    def _step(self, row: int) -> None:
        if not self.rows[row].step():
            self.failed[row] = True

    def actuate(self) -> None:
        """Sets `force` for the next substep by MuJoCo's rules, which the engine's servos lack.

        The engine damps the joints implicitly, so that strong servos stay stable. The force gives
        back a servo's share of that at the present speed, which leaves the change in the substep.
        """
        servos, pose, velocity = self.servos, self.pose, self.velocity
        qpos = np.zeros((len(pose), self._model.nq))
        qpos[:, self._plain] = (pose + self._reference)[:, self._plain_dofs]
        with np.errstate(all="ignore"):
            forces = servos.forces(self.fields["ctrl"], qpos, velocity)
            on_joints, limits = servos.on_joints(forces), servos.force_range
            within = (limits[..., 0] < forces) & (forces < limits[..., 1])
            gain = np.maximum(servos.kd, 0) * servos.gear**2
            implicit = (gain * within) @ self._to_dof
            springs = self._spring * (self._relaxed - pose)
            force = on_joints + implicit * velocity + springs
        self.failed |= ~np.isfinite(force).all(1)
        self.force[:] = force
        self.fields.update(actuator_force=forces, qfrc_actuator=on_joints)
        damping = implicit + self.fields["dof_damping"]
        for row in np.flatnonzero((damping != self._damping).any(1)).tolist():
            self.rows[row].set_damping(damping[row])
        self._damping = damping

    # Reading.

    def qpos(self, rows: Any) -> np.ndarray:
        pose = self.pose[rows] + self._reference[rows]
        qpos = np.empty((len(pose), self._model.nq))
        qpos[:, self._plain], qpos[:, self._quat] = pose[:, self._plain_dofs], self._turns(rows)
        return qpos

    def qvel(self, rows: Any) -> np.ndarray:
        return self._in_root_axes(rows, self.velocity[rows].copy())

    def qacc(self, rows: Any) -> np.ndarray:
        change = (self.velocity[rows] - self._before[rows]) * self.stepped[rows, None]
        return self._in_root_axes(rows, change / self._model.opt.timestep)

    def _turns(self, rows: Any) -> np.ndarray:
        vector = self.pose[rows][:, self._turn]
        half = np.linalg.norm(vector, axis=-1, keepdims=True) / 2
        return np.concatenate([np.cos(half), vector * np.sinc(half / np.pi) / 2], -1)

    def _in_root_axes(self, rows: Any, rates: np.ndarray) -> np.ndarray:
        rates[:, self._turn] = rotate(self._turns(rows) * _INVERSE, rates[:, self._turn])
        return rates

    def poses(self, rows: Any) -> tuple[np.ndarray, np.ndarray]:
        """Of links and of bodies, each `(rows, count, 7)`: position, then quaternion."""
        unread = np.flatnonzero(self._unread)
        if len(unread):
            read = np.array([self.rows[row].link_poses() for row in unread.tolist()])
            links = read.reshape(len(unread), *self._links.shape[1:])[..., [0, 1, 2, 6, 3, 4, 5]]
            link = self._layouts[0].body_link
            self._links[unread], self._unread[:] = links, False
            self._bodies[unread[:, None], np.flatnonzero(link >= 0)] = links[:, link[link >= 0]]
        return self._links[rows], self._bodies[rows]

    # Checkpoints.

    def save(self) -> dict[str, np.ndarray]:
        saved = [self.rows[row].save() for row in range(len(self.pose))]
        return {
            "scenes": np.concatenate(saved),
            "sizes": np.array([len(data) for data in saved]),
            **{name: getattr(self, name).copy() for name in ("pose", "velocity", "failed")},
        }

    def load(self, state: dict[str, np.ndarray]) -> None:
        try:
            for row, data in enumerate(np.split(state["scenes"], state["sizes"].cumsum()[:-1])):
                if not state["failed"][row]:
                    self.rows[row].load(data)
        except sdp.Error as error:
            self._unbuilt[:] = True
            self.apply()
            raise InvalidRequestError(
                f"The saved state is not of this scene and this version of SuperDex: {error}"
            ) from error
        for name in ("pose", "velocity", "failed"):
            getattr(self, name)[...] = state[name]
        self._unread[:] = True


def _default(scene: ComposedScene, field: str, model: mujoco.MjModel) -> np.ndarray:
    return np.array(getattr(scene.default_data(model), field))
