"""The collision geometry of a scene, as Genesis describes it, and the pairs that may touch."""

from __future__ import annotations

import genesis as gs
import mujoco
import numpy as np
import torch
import trimesh
from genesis.engine.entities.rigid_entity import description
from genesis.utils import mjcf

from unisim import ComposedScene
from unisim.backend.toolkit import height_at, may_collide

_SHAPE = ("geom_size", "geom_pos", "geom_quat", "geom_contype", "geom_conaffinity")


class Geometry:
    """Environments share a geom's shape, so a body holds the geoms of each of its variants.

    Attributes:
        by_body: The descriptions of each body's geoms, which the engine numbers in that order.
        ranges: `(models, bodies, 2)`, the engine's geoms that a body carries in each model.
        scene_geom: The scene's number for each of the engine's geoms.
        heights: The height field, in square cells of side `cell`.
    """

    def __init__(self, scene: ComposedScene) -> None:
        model = self._model = scene.model
        self.by_body: list[list[description.RigidGeomDescription]] = []
        self.ranges = np.zeros((len(scene.models), model.nbody, 2), np.int32)
        self.scene_geom: list[int] = []
        self.heights, self.cell = np.zeros((2, 2), np.float32), 1.0
        for body in range(model.nbody):
            self.by_body.append([])
            own, seen = np.flatnonzero(model.geom_bodyid == body), {}
            for i, variant in enumerate(scene.models):
                key = b"".join(getattr(variant, name)[own].tobytes() for name in _SHAPE)
                if key not in seen:
                    start = len(self.scene_geom)
                    for geom in own[(variant.geom_contype | variant.geom_conaffinity)[own] != 0]:
                        self.by_body[body].append(self._describe(variant, geom))
                        self.scene_geom.append(geom)
                    seen[key] = start, len(self.scene_geom)
                self.ranges[i, body] = seen[key]
        if all(geom.type != gs.GEOM_TYPE.TERRAIN for own in self.by_body for geom in own):
            # Kernels are compiled apart for scenes with and without a height field. One that no
            # environment carries lets them all share.
            self.by_body[-1].append(_geom(gs.GEOM_TYPE.TERRAIN, self._terrain_bounds()))
            self.scene_geom.append(-1)

    def pairs(self) -> np.ndarray:
        """`(pairs, 2)`, the engine's geoms that MuJoCo's filters would let collide."""
        model, geoms = self._model, [geom for own in self.by_body for geom in own]
        body = np.repeat(np.arange(model.nbody), [len(own) for own in self.by_body])
        contype, affinity = np.array([(geom.contype, geom.conaffinity) for geom in geoms]).T
        number, (start, end) = np.arange(len(geoms)), self.ranges[:, body].transpose(2, 0, 1)
        carried = (start <= number) & (number < end)
        allowed = may_collide(model, body, contype, affinity) & (carried.T @ carried)
        return np.argwhere(np.triu(allowed)).astype(np.int32)

    def _describe(self, model: mujoco.MjModel, geom: int) -> description.RigidGeomDescription:
        pos, quat = model.geom_pos[geom].copy(), model.geom_quat[geom].copy()
        if model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_HFIELD.value:
            self._read_heights(model.hfield(model.geom_dataid[geom]), pos, quat)
            made = _geom(gs.GEOM_TYPE.TERRAIN, self._terrain_bounds())
        else:
            parsed = mjcf.parse_geom(model, geom, 1.0, gs.surfaces.Collision(), "")[0]
            mesh = parsed["mesh"]
            if parsed["type"] == gs.GEOM_TYPE.MESH:
                mesh = _convex(mesh.trimesh.convex_hull)
            mesh.metadata["convexified"] = True
            made = _geom(parsed["type"], mesh, parsed["data"])
        made.pos, made.quat = pos, quat
        made.contype, made.conaffinity = model.geom_contype[geom], model.geom_conaffinity[geom]
        made.friction = model.geom_friction[geom, 0]
        made.sol_params = np.r_[model.geom_solref[geom], model.geom_solimp[geom]]
        return made

    def _read_heights(self, field: mujoco.MjModel, pos: np.ndarray, quat: np.ndarray) -> None:
        """Keeps the heights, and moves `pos` and `quat` from the grid's centre to its corner."""
        half_x, half_y, rise, _ = field.size
        heights, size = field.data * rise, np.array([2 * half_x, 2 * half_y])
        steps = size / (np.array(heights.shape[::-1]) - 1)
        self.cell = float(steps.min())
        # Genesis splits its cells along the other diagonal, so its grid is given a quarter turn.
        if np.isclose(steps[0], steps[1], rtol=1e-6):
            heights = heights[:, ::-1]
        else:
            nx, ny = np.ceil(size / self.cell - 1e-6).astype(int) + 1
            x, y = half_x - self.cell * np.arange(nx), self.cell * np.arange(ny) - half_y
            points = torch.from_numpy(np.stack(np.meshgrid(x, y), axis=-1))
            heights = height_at(torch.from_numpy(heights), tuple(size), points)[0].numpy()
        self.heights = np.ascontiguousarray(heights, np.float32)
        corner = np.zeros(3)
        mujoco.mju_rotVecQuat(corner, np.array([half_x, -half_y, 0]), quat)
        pos += corner
        mujoco.mju_mulQuat(quat, quat.copy(), np.sqrt([0.5, 0, 0, 0.5]))

    def _terrain_bounds(self) -> gs.Mesh:
        """Collision reads the heights themselves, and only a bounding box from the mesh."""
        far = [*(np.array(self.heights.shape) - 1) * self.cell, self.heights.max()]
        return _convex(trimesh.creation.box(bounds=[[0, 0, self.heights.min() - 1], far]))


def _convex(mesh: trimesh.Trimesh) -> gs.Mesh:
    return gs.Mesh.from_trimesh(mesh, surface=gs.surfaces.Collision())


def _geom(
    kind: gs.GEOM_TYPE, mesh: gs.Mesh, data: np.ndarray | None = None
) -> description.RigidGeomDescription:
    return description.RigidGeomDescription(
        type=kind,
        data=data,
        mesh=mesh,
        # Only concave meshes read it, and a fine one costs a second and megabytes for each shape.
        sdf=description.SignedDistanceFieldDescription(
            n_nodes=(2, 2, 2), cell_size=(1.0, 1.0, 1.0), has_grad=False
        ),
        contype=0,
        conaffinity=0,
        density=None,
        friction=1.0,
        friction_torsional=0.0,
        friction_rolling=0.0,
        sol_params=gs.utils.geom.default_solver_params(),
    )
