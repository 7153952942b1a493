"""Contact and touch sensors, from the table of contacts that `engine.py` fills."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import mujoco
import numpy as np

from unisim.backend.families.physx.collisions import ground_geom
from unisim.backend.families.physx.engine import CONTACT_COLUMNS
from unisim.backend.toolkit import (
    ContactList,
    collision_pairs,
    host_contacts,
    matched_geoms,
    rotate,
)

if TYPE_CHECKING:
    from unisim.backend.base import SimBackend
    from unisim.scene.compose import ComposedScene
    from unisim.scene.info import SensorInfo

Bodies = Callable[[str], np.ndarray]
"""Gives `body_pos` or `body_quat`, as they were when the contacts were found."""

_SLOTS_PER_PAIR, _MOST_SLOTS = 16, 64


def sensed_pairs(backend: SimBackend[Any]) -> np.ndarray:
    """`(pairs, 2)`, the geoms that can touch and that a sensor matches. The ground comes second."""
    model = backend.scene.model
    sensed = np.zeros((model.ngeom, model.ngeom), bool)
    for sensor in backend.info.sensors.values():
        own = model.sensor(sensor.name).id
        if sensor.kind == "touch":
            sensed[model.geom_bodyid == model.site_bodyid[model.sensor_objid[own]]] = True
        elif sensor.kind == "contact":
            first = matched_geoms(backend, sensor, sensor.obj, model.sensor_objid[own])
            second = matched_geoms(backend, sensor, sensor.ref, model.sensor_refid[own])
            sensed |= first[:, None] & second
    pairs = np.argwhere(np.triu((sensed | sensed.T) & collision_pairs(model)))
    return np.where(pairs[:, :1] == ground_geom(backend.scene), pairs[:, ::-1], pairs)


def contact_slots(scene: ComposedScene, pairs: np.ndarray) -> int:
    """The room for sensed contacts in each environment."""
    return scene.spec.options.nconmax or min(_SLOTS_PER_PAIR * len(pairs) + 1, _MOST_SLOTS)


class Contacts:
    """The contacts of one substep. Each array is `(num_envs, slots, ...)`.

    Attributes:
        geoms: -1 in an empty slot.
        load: The force along the normal.
    """

    def __init__(self, table: np.ndarray) -> None:
        used = int((table[..., CONTACT_COLUMNS["load"]] > 0).sum(1).max())
        self._parts = {n: table[:, : max(used, 1), i].copy() for n, i in CONTACT_COLUMNS.items()}
        self.load, self.pos, self.normal = (self._parts[n] for n in ("load", "pos", "normal"))
        self.geoms = np.where(self.load[..., None] > 0, self._parts["geoms"], -1).astype(int)

    def as_list(self) -> ContactList:
        parts = {name: self._parts[name] for name in ("pos", "normal", "dist", "torque")}
        force = self.load[..., None] * self.normal + self._parts["friction"]
        return host_contacts(geoms=self.geoms, force=force, **parts)


class TouchSensor:
    """MuJoCo's: the normal forces on a body, at the points whose outward ray meets the site."""

    def __init__(self, scene: ComposedScene, sensor: SensorInfo) -> None:
        model, self._cutoff = scene.model, sensor.cutoff or np.inf
        site = model.sensor(sensor.name).objid[0]
        self._body, self._shape = model.site_bodyid[site], model.site_type[site]
        # The last element serves the -1 of an empty slot.
        self._own = np.append(model.geom_bodyid == self._body, False)
        self._pos = scene.per_row(lambda m: m.site_pos[site])
        self._quat = scene.per_row(lambda m: m.site_quat[site])
        self._size = scene.per_row(lambda m: m.site_size[site])

    def read(self, contacts: Contacts, bodies: Bodies) -> np.ndarray:
        """`(num_envs, 1)`."""
        rows, slots, side = np.nonzero(self._own[contacts.geoms])
        outward = contacts.normal[rows, slots] * (1 - 2 * side[:, None])
        turn = bodies("body_quat")[rows, self._body]
        starts = unrotate(turn, contacts.pos[rows, slots] - bodies("body_pos")[rows, self._body])
        starts = unrotate(self._quat[rows], starts - self._pos[rows])
        rays = unrotate(self._quat[rows], unrotate(turn, outward))
        centre, axes = np.zeros(3), np.eye(3).ravel()
        distances = [
            mujoco.mju_rayGeom(centre, axes, *ray, self._shape)
            for ray in zip(self._size[rows], starts, rays, strict=True)
        ]
        loads = contacts.load[rows, slots] * (np.array(distances) >= 0)
        return np.minimum(np.bincount(rows, loads, len(self._pos)), self._cutoff)[:, None]


def unrotate(quat: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(rotate(quat * (1, -1, -1, -1), vector))
