"""Geoms as SuperDex sees them: points on a surface, which are tested against distance fields."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np
import torch
from scipy.spatial import ConvexHull

from unisim.backend.superdex.runtime import sdp
from unisim.backend.toolkit import height_at

_Geom = mujoco.mjtGeom
_PATCH = 1e-5
"""The engine samples each triangle of a mesh at its centre, which never lies on an edge or corner.
So each point that we want is given a triangle of its own, with this circumradius."""
PATCH_AREA = 0.75 * np.sqrt(3) * _PATCH**2

_SAGITTA = 3e-4
"""How far a curved surface may bulge between its points."""
_SPACING, _MOST_STEPS = 0.025, 8
"""Of points on a flat surface, and the most intervals along one side."""
_MOST_NODES = 4_000_000
"""In one layer of a height field's grid."""
_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))


@dataclass(frozen=True)
class Shape:
    handle: Any
    collider: Any
    """The `ColliderType` that other geoms' points are tested against."""


def make_shape(model: mujoco.MjModel, geom: int, is_touched: bool) -> Shape:
    """The shape in the geom's frame. It needs a distance field only if it `is_touched`."""
    kind, size, types = _Geom(model.geom_type[geom]), model.geom_size[geom], sdp.ColliderType
    if kind == _Geom.mjGEOM_PLANE:
        return Shape(sdp.create_plane_shape([0, 0, 1], 0), types.PLANE)
    if kind == _Geom.mjGEOM_HFIELD:
        return _height_field(model.hfield(model.geom_dataid[geom]))
    if kind == _Geom.mjGEOM_MESH:
        mesh = model.geom_dataid[geom]
        points = _on_hull(model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]])
    else:
        points = _PRIMITIVES[kind](size)
    exact = {_Geom.mjGEOM_SPHERE: types.SPHERE, _Geom.mjGEOM_BOX: types.BOX}
    if not is_touched or kind in exact:
        handle = sdp.create_model_shape(mesh=_patches(points))
        return Shape(handle, exact[kind] if is_touched else types.NONE)
    return Shape(sdp.create_model_shape(mesh=_patches(points), sdf=_hull_field(points)), types.SDF)


def _patches(points: np.ndarray) -> Any:
    # The normals only tell the near side of a collider from the far one, so an ellipsoid's serve.
    low, high = points.min(0), points.max(0)
    normal = _unit((points - (low + high) / 2) / (high - low) ** 2)
    first = _unit(np.cross(normal, np.eye(3)[np.abs(normal).argmin(1)]))
    turns = np.arange(3)[:, None, None] * 2 * np.pi / 3
    nodes = points + _PATCH * (np.cos(turns) * first + np.sin(turns) * np.cross(normal, first))
    return sdp.MeshData(
        nodes_per_element=3,
        coordinates=nodes.transpose(1, 0, 2).ravel(),
        connectivity=np.arange(3 * len(points), dtype=np.int32),
    )


def _unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def _across(half: float) -> np.ndarray:
    return np.linspace(-half, half, int(np.clip(round(2 * half / _SPACING), 2, _MOST_STEPS)) + 1)


def _quarter_steps(radius: float) -> int:
    return int(np.clip(np.ceil(np.pi / 2 / np.sqrt(6 * _SAGITTA / radius)), 3, 24))


def _ball(radius: float) -> np.ndarray:
    """Unit vectors, close enough for a sphere of `radius`, with the six axes among them."""
    n = _quarter_steps(radius)
    lattice = np.mgrid[-n : n + 1, -n : n + 1, -n : n + 1].reshape(3, -1).T
    return _unit(np.sin(lattice[np.abs(lattice).sum(1) == n] * np.pi / (2 * n)))


def _rings(radius: float, heights: np.ndarray, count: int) -> np.ndarray:
    angle, z = np.meshgrid(np.arange(count) * 2 * np.pi / count, heights)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle), z], -1).reshape(-1, 3)


def _box(size: np.ndarray) -> np.ndarray:
    grid = np.stack(np.meshgrid(*map(_across, size)), -1).reshape(-1, 3)
    return np.asarray(grid[(np.abs(grid) == size).any(1)])


def _capsule(size: np.ndarray) -> np.ndarray:
    radius, half, _ = size
    caps = radius * _ball(radius)
    caps = caps[caps[:, 2] != 0]
    caps[:, 2] += half * np.sign(caps[:, 2])
    return np.vstack([caps, _rings(radius, _across(half), 4 * _quarter_steps(radius))])


