"""A list of contacts, from one of Motrix's contact sensors for each pair of geoms that matters."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import mujoco
import numpy as np

from unisim import CapacityError
from unisim.backend.toolkit import ContactList, host_contacts, matched_geoms

if TYPE_CHECKING:
    from unisim import SimBackend

_Geom = mujoco.mjtGeom
_MOST = {_Geom.mjGEOM_SPHERE: 1, _Geom.mjGEOM_ELLIPSOID: 1, _Geom.mjGEOM_CAPSULE: 2}
"""How many contacts a rounded shape can have with a convex one."""

_SLOT = 13
"""Force, distance, position, normal and tangent. A sensor's count precedes its slots."""


class SensedPairs:
    """The pairs of geoms that can touch, and that some contact sensor of the scene matches.

    Attributes:
        pairs: `(P, 2)`, the lower number first.
        room: `(P,)`, the slots of each.
    """

    def __init__(self, backend: SimBackend[Any]) -> None:
        model = backend.scene.model
        sensed = np.zeros((model.ngeom, model.ngeom), bool)
        for sensor in backend.info.sensors.values():
            if sensor.kind == "contact":
                own = model.sensor(sensor.name).id
                first = matched_geoms(backend, sensor, sensor.obj, model.sensor_objid[own])
                second = matched_geoms(backend, sensor, sensor.ref, model.sensor_refid[own])
                sensed |= first[:, None] & second
        meet = np.any(
            [m.geom_contype[:, None] & m.geom_conaffinity for m in backend.scene.models], 0
        )
        weld = model.body_weldid[model.geom_bodyid]
        wanted = (sensed | sensed.T) & (meet | meet.T) & (weld[:, None] != weld)
        self.pairs = np.argwhere(np.triu(wanted))
        self._hand = np.ones(len(self.pairs), np.float32)
        most, types = backend.scene.spec.options.nconmax or 8, model.geom_type[self.pairs]
        rounded = np.select([types == kind.value for kind in _MOST], list(_MOST.values()), most)
        self.room = np.where((types == _Geom.mjGEOM_HFIELD.value).any(1), most, rounded.min(1))
        self._first_slot = self.room.cumsum() - self.room
        self._counts = np.arange(len(self.room)) + _SLOT * self._first_slot
        self._pair = np.repeat(np.arange(len(self.room)), self.room)
        self._place = np.arange(len(self._pair)) - self._first_slot[self._pair]

    def orient(self, model: Any) -> None:
        """Finds the pairs that `model` lists the other way. Their frames are left-handed."""
        for i, pair in enumerate(self.pairs):
            first, second = (model.low.get_collider_indices(f"geom{geom}") for geom in pair)
            if first and second and first > second:
                self._hand[i] = -1

    def contacts(self, readings: np.ndarray, sound: np.ndarray) -> ContactList:
        """The contacts of `sound` environments. `readings` has the sensors side by side."""
        counts = np.where(sound[:, None], readings[:, self._counts], 0)
        for row, pair in np.argwhere(counts > self.room)[:1]:
            raise CapacityError(
                f"In environment {row}, two geoms have {counts[row, pair]:.0f} contacts, and a"
                " contact"
                f" sensor has room for {self.room[pair]}. Raise sim.nconmax."
            )
        rows, slots = np.nonzero(self._place < counts[:, self._pair])
        pairs = self._pair[slots]
        starts = self._counts[pairs] + 1 + _SLOT * self._place[slots]
        found = readings[rows[:, None], starts[:, None] + np.arange(_SLOT)]
        dist, normal, tangent = found[:, 3:4], found[:, 7:10], found[:, 10:]
        third = self._hand[pairs, None] * np.cross(normal, tangent)
        frame = np.stack([normal, tangent, third], axis=1)
        values = {
            "force": (found[:, 0:3, None] * frame).sum(1),
            "dist": dist[:, 0],
            "pos": found[:, 4:7] + normal * dist / 2,  # Motrix's lies on the first geom.
            "normal": normal,
            "geoms": self.pairs[pairs],
        }
        shape, arrays = (len(readings), max(len(self._pair), 1)), {}
        for name, value in values.items():
            arrays[name] = np.full(shape + value.shape[1:], -(name == "geoms"), value.dtype)
            arrays[name][rows, slots] = value
        return host_contacts(**arrays)
