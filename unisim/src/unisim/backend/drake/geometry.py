"""Collision shapes, the pairs that may touch, and the friction of each pair."""

from __future__ import annotations

import logging
from typing import Any

import mujoco
import numpy as np
from pydrake import geometry as shapes
from pydrake.common.eigen_geometry import Quaternion
from pydrake.math import RigidTransform
from pydrake.multibody.plant import CoulombFriction

from unisim.backend.drake.terrain import HeightField
from unisim.backend.toolkit import collision_pairs

_Type = mujoco.mjtGeom

_MODULUS = 1e7
"""Of hydroelastic contact, in Pa. It is Drake's default."""

_DISSIPATION = 10.0
"""In s/m. Overlaps shrink no faster than its inverse, so Drake's default of 50 leaves feet sunk."""

_YIELDING = 1e12

# Drake says this of every plane, and it concerns only deformable bodies.
logging.getLogger("drake").addFilter(lambda record: "for deformable contact" not in str(record.msg))


def transform(pos: np.ndarray, quat: np.ndarray) -> RigidTransform:
    return RigidTransform(Quaternion(quat / np.linalg.norm(quat)), pos)


class Geometry:
    """The colliding geoms of one model.

    Attributes:
        geoms: The model's geom behind each entry. A height field has one entry for each tree
            that it can touch, and `ground` lists those entries with their trees.
        allowed: `(entries, entries)`, the pairs that MuJoCo's filters would let collide.
    """

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self.model, self._data = model, data
        allowed = collision_pairs(model)
        is_field = model.geom_type == _Type.mjGEOM_HFIELD.value
        tree = model.body_treeid[model.geom_bodyid]
        geoms = np.flatnonzero(allowed.any(1) & ~is_field).tolist()
        self.ground: list[tuple[int, int]] = []
        self.field: HeightField | None = None
        for geom in np.flatnonzero(allowed.any(1) & is_field).tolist():
            self.field = HeightField(model, data, geom, allowed[geom])
            for above in np.unique(tree[allowed[geom]]):
                self.ground.append((len(geoms), above))
                geoms.append(geom)
        self.geoms = np.array(geoms, int)
        self.allowed = allowed[np.ix_(self.geoms, self.geoms)]
        for entry, above in self.ground:
            self.allowed[entry] &= tree[self.geoms] == above
        self.allowed &= self.allowed.T
        self.shapes = [self._shape(geom) for geom in self.geoms]

    def coefficients(self, friction: np.ndarray | None = None) -> np.ndarray:
        """Each entry's sliding friction, from `geom_friction`."""
        friction = self.model.geom_friction if friction is None else friction
        return np.asarray((friction[:, 0] * (self.model.geom_condim > 1))[self.geoms])

    def wins(self, friction: np.ndarray | None = None) -> np.ndarray:
        """`(entries, entries)`: whether the two may touch, and the first sets their friction."""
        rank = np.empty(len(self.geoms), int)
        keys = (self.geoms, self.coefficients(friction), self.model.geom_priority[self.geoms])
        rank[np.lexsort(keys)] = np.arange(len(rank))
        return np.asarray(self.allowed & (rank[:, None] > rank))

    def placement(self, geom: int) -> tuple[int, RigidTransform]:
        """The body that carries a geom, and its pose there. The world carries what never moves."""
        model, body = self.model, self.model.geom_bodyid[geom]
        if model.body_treeid[body] >= 0 or model.body_mocapid[model.body_rootid[body]] >= 0:
            return body, transform(model.geom_pos[geom], model.geom_quat[geom])
        quat = np.zeros(4)
        mujoco.mju_mat2Quat(quat, self._data.geom_xmat[geom])
        return 0, transform(self._data.geom_xpos[geom], quat)

    def properties(self, geom: int, friction: float) -> Any:
        """Spheres touch at a point. Other shapes need a hydroelastic patch to rest on a face."""
        made, kind = shapes.ProximityProperties(), _Type(self.model.geom_type[geom])
        shapes.AddContactMaterial(made, _DISSIPATION, friction=CoulombFriction(friction, friction))
        resolution = self.model.geom_size[geom, 0] / 2 or 1.0
        # Point contact would see only the convex hull of a height field.
        if kind == _Type.mjGEOM_SPHERE and self.field is None:
            return made
        # Between two compliant shapes, the rim of the patch would plough and add to the friction.
        if self.model.body_treeid[self.model.geom_bodyid[geom]] < 0:
            shapes.AddRigidHydroelasticProperties(resolution, made)
        else:
            shapes.AddCompliantHydroelasticProperties(resolution, _MODULUS, made)
        return made

    def _shape(self, geom: int) -> Any:
        model = self.model
        x, y, z = model.geom_size[geom]
        match _Type(model.geom_type[geom]):
            case _Type.mjGEOM_PLANE:
                return shapes.HalfSpace()
            case _Type.mjGEOM_HFIELD:
                assert self.field is not None
                return self.field.patch(np.zeros(2), 0.0)
            case _Type.mjGEOM_SPHERE:
                return shapes.Sphere(x)
            case _Type.mjGEOM_CAPSULE:
                return shapes.Capsule(x, 2 * y)
            case _Type.mjGEOM_CYLINDER:
                return shapes.Cylinder(x, 2 * y)
            case _Type.mjGEOM_ELLIPSOID:
                return shapes.Ellipsoid(x, y, z)
            case _Type.mjGEOM_BOX:
                return shapes.Box(2 * x, 2 * y, 2 * z)
        mesh = model.geom_dataid[geom]
        points = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        return shapes.Convex(points=points.T.astype(float), label=f"mesh{mesh}")


