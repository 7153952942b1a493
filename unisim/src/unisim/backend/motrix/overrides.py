"""Model fields that differ between environments, as Motrix's overrides."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np

from unisim.backend.motrix.build import select
from unisim.backend.toolkit import read_mujoco_model

INERTIAL_FIELDS = ("body_mass", "body_ipos", "body_inertia")
OVERRIDES = (
    *INERTIAL_FIELDS,
    "geom_friction",
    "dof_armature",
    "dof_frictionloss",
    "actuator_kp",
    "actuator_kd",
    "gravity",
)


class Overrides:
    """Writes `OVERRIDES`, one element at a time, and only where they change.

    Motrix updates a body's inertia by differences, so its rounding depends on every earlier
    value. An environment whose `INERTIAL_FIELDS` change is therefore taken back to the model first.

    Attributes:
        values: Each field, for every environment.
        stale: The environments that wait for their overrides to be cleared, and then for `reapply`.
    """

    def __init__(self, source: mujoco.MjModel, model: Any, data: Any, servos: list[bool]) -> None:
        self._source, self._model, self._data, self._servos = source, model, data, servos
        self._defaults = {f: read_mujoco_model(f, source).astype("f4") for f in OVERRIDES}
        self.values = {f: np.repeat(v[None], data.shape[0], 0) for f, v in self._defaults.items()}
        self.stale = np.zeros(data.shape[0], bool)

    def write(self, field: str, rows: np.ndarray, values: np.ndarray) -> None:
        old = self.values[field][rows]
        self.values[field][rows] = values
        for index, changed in self._differences(field, rows, old):
            if field in INERTIAL_FIELDS:
                self.stale[changed] = True
            else:
                self._apply(field, index, changed)

    def reapply(self, rows: np.ndarray) -> None:
        self.stale[rows] = False
        for field in OVERRIDES:
            for index, changed in self._differences(field, rows, self._defaults[field]):
                self._apply(field, index, changed)

    def _differences(
        self, field: str, rows: np.ndarray, other: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Each element that is unlike `other` in some of `rows`, and those environments."""
        unlike = self.values[field][rows] != other
        unlike = unlike.any(2) if unlike.ndim == 3 else unlike
        for index in np.flatnonzero(unlike.any(0)).tolist():
            yield index, rows[unlike[:, index]]

    def _apply(self, field: str, index: int, rows: np.ndarray) -> None:
        source, model, data = self._source, self._model, select(self._data, rows)
        values = np.ascontiguousarray(self.values[field][rows, index])
        if field == "gravity":
            model.set_gravity_override(data, self.values[field][rows])
        elif field in INERTIAL_FIELDS and not source.body_jntnum[source.body_weldid[index]]:
            return  # It never moves.
        elif field == "body_mass":
            model.get_link(f"body{index}").set_mass_override(data, values)
        elif field == "body_ipos":
            model.get_link(f"body{index}").set_center_of_mass_override(data, values)
        elif field == "body_inertia":
            axes = np.roll(source.body_iquat[index], -1).astype("f4")
            model.get_link(f"body{index}").set_principal_inertia_override(data, values, axes)
        elif field == "geom_friction":
            if source.geom_contype[index] or source.geom_conaffinity[index]:
                model.get_geom(f"geom{index}").set_friction_override(data, values)
        elif field == "actuator_kd":
            model.get_actuator(index).set_damping_override(data, values)
        elif field == "actuator_kp":
            model.get_actuator(index).set_stiffness_override(data, values)
            if self._servos[index]:
                model.get_actuator(index).set_gain_override(data, values)
        elif field == "dof_armature":
            model.get_joint(f"joint{source.dof_jntid[index]}").set_armature_override(data, values)
        else:
            joint = model.get_joint(f"joint{source.dof_jntid[index]}")
            joint.set_frictionloss_override(data, values)
