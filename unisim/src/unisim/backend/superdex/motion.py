"""Velocities and accelerations of bodies, from the engine's link poses and joint rates.

The engine's own link velocities are differences over the last substep, so they lag its joints.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import mujoco
import numpy as np

from unisim.backend.toolkit import cross, rotate

if TYPE_CHECKING:
    from unisim.backend.superdex.layout import Layout


class Motion:
    """Arguments hold `rows` alone. `links` is `(rows, links, 7)`: position and `wxyz`."""

    def __init__(self, layouts: Sequence[Layout], row_model: np.ndarray) -> None:
        layout, model = layouts[0], layouts[0].model
        of_joint = {link.joint: i for i, link in enumerate(layout.links)}
        joint = model.dof_jntid
        self._link = np.array([of_joint[j] for j in joint], int)
        kind, place = model.jnt_type[joint], np.arange(model.nv) - model.jnt_dofadr[joint]
        free = kind == mujoco.mjtJoint.mjJNT_FREE.value
        self._in_world = (free & (place < 3))[:, None]
        self._slides = self._in_world | (kind == mujoco.mjtJoint.mjJNT_SLIDE.value)[:, None]
        models, basis = [each.model for each in layouts], np.eye(3)[place % 3]
        self._axis = np.array([np.where(free[:, None], basis, m.jnt_axis[joint]) for m in models])
        self._axis, self._anchor = (
            self._axis[row_model],
            np.array([m.jnt_pos[joint] * ~free[:, None] for m in models])[row_model],
        )
        # The last row is for the bodies that nothing moves.
        moved = np.zeros((len(layout.links) + 1, model.nv))
        for i, link in enumerate(layout.links):
            moved[i] = moved[link.parent] + (self._link == i)
        self._moves_body, self._moves_joint = moved[layout.body_link], moved[self._link]

    def velocities(
        self, rows: Any, links: np.ndarray, body_pos: np.ndarray, qvel: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of each body's origin: linear, then angular."""
        twist = self._moves_body @ (self._screws(rows, links) * qvel[..., None])
        return twist[..., 3:] + cross(twist[..., :3], body_pos), twist[..., :3]

    def acceleration(
        self, body: int, links: np.ndarray, pos: np.ndarray, qvel: np.ndarray, qacc: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of one body in every environment: angular velocity, linear and angular acceleration."""
        screws = self._screws(slice(None), links)
        twists = screws * qvel[..., None]
        # A joint's axis is carried along by its link, unless it is one of the world's.
        spin, drift = np.split(self._moves_joint @ twists * ~self._in_world, 2, -1)
        turn, shift = np.split(twists, 2, -1)
        carried = np.concatenate([cross(spin, turn), cross(spin, shift) + cross(drift, turn)], -1)
        chain = self._moves_body[body]
        ang_vel, lin_vel = np.split(chain @ twists, 2, -1)
        ang_acc, lin_acc = np.split(chain @ (screws * qacc[..., None] + carried), 2, -1)
        lin_acc = lin_acc + cross(ang_acc, pos) + cross(ang_vel, lin_vel + cross(ang_vel, pos))
        return ang_vel, lin_acc, ang_acc

    def _screws(self, rows: Any, links: np.ndarray) -> np.ndarray:
        """`(rows, nv, 6)`: the angular velocity of a unit rate, then its velocity at the origin."""
        pos, quat = links[:, self._link, :3], links[:, self._link, 3:]
        axis = np.where(self._in_world, self._axis[rows], rotate(quat, self._axis[rows]))
        moment = cross(pos + rotate(quat, self._anchor[rows]), axis)
        return np.concatenate([axis * ~self._slides, np.where(self._slides, axis, moment)], -1)
