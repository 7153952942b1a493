"""The heights of a mesh, as seen from above."""

from __future__ import annotations

from pathlib import Path

import mujoco
import numpy as np
import torch
from torch import Tensor

from unisim.errors import InvalidRequestError
from unisim.scene.loading import one_line
from unisim.scene.meshes import load_triangles


def mesh_heights(path: Path, xy: Tensor, scale: float = 1.0) -> Tensor:
    """The top of a mesh file over the points `(..., 2)`, or NaN where it has none."""
    if not path.is_file():
        raise InvalidRequestError(f"The mesh '{path}' does not exist.")
    triangles, spec = load_triangles(path, "The terrain"), mujoco.MjSpec()
    mesh = spec.add_mesh(name="ground", scale=(scale,) * 3)
    mesh.uservert, mesh.userface = triangles.vertices.flatten(), triangles.faces.flatten()
    mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
    spec.worldbody.add_geom(
        type=mujoco.mjtGeom.mjGEOM_MESH, meshname="ground", contype=0, conaffinity=0
    )
    try:
        model = spec.compile()
    except ValueError as error:
        raise InvalidRequestError(f"Cannot read the mesh '{path}': {one_line(error)}") from None
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    top, down = data.geom_xpos[0, 2] + model.geom_rbound[0] + 1, np.array([0.0, 0.0, -1.0])
    # Slightly towards the middle and off the diagonals, so that no ray slips along an edge.
    points = (xy.double() * (1 - 1e-5) + xy.new_tensor([2e-6, 1e-6])).reshape(-1, 2).tolist()
    drops = torch.tensor(
        [mujoco.mj_rayMesh(model, data, 0, np.array([*point, top]), down) for point in points],
        dtype=torch.float64,
    )
    return torch.where(drops < 0, torch.nan, top - drops).float().view(xy.shape[:-1])