class Surfaces:
    """The geometries of one plant.

    Drake gives a pair the harmonic mean of two coefficients, where the contract takes one of them.
    So a geom has up to two copies: its own, with half its coefficient, and a yielding one with an
    endless coefficient. Of each pair, only the winner's own and the loser's yielding copy collide.

    Attributes:
        own: By entry, as is `yielding`. An entry lacks the copy that its priority rules out.
        geom_of: The model's geom behind each of Drake's.
    """

    def __init__(self, geometry: Geometry, plant: Any, scene_graph: Any, bodies: list[Any]) -> None:
        self.geometry, self._scene_graph = geometry, scene_graph
        self._source = plant.get_source_id()
        self.own: dict[int, Any] = {}
        self.yielding: dict[int, Any] = {}
        self.geom_of: dict[Any, int] = {}
        priority, halves = geometry.model.geom_priority[geometry.geoms], geometry.coefficients() / 2
        for entry, geom in enumerate(geometry.geoms):
            body, pose = geometry.placement(geom)
            others = priority[geometry.allowed[entry]]
            for copies, needed, friction in (
                (self.own, others <= priority[entry], halves[entry]),
                (self.yielding, others >= priority[entry], _YIELDING),
            ):
                if needed.any():
                    name, properties = (
                        f"geom{len(self.geom_of)}",
                        geometry.properties(geom, friction),
                    )
                    copies[entry] = plant.RegisterCollisionGeometry(
                        bodies[body], pose, geometry.shapes[entry], name, properties
                    )
                    self.geom_of[copies[entry]] = int(geom)

    def filter(self, manager: Any, wins: np.ndarray) -> None:
        """Lets only the pairs of `Geometry.wins` collide."""
        declaration = shapes.CollisionFilterDeclaration()
        declaration.ExcludeWithin(shapes.GeometrySet(list(self.geom_of)))
        for entry in np.flatnonzero(wins.any(1)).tolist():
            losers = [self.yielding[other] for other in np.flatnonzero(wins[entry]).tolist()]
            declaration.AllowBetween(
                shapes.GeometrySet(self.own[entry]), shapes.GeometrySet(losers)
            )
        manager.Apply(declaration)

    def set_friction(self, context: Any, friction: np.ndarray, before: np.ndarray) -> None:
        """Changes one environment's `geom_friction`."""
        geometry, graph = self.geometry, self._scene_graph
        new, old = geometry.coefficients(friction), geometry.coefficients(before)
        for entry in self.own.keys() & set(np.flatnonzero(new != old)):
            properties = geometry.properties(geometry.geoms[entry], new[entry] / 2)
            graph.AssignRole(
                context, self._source, self.own[entry], properties, shapes.RoleAssign.kReplace
            )
        wins = geometry.wins(friction)
        if not np.array_equal(wins, geometry.wins(before)):
            self.filter(graph.collision_filter_manager(context), wins)

    def set_shape(self, context: Any, entry: int, shape: Any, friction: np.ndarray) -> None:
        """Drake forgets a changed shape's filters, which follow from `friction`."""
        for copies in (self.own, self.yielding):
            if entry in copies:
                self._scene_graph.ChangeShape(context, self._source, copies[entry], shape)
        self.filter(
            self._scene_graph.collision_filter_manager(context), self.geometry.wins(friction)
        )
