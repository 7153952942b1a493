"""Between Drake's order and frames, and the contract's."""

from __future__ import annotations

import mujoco
import numpy as np

from unisim.backend.drake.plant import Plant
from unisim.backend.toolkit import rotate


class Layout:
    """Drake's state is `[q, v]`. A free joint has its quaternion before its position, and its
    angular velocity, in the world frame, before its linear velocity.

    Attributes:
        dofs: Where each element of `qvel` lies in `v`.
        bodies: Drake's number for each of the model's bodies.
    """

    def __init__(self, plant: Plant) -> None:
        model = plant.model
        self._nq = model.nq
        self._positions, self.dofs = np.zeros(model.nq, int), np.zeros(model.nv, int)
        self._free: list[tuple[slice, slice]] = []
        for i, joint in enumerate(plant.joints):
            q, v = model.jnt_qposadr[i], model.jnt_dofadr[i]
            nq, nv = joint.num_positions(), joint.num_velocities()
            self._positions[q : q + nq] = joint.position_start() + np.roll(np.arange(nq), 3)
            self.dofs[v : v + nv] = joint.velocity_start() + np.roll(np.arange(nv), 3)
            if model.jnt_type[i] == mujoco.mjtJoint.mjJNT_FREE.value:
                self._free.append((slice(q + 3, q + 7), slice(v + 3, v + 6)))
        self.bodies = np.array([int(body.index()) for body in plant.bodies])

    def qpos(self, state: np.ndarray) -> np.ndarray:
        qpos = state[:, self._positions]
        for quat, _ in self._free:  # Drake's step lets a quaternion's length drift.
            qpos[:, quat] = unit(qpos[:, quat])
        return qpos

    def rates(self, state: np.ndarray, rates: np.ndarray | None = None) -> np.ndarray:
        """`qvel`, or given Drake's accelerations, `qacc`."""
        values = (state[:, self._nq :] if rates is None else rates)[:, self.dofs]
        for quat, spin in self._free:
            inverse = unit(state[:, self._positions[quat]]) * (1, -1, -1, -1)
            values[:, spin] = rotate(inverse, values[:, spin])
        return values

    def state(self, qpos: np.ndarray, qvel: np.ndarray) -> np.ndarray:
        qpos, qvel = qpos.astype(float), qvel.astype(float)
        for quat, spin in self._free:
            qpos[:, quat] = unit(qpos[:, quat])
            qvel[:, spin] = rotate(qpos[:, quat], qvel[:, spin])
        state = np.empty((len(qpos), qpos.shape[1] + qvel.shape[1]))
        state[:, self._positions], state[:, self._nq + self.dofs] = qpos, qvel
        return state


def unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def quat_from_matrix(m: np.ndarray) -> np.ndarray:
    """Of either sign, from rotation matrices `(..., 3, 3)`."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = np.moveaxis(m, (-2, -1), (0, 1))
    # Each row is a multiple of the quaternion, and the largest has the least rounding.
    outer = np.array(
        [
            [1 + xx + yy + zz, zy - yz, xz - zx, yx - xy],
            [zy - yz, 1 + xx - yy - zz, xy + yx, xz + zx],
            [xz - zx, xy + yx, 1 - xx + yy - zz, yz + zy],
            [yx - xy, xz + zx, yz + zy, 1 - xx - yy + zz],
        ]
    )
    largest = outer.diagonal().argmax(-1)
    return unit(np.moveaxis(np.take_along_axis(outer, largest[None, None], 0)[0], 0, -1))
