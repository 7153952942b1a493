"""Translates between Newton's state and the contract's.

Newton's quaternions are `xyzw`, its linear velocities are of the centre of mass, a free joint's
spin is in the world frame, and a joint's position is measured from its reference.
"""

from typing import Any

import mujoco
import numpy as np
import warp as wp
from torch import Tensor

from unisim import REQUIRED_FIELDS, ComposedScene

_FREE = mujoco.mjtJoint.mjJNT_FREE.value


@wp.func
def _vec3(values: wp.array[float], at: int) -> wp.vec3:
    return wp.vec3(values[at], values[at + 1], values[at + 2])


@wp.kernel(enable_backward=False)
def _joints_to_newton(
    rows: wp.array[bool],
    joints: wp.array[wp.vec4i],
    qpos0: wp.array2d[float],
    body_com: wp.array2d[wp.vec3],
    qpos: wp.array2d[float],
    qvel: wp.array2d[float],
    joint_q: wp.array2d[float],
    joint_qd: wp.array2d[float],
) -> None:
    row, j = wp.tid()
    if not rows[row]:
        return
    kind, body, p, v = joints[j][0], joints[j][1], joints[j][2], joints[j][3]
    if kind != _FREE:
        joint_q[row, p] = qpos[row, p] - qpos0[row, p]
        joint_qd[row, v] = qvel[row, v]
        return
    quat = wp.normalize(wp.quat(_vec3(qpos[row], p + 4), qpos[row, p + 3]))
    spin = wp.quat_rotate(quat, _vec3(qvel[row], v + 3))
    swing = wp.cross(spin, wp.quat_rotate(quat, body_com[row, body]))
    joint_q[row, p + 6] = quat[3]
    for i in range(3):
        joint_q[row, p + i] = qpos[row, p + i]
        joint_q[row, p + 3 + i] = quat[i]
        joint_qd[row, v + i] = qvel[row, v + i] + swing[i]
        joint_qd[row, v + 3 + i] = spin[i]


@wp.kernel(enable_backward=False)
def _joints_from_newton(
    joints: wp.array[wp.vec4i],
    qpos0: wp.array2d[float],
    body_com: wp.array2d[wp.vec3],
    qpos: wp.array2d[float],
    qvel: wp.array2d[float],
    joint_q: wp.array2d[float],
    joint_qd: wp.array2d[float],
) -> None:
    row, j = wp.tid()
    kind, body, p, v = joints[j][0], joints[j][1], joints[j][2], joints[j][3]
    if kind != _FREE:
        qpos[row, p] = joint_q[row, p] + qpos0[row, p]
        qvel[row, v] = joint_qd[row, v]
        return
    quat = wp.quat(_vec3(joint_q[row], p + 3), joint_q[row, p + 6])
    spin = _vec3(joint_qd[row], v + 3)
    swing = wp.cross(spin, wp.quat_rotate(quat, body_com[row, body]))
    own_spin = wp.quat_rotate_inv(quat, spin)
    qpos[row, p + 3] = quat[3]
    for i in range(3):
        qpos[row, p + i] = joint_q[row, p + i]
        qpos[row, p + 4 + i] = quat[i]
        qvel[row, v + i] = joint_qd[row, v + i] - swing[i]
        qvel[row, v + 3 + i] = own_spin[i]


@wp.kernel(enable_backward=False)
def _bodies_from_newton(
    body_com: wp.array2d[wp.vec3],
    body_q: wp.array2d[wp.transform],
    body_qd: wp.array2d[wp.spatial_vector],
    pos: wp.array2d[wp.vec3],
    quat: wp.array2d[wp.vec4],
    lin_vel: wp.array2d[wp.vec3],
    ang_vel: wp.array2d[wp.vec3],
) -> None:
    row, body = wp.tid()
    pose, twist = body_q[row, body], body_qd[row, body]
    turn, spin = wp.transform_get_rotation(pose), wp.spatial_bottom(twist)
    swing = wp.cross(spin, wp.quat_rotate(turn, body_com[row, body]))
    # Newton has no body for the world.
    pos[row, body + 1] = wp.transform_get_translation(pose)
    quat[row, body + 1] = wp.vec4(turn[3], turn[0], turn[1], turn[2])
    lin_vel[row, body + 1] = wp.spatial_top(twist) - swing
    ang_vel[row, body + 1] = spin


class StateBridge:
    """Holds `REQUIRED_FIELDS` as the contract has them, beside a Newton state."""

    def __init__(
        self, scene: ComposedScene, model: Any, state: Any, defaults: dict[str, np.ndarray]
    ) -> None:
        def by_row(array: Any) -> Any:
            return array.reshape((scene.num_envs, array.size // scene.num_envs))

        mj = scene.model
        types = (float, float, wp.vec3, wp.vec4, wp.vec3, wp.vec3)
        arrays = [
            wp.array(defaults[field].astype(np.float32), dtype=dtype)
            for field, dtype in zip(REQUIRED_FIELDS, types, strict=True)
        ]
        self.fields: dict[str, Tensor] = dict(
            zip(REQUIRED_FIELDS, map(wp.to_torch, arrays), strict=True)
        )
        self.joint_q, self.joint_qd = by_row(state.joint_q), by_row(state.joint_qd)
        table = np.stack([mj.jnt_type, mj.jnt_bodyid - 1, mj.jnt_qposadr, mj.jnt_dofadr], axis=1)
        qpos0 = wp.array(scene.per_row(lambda m: m.qpos0).astype(np.float32), dtype=float)
        com = by_row(model.body_com)
        self._joints = [
            wp.array(table, dtype=wp.vec4i),
            qpos0,
            com,
            *arrays[:2],
            self.joint_q,
            self.joint_qd,
        ]
        self._bodies = [com, by_row(state.body_q), by_row(state.body_qd), *arrays[2:]]
        self._joint_grid, self._body_grid = (scene.num_envs, mj.njnt), com.shape
        self.push_joints(wp.ones(scene.num_envs, dtype=bool))
        self.default_joint_q = wp.clone(self.joint_q)

    def push_joints(self, rows: Any) -> None:
        """Writes `qpos` and `qvel` into Newton's state, in the environments of a mask."""
        wp.launch(_joints_to_newton, self._joint_grid, [rows, *self._joints])

    def pull_joints(self) -> None:
        wp.launch(_joints_from_newton, self._joint_grid, self._joints)

    def pull_bodies(self) -> None:
        wp.launch(_bodies_from_newton, self._body_grid, self._bodies)
