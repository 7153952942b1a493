"""A height field, as the patch of triangles that lies under each tree of bodies.

Drake has no height fields, and every environment would hold its own copy of a mesh of the whole
terrain.
"""

from __future__ import annotations

from typing import Any

import mujoco
import numpy as np
from pydrake.common import MemoryFile
from pydrake.geometry import InMemoryMesh, Mesh

SLACK = 0.6
"""How far a tree's root may stray from the centre of its patch, in metres."""

PERIOD = 0.02
"""The most seconds between two looks at where the roots are."""


class HeightField:
    """`reach` is, for each tree, how far its root can be from a contact with the field."""

    def __init__(
        self, model: mujoco.MjModel, data: mujoco.MjData, geom: int, touching: np.ndarray
    ) -> None:
        field = model.hfield(model.geom_dataid[geom])
        self._heights = field.data.astype(float) * field.size[2]
        self._half = field.size[:2].copy()
        self._points = np.array(self._heights.shape[::-1])
        self._cell = 2 * self._half / (self._points - 1)
        self._origin, self._axes = data.geom_xpos[geom], data.geom_xmat[geom].reshape(3, 3)
        self.reach = _reach(model, touching)

    def flatten(self, position: np.ndarray) -> np.ndarray:
        """A point of the world, in the field's plane."""
        return np.asarray(((position - self._origin) @ self._axes)[:2])

    def patch(self, centre: np.ndarray, radius: float) -> Any:
        """The cells within `radius` of `centre` along each axis, or else the nearest one."""
        low, high = ((centre + side * radius + self._half) / self._cell for side in (-1, 1))
        first = np.clip(np.floor(low), 0, self._points - 2).astype(int)
        last = np.clip(np.ceil(high), first + 1, self._points - 1).astype(int)
        i, j = np.meshgrid(*map(np.arange, first, last + 1))
        xy = np.stack([i, j], axis=-1) * self._cell - self._half
        vertices = np.dstack([xy, self._heights[j, i]])
        number = np.arange(1, i.size + 1).reshape(i.shape)
        near, far = number[:-1, :-1], number[1:, 1:]
        # Cells are split along the same diagonal as in MuJoCo.
        faces = np.stack([near, number[:-1, 1:], far, near, far, number[1:, :-1]], axis=-1)
        text = "v %.7f %.7f %.7f\n" * i.size % tuple(vertices.ravel().tolist())
        text += "f %d %d %d\n" * (2 * near.size) % tuple(faces.ravel().tolist())
        return Mesh(InMemoryMesh(mesh_file=MemoryFile(text, ".obj", "terrain")))


def _reach(model: mujoco.MjModel, touching: np.ndarray) -> np.ndarray:
    hinges = model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE.value
    slides = model.jnt_type == mujoco.mjtJoint.mjJNT_SLIDE.value
    travel = np.where(model.jnt_limited, np.ptp(model.jnt_range, axis=1), np.inf)
    sway = np.where(slides, travel, 2 * hinges * np.linalg.norm(model.jnt_pos, axis=1))
    link = np.linalg.norm(model.body_pos, axis=1)
    link += np.bincount(model.jnt_bodyid, sway, model.nbody)
    distance, tree = np.zeros(model.nbody), model.body_treeid
    for body, parent in enumerate(model.body_parentid):
        if tree[body] == tree[parent]:
            distance[body] = distance[parent] + link[body]
    extent = distance[model.geom_bodyid] + np.linalg.norm(model.geom_pos, axis=1)
    reach = np.zeros(model.ntree)
    np.maximum.at(reach, tree[model.geom_bodyid][touching], (extent + model.geom_rbound)[touching])
    return reach
