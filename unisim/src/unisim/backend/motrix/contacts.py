"""A list of contacts, from one of Motrix's contact sensors for each pair of geoms that matters."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import mujoco
import numpy as np

from unisim.backend.contacts import ContactList, _members
from unisim.backend.force_sensors import host_contacts
from unisim.errors import CapacityError

if TYPE_CHECKING:
    from unisim.backend.base import SimBackend

_Geom = mujoco.mjtGeom
_MOST = {
    _Geom.mjGEOM_SPHERE.value: 1,
    _Geom.mjGEOM_ELLIPSOID.value: 1,
    _Geom.mjGEOM_CAPSULE.value: 2,
}
"""How many contacts a rounded shape can have with a convex one."""

_SLOT = 16
"""Force, torque, distance, position, normal and tangent. A sensor's count precedes its slots."""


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
                first = _members(backend, sensor, sensor.obj, model.sensor_objid[own])
                second = _members(backend, sensor, sensor.ref, model.sensor_refid[own])
                sensed |= first[:, None] & second
        meet = np.any(
            [m.geom_contype[:, None] & m.geom_conaffinity for m in backend.scene.models], 0
        )
        weld = model.body_weldid[model.geom_bodyid]
        wanted = (sensed | sensed.T) & (meet | meet.T) & (weld[:, None] != weld)
        self.pairs = np.argwhere(np.triu(wanted))
        most = max(backend.scene.spec.options.nconmax or 0, 8)
        self.room = np.array(
            [
                2 * most
                if _Geom.mjGEOM_HFIELD.value in kinds
                else min(_MOST.get(k, most) for k in kinds)
                for kinds in model.geom_type[self.pairs].tolist()
            ],
            int,
        )
        self._first_slot = self.room.cumsum() - self.room
        self._counts = np.arange(len(self.room)) + _SLOT * self._first_slot
        self._pair = np.repeat(np.arange(len(self.room)), self.room)
        self._place = np.arange(len(self._pair)) - self._first_slot[self._pair]
        self.width = int(len(self.room) + _SLOT * self.room.sum())

    def contacts(self, readings: np.ndarray, sound: np.ndarray) -> ContactList:
        """The contacts in the `sound` rows of `readings`, which has the sensors side by side."""
        counts = np.where(sound[:, None], readings[:, self._counts], 0)
        for row, pair in np.argwhere(counts > self.room)[:1]:
            raise CapacityError(
                f"In row {row}, two geoms have {counts[row, pair]:.0f} contacts, and a contact"
                f" sensor has room for {self.room[pair]}. Raise sim.nconmax."
            )
        rows, slots = np.nonzero(self._place < counts[:, self._pair])
        pairs = self._pair[slots]
        starts = self._counts[pairs] + 1 + _SLOT * self._place[slots]
        found = readings[rows[:, None], starts[:, None] + np.arange(_SLOT)]
        dist, normal, tangent = found[:, 6:7], found[:, 10:13], found[:, 13:]
        frame = np.stack([normal, tangent, np.cross(normal, tangent)], axis=1)
        values = {
            "force": (found[:, 0:3, None] * frame).sum(1),
            "torque": (found[:, 3:6, None] * frame).sum(1),
            "dist": dist[:, 0],
            "pos": found[:, 7:10] + normal * dist / 2,  # Motrix's lies on the first geom.
            "normal": normal,
            "geoms": self.pairs[pairs],
        }
        shape, arrays = (len(readings), max(len(self._pair), 1)), {}
        for name, value in values.items():
            arrays[name] = np.full(shape + value.shape[1:], -(name == "geoms"), value.dtype)
            arrays[name][rows, slots] = value
        return host_contacts(**arrays)
