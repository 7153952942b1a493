"""MuJoCo's geoms, and the shapes that terms draw, as triangles for the browser."""

from __future__ import annotations

from typing import Any

import numpy as np
import trimesh

# The values of MuJoCo's geom types.
PLANE, HFIELD, SPHERE, CAPSULE, ELLIPSOID, CYLINDER, BOX, MESH = range(8)


def geom_mesh(model: Any, geom: int) -> Any:
    """The mesh of any geom but a plane, in its own frame."""
    kind, size, asset = model.geom_type[geom], model.geom_size[geom], model.geom_dataid[geom]
    if kind in (SPHERE, ELLIPSOID):
        return trimesh.creation.icosphere(2).apply_scale(size if kind == ELLIPSOID else size[0])
    if kind == CAPSULE:
        return trimesh.creation.capsule(2 * size[1], size[0], count=(12, 12))
    if kind == CYLINDER:
        return trimesh.creation.cylinder(size[0], 2 * size[1])
    if kind == BOX:
        return trimesh.creation.box(2 * size)
    if kind == HFIELD:
        ny, nx = model.hfield_nrow[asset], model.hfield_ncol[asset]
        x, y = np.meshgrid(np.linspace(-1, 1, nx), np.linspace(-1, 1, ny))
        z = model.hfield_data[model.hfield_adr[asset] :][: nx * ny]
        corner = np.arange(nx * ny).reshape(ny, nx)[:-1, :-1].reshape(-1, 1)
        faces = np.concatenate([corner + np.array(f) for f in ([0, 1, nx + 1], [0, nx + 1, nx])])
        vertices = np.stack([x.ravel(), y.ravel(), z], 1) * model.hfield_size[asset, :3]
        return trimesh.Trimesh(vertices, faces, process=False)
    vertices = model.mesh_vert[model.mesh_vertadr[asset] :][: model.mesh_vertnum[asset]]
    faces = model.mesh_face[model.mesh_faceadr[asset] :][: model.mesh_facenum[asset]]
    return trimesh.Trimesh(vertices, faces, process=False)


def colliding_mesh(model: Any, geom: int) -> Any:
    """As `geom_mesh`, but a mesh collides as its convex hull."""
    mesh, asset = geom_mesh(model, geom), model.geom_dataid[geom]
    if model.geom_type[geom] != MESH or model.mesh_graphadr[asset] < 0:
        return mesh
    # Two counts, three lists that describe the edges, and then the faces.
    graph = model.mesh_graph[model.mesh_graphadr[asset] :]
    corners, count = graph[:2]
    faces = graph[2 + 3 * corners + 3 * count :][: 3 * count]
    return trimesh.Trimesh(mesh.vertices, faces.reshape(-1, 3), process=False)


def marker_mesh(kind: str) -> Any:
    """A marker of size one."""
    if kind == "arrow":
        outline = [(0, 0), (1, 0), (1, 0.67), (2, 0.67), (0, 1)]
        return trimesh.creation.revolve(outline, sections=12)
    if kind == "cylinder":
        return trimesh.creation.cylinder(1, 2, sections=16)
    return trimesh.creation.box((2, 2, 2)) if kind == "box" else trimesh.creation.icosphere(2)
