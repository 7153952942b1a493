"""Reads a batch with one compiled query, and translates to the contract's orders and frames."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import mujoco
import numpy as np
from motrixsim import query

from unisim import SENSOR_PREFIX
from unisim.backend.motrix.mjcf import anchors

_WXYZ = [3, 0, 1, 2]


class Outputs:
    """Some fields of every environment, as they were when last fetched.

    Besides the required fields, `site_pos` and touch sensors, there are `pairs`, the readings of
    `SensedPairs`, and `anchor_pos`, the position of each body's anchor.

    Attributes:
        raw: Motrix's `QueryProgram`, which holds the fields in its own layout.
        columns: Where it keeps each column of `qpos` and `qvel`.
        posed: Whether some field needs forward kinematics.
    """

    def __init__(
        self, source: mujoco.MjModel, model: Any, data: Any, fields: Collection[str]
    ) -> None:
        links, marks = [f"body{i}" for i in range(1, source.nbody)], anchors(source)[1:]
        self._offset = marks != links
        if "body_lin_vel" in fields and self._offset:
            fields = {*fields, "body_pos", "anchor_pos", "body_ang_vel"}
        sources = {
            "qpos": query.DofPosition(),
            "qvel": query.DofVelocity(),
            "pairs": query.SensorValues([sensor.name for sensor in model.low.low_contact_sensors]),
            "site_pos": query.SitePosition([f"site{i}" for i in range(source.nsite)]),
            "body_pos": query.LinkPosition(links),
            "body_quat": query.LinkRotation(links),
            "body_lin_vel": query.LinkLinearVelocity(marks),
            "body_ang_vel": query.LinkAngularVelocity(links),
            "anchor_pos": query.LinkPosition(marks),
        }
        for field in fields:
            if field.startswith(SENSOR_PREFIX):
                index = source.sensor(field.removeprefix(SENSOR_PREFIX)).id
                sources[field] = query.SensorValues([f"sensor{index}"])
        self.raw = model.compile_query({field: sources[field] for field in fields}).allocate(data)
        self.posed = any(field.startswith(("body_", "site_")) for field in fields)
        self.columns, self._data = _state_columns(source, model), data

    def fetch(self, rows: np.ndarray | None) -> None:
        self.raw.execute(self._data, rows)

    def read(self, field: str, rows: Any) -> np.ndarray:
        values: np.ndarray = self.raw[field][rows]
        if field in self.columns:
            return values[:, self.columns[field]]
        if not field.startswith(("body_", "anchor_")):
            return values
        # Motrix has no link for the world.
        bodies = np.zeros((len(values), 1 + values.shape[1], values.shape[2]), np.float32)
        if field == "body_quat":
            bodies[:, 0, 0], values = 1, values[..., _WXYZ]
        bodies[:, 1:] = values
        if field == "body_lin_vel" and self._offset:
            arm = self.raw["body_pos"][rows] - self.raw["anchor_pos"][rows]
            bodies[:, 1:] += np.cross(self.raw["body_ang_vel"][rows], arm)
        return bodies


def _state_columns(source: mujoco.MjModel, model: Any) -> dict[str, np.ndarray]:
    qpos, qvel = [], []
    for i, body in enumerate(source.jnt_bodyid):
        if source.jnt_type[i] == mujoco.mjtJoint.mjJNT_FREE:
            base = model.get_body(f"body{body}").floatingbase
            qpos += [*base.dof_pos_indices[:3], *np.take(base.dof_pos_indices[3:], _WXYZ)]
            qvel += base.dof_vel_indices
        else:
            joint = model.get_joint(f"joint{i}")
            qpos.append(joint.dof_pos_index)
            qvel.append(joint.dof_vel_index)
    return {"qpos": np.array(qpos), "qvel": np.array(qvel)}