def _cylinder(size: np.ndarray) -> np.ndarray:
    radius, half, _ = size
    lids = _box(np.array([radius, radius, half]))
    lids = lids[np.hypot(lids[:, 0], lids[:, 1]) < 0.9 * radius]
    return np.vstack([lids, _rings(radius, _across(half), 4 * _quarter_steps(radius))])


_PRIMITIVES = {
    _Geom.mjGEOM_SPHERE: lambda size: size[0] * _ball(size[0]),
    _Geom.mjGEOM_ELLIPSOID: lambda size: size * _ball(size.max() ** 2 / size.min()),
    _Geom.mjGEOM_BOX: _box,
    _Geom.mjGEOM_CAPSULE: _capsule,
    _Geom.mjGEOM_CYLINDER: _cylinder,
}


def _on_hull(vertices: np.ndarray) -> np.ndarray:
    """The corners of the convex hull, which is what MuJoCo collides, and points on large faces."""
    hull = ConvexHull(vertices)
    spacing = max(_SPACING, np.ptp(hull.points, axis=0).max() / _MOST_STEPS)
    points = [hull.points[hull.vertices]]
    for face in hull.points[hull.simplices]:
        n = round(np.linalg.norm(face - np.roll(face, 1, 0), axis=1).max() / spacing)
        if n > 1:
            shares = [(i, j, n - i - j) for i in range(n + 1) for j in range(n + 1 - i)]
            points.append(np.array(shares) @ face / n)
    return np.unique(np.vstack(points).round(7), axis=0)


def _hull_field(points: np.ndarray) -> Any:
    """The distance to the farthest face plane. It is exact inside, which is where forces act."""
    low, high = points.min(0), points.max(0)
    cells = np.clip(np.ceil(16 * (high - low) / (high - low).min()), 16, 48).astype(int)
    pad = 2 * (high - low) / cells
    x, y, z = map(np.linspace, low - pad, high + pad, cells + 5)
    values = np.full((len(x), len(y), len(z)), -np.inf)
    for a, b, c, d in np.unique(ConvexHull(points).equations.round(7), axis=0):
        np.maximum(values, (a * x[:, None] + b * y)[..., None] + (c * z + d), out=values)
    return _field(values, low, high, pad)


def _field(values: np.ndarray, low: np.ndarray, high: np.ndarray, pad: np.ndarray) -> Any:
    return sdp.GridSdfData(
        dims=list(values.shape),
        values=values.ravel(),
        bounds=sdp.Aabb(low - pad, high + pad),
        negative_value_bounds=sdp.Aabb(low, high),
    )


def _height_field(field: Any) -> Shape:
    """A grid of distances, which all environments share. A mesh would be exact, but each would
    take seconds and a hundred megabytes or more to index a terrain for training."""
    half_x, half_y, rise, base = field.size
    heights = field.data.astype(float) * rise
    # The engine interpolates each cell bilinearly, where the ground is two triangles. They are a
    # quarter of the cell's twist apart, and finer cells divide that.
    twist = np.abs(np.diff(np.diff(heights, axis=0), axis=1)).max()
    parts = max(1, int(min(np.ceil(twist / 4 / _SAGITTA), np.sqrt(_MOST_NODES / heights.size))))
    ny, nx = (np.array(heights.shape) - 1) * parts + 1
    x, y = np.linspace(-half_x, half_x, nx), np.linspace(-half_y, half_y, ny)
    grid, size = torch.from_numpy(heights), (2 * half_x, 2 * half_y)
    fine = np.vstack(
        [
            height_at(grid, size, torch.from_numpy(np.stack(np.meshgrid(xs, y), -1)))[0].numpy().T
            for xs in np.array_split(x, -(-nx // 64))
        ]
    )
    along_x, along_y = np.gradient(fine, x[1] - x[0], y[1] - y[0])
    # The distance to a plane is linear in z, so two layers hold it.
    low, high = np.array([-half_x, -half_y, -base]), np.array([half_x, half_y, rise])
    pad = np.array([0, 0, 0.01])
    values = np.array([low[2] - pad[2], high[2] + pad[2]]) - fine[..., None]
    values /= np.sqrt(1 + along_x**2 + along_y**2)[..., None]
    corners = _patches(np.where(_CORNERS < 0, low, high))
    handle = sdp.create_model_shape(mesh=corners, sdf=_field(values, low, high, pad))
    return Shape(handle, sdp.ColliderType.SDF)
