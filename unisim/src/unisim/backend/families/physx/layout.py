"""A composed scene as PhysX wants it: trees of links, each with its origin at its joint."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import mujoco
import numpy as np

from unisim.scene.compose import ComposedScene
from unisim.scene.info import EntityInfo, SceneInfo

_Geom, _Joint = mujoco.mjtGeom, mujoco.mjtJoint
_PRIMITIVES: dict[int, Literal["sphere", "capsule", "box"]] = {
    _Geom.mjGEOM_SPHERE.value: "sphere",
    _Geom.mjGEOM_CAPSULE.value: "capsule",
    _Geom.mjGEOM_BOX.value: "box",
}
_ROW_SPACING = 4.0

Mesh = tuple[np.ndarray, np.ndarray]
"""Vertices, and triangles that index them."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Shape:
    """A geom that can touch something, placed in its link's frame. Sizes are MuJoCo's."""

    geom: int
    kind: Literal["sphere", "capsule", "box", "hull"]
    size: np.ndarray
    pos: np.ndarray
    quat: np.ndarray
    hull: Mesh | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Joint:
    """A hinge or slide. Its zero is the model's `qpos0`."""

    name: str
    hinge: bool
    axis: np.ndarray
    limits: np.ndarray | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Link:
    """A body. Names are made from numbers, so that no file format has to escape them."""

    name: str
    body: int
    """0 for the anchor that a root body with a hinge or slide turns on."""
    parent: Link | None
    pos: np.ndarray
    """In the parent's frame, or the world's, as is `quat`."""
    quat: np.ndarray
    pivot: np.ndarray
    """The link's origin in the body's frame. Their axes are the same."""
    joint: Joint | None
    shapes: tuple[Shape, ...]


@dataclass(frozen=True, kw_only=True, eq=False)
class Tree:
    """An entity. Its root link comes first, and every parent before its children."""

    name: str
    entity: EntityInfo
    links: tuple[Link, ...]

    @property
    def floats(self) -> bool:
        return self.entity.mobility == "floating"


def make_trees(model: mujoco.MjModel, info: SceneInfo, touches: np.ndarray) -> list[Tree]:
    """The entities of one of a scene's models, with the geoms of the mask `touches`."""
    trees, zero = [], np.zeros(3)
    for number, entity in enumerate(info.entities.values()):
        links: dict[int, Link] = {}
        if entity.mobility == "fixed" and model.body_jntnum[entity.bodies[0]]:
            upright = np.array([1.0, 0, 0, 0])
            links[0] = Link(
                name=f"anchor{number}",
                body=0,
                parent=None,
                pos=zero,
                quat=upright,
                pivot=zero,
                joint=None,
                shapes=(),
            )
        for body in entity.bodies:
            parent, joint = links.get(model.body_parentid[body]), _joint(model, body)
            pivot = zero if joint is None else model.jnt_pos[model.body_jntadr[body]]
            pos = model.body_pos[body] + rotation(model.body_quat[body]) @ pivot
            geoms = np.flatnonzero(touches & (model.geom_bodyid == body)).tolist()
            links[body] = Link(
                name=f"link{body}",
                body=body,
                parent=parent,
                pos=pos if parent is None else pos - parent.pivot,
                quat=model.body_quat[body],
                pivot=pivot,
                joint=joint,
                shapes=tuple(_shape(model, geom, pivot) for geom in geoms),
            )
        trees.append(Tree(name=f"entity{number}", entity=entity, links=tuple(links.values())))
    return trees


def joint_name(joint: int) -> str:
    return f"joint{joint}"


def rotation(quat: np.ndarray) -> np.ndarray:
    matrix = np.zeros(9)
    mujoco.mju_quat2Mat(matrix, quat)
    return matrix.reshape(3, 3)


def row_places(num_envs: int) -> np.ndarray:
    """`(num_envs, 3)`, a grid. In one place, each two would cost the broad phase a pair."""
    side = int(np.ceil(np.sqrt(num_envs)))
    y, x = np.divmod(np.arange(num_envs), side)
    return _ROW_SPACING * np.stack([x - side // 2, y - side // 2, 0 * x], axis=1)


def ground_mesh(scene: ComposedScene) -> Mesh | None:
    """The terrain's height field, if it has one, with its cells split as MuJoCo splits them."""
    terrain = scene.spec.terrain
    if terrain is None or terrain.heights is None:
        return None
    heights = terrain.heights.cpu().numpy()
    ny, nx = heights.shape
    x, y = np.meshgrid(np.linspace(-0.5, 0.5, nx), np.linspace(-0.5, 0.5, ny))
    vertices = np.stack([x * terrain.size[0], y * terrain.size[1], heights], axis=-1)
    first = np.arange(nx * ny).reshape(ny, nx)[:-1, :-1].reshape(-1, 1)
    triangles = first + np.array([0, 1, nx + 1, 0, nx + 1, nx])
    return vertices.reshape(-1, 3), triangles.reshape(-1, 3)


def _joint(model: mujoco.MjModel, body: int) -> Joint | None:
    index = model.body_jntadr[body]
    if index < 0 or model.jnt_type[index] == _Joint.mjJNT_FREE.value:
        return None
    limits = model.jnt_range[index] - model.qpos0[model.jnt_qposadr[index]]
    return Joint(
        name=joint_name(index),
        hinge=bool(model.jnt_type[index] == _Joint.mjJNT_HINGE.value),
        axis=model.jnt_axis[index],
        limits=limits if model.jnt_limited[index] else None,
    )


def _shape(model: mujoco.MjModel, geom: int, pivot: np.ndarray) -> Shape:
    kind, size, hull = model.geom_type[geom], model.geom_size[geom], None
    # A GPU takes hulls of up to 64 vertices.
    if kind == _Geom.mjGEOM_CYLINDER.value:
        hull = _revolve(np.ones(2), np.array([-1.0, 1.0]), 30, size[[0, 0, 1]])
    elif kind == _Geom.mjGEOM_ELLIPSOID.value:
        latitude = np.radians(np.linspace(-60, 60, 5))
        hull = _revolve(np.cos(latitude), np.sin(latitude), 12, size)
    elif kind == _Geom.mjGEOM_MESH.value:
        mesh = model.geom_dataid[geom]
        hull = (
            model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]],
            model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]],
        )
    return Shape(
        geom=geom,
        kind=_PRIMITIVES.get(kind, "hull"),
        size=size,
        pos=model.geom_pos[geom] - pivot,
        quat=model.geom_quat[geom],
        hull=hull,
    )


def _revolve(radii: np.ndarray, heights: np.ndarray, sides: int, scale: np.ndarray) -> Mesh:
    """Rings about the z axis, from the lowest up, closed by points at -1 and 1."""
    angles = np.linspace(0, 2 * np.pi, sides, endpoint=False)
    rings = [
        (radius * np.cos(angle), radius * np.sin(angle), height)
        for radius, height in zip(radii, heights, strict=True)
        for angle in angles
    ]
    count = len(rings)
    grid = np.r_[[count] * sides, np.arange(count), [count + 1] * sides].reshape(-1, sides)
    ahead = np.roll(grid, -1, axis=1)
    lower = np.stack([grid[1:-1], ahead[1:-1], ahead[2:]], axis=-1)
    upper = np.stack([grid[:-2], ahead[1:-1], grid[1:-1]], axis=-1)
    vertices = np.array([*rings, (0, 0, -1), (0, 0, 1)]) * scale
    return vertices, np.concatenate([lower, upper]).reshape(-1, 3)
