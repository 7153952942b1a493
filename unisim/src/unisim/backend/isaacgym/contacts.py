"""Isaac Gym names the links of a contact, and sensors match geoms."""

from __future__ import annotations

import mujoco
import numpy as np

from unisim import ComposedScene
from unisim.backend.families.physx.contacts import Bodies, Contacts, unrotate
from unisim.backend.toolkit import collision_pairs, rotate

_ROUND = (mujoco.mjtGeom.mjGEOM_SPHERE.value, mujoco.mjtGeom.mjGEOM_CAPSULE.value)


class GeomFinder:
    """Takes each geom as a box with rounded edges: exactly so, or for a hull, its bounds.

    Attributes:
        first: For each geom that collides, the first such on its body.
    """

    def __init__(self, scene: ComposedScene) -> None:
        model = scene.model
        self._body = model.geom_bodyid
        self._siblings = (self._body[:, None] == self._body) & collision_pairs(model).any(1)
        self.first = self._siblings.argmax(1)
        self._pos = scene.per_row(lambda m: m.geom_pos)
        self._quat = scene.per_row(lambda m: m.geom_quat)
        self._radius = scene.per_row(lambda m: m.geom_size[:, 0] * np.isin(m.geom_type, _ROUND))
        self._half = scene.per_row(lambda m: m.geom_aabb[:, 3:]) - self._radius[..., None]

    def place(self, contacts: Contacts, bodies: Bodies) -> None:
        """Gives each contact the nearest geom of its two bodies, and a normal from first to second.

        The first of a pair is never the ground.
        """
        rows, slots = np.nonzero(contacts.load > 0)
        geoms, pos = contacts.geoms[rows, slots], contacts.pos[rows, slots]
        turn = bodies("body_quat")[rows][:, self._body]
        centres = rotate(turn, self._pos[rows]) + bodies("body_pos")[rows][:, self._body]
        local = unrotate(self._quat[rows], unrotate(turn, pos[:, None] - centres))
        beyond = np.abs(local) - self._half[rows]
        gap = np.linalg.norm(np.maximum(beyond, 0), axis=-1) + np.minimum(beyond.max(-1), 0)
        gap = np.abs(gap - self._radius[rows])
        geoms = np.where(self._siblings[geoms], gap[:, None], np.inf).argmin(-1)
        outward = pos - centres[np.arange(len(rows)), geoms[:, 0]]
        sign = np.sign((contacts.normal[rows, slots] * outward).sum(-1, keepdims=True))
        contacts.geoms[rows, slots] = geoms
        contacts.normal[rows, slots] *= sign
