"""What environments of one model share: trees of links, shapes, and pairs that may touch."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from unisim.backend.superdex.shapes import Shape, make_shape
from unisim.backend.toolkit import collision_pairs


@dataclass(frozen=True)
class Link:
    """A moving body has a link for each of its joints, or one if it has none."""

    body: int
    joint: int | None
    parent: int
    """A link, or -1 for the world."""
    pos: np.ndarray
    """With `quat`, where it lies in its parent when its joint is at the reference."""
    quat: np.ndarray


class Layout:
    """Links are numbered like the scene's bodies and joints, so `qvel` has the engine's order.

    Attributes:
        body_link: `(nbody,)`, the link that carries each body, or -1 if no joint moves it.
        trees: The links and the degrees of freedom of each articulated actor.
        touches: `(ngeom, ngeom)`, the pairs that MuJoCo's filters let collide.
        shapes: Of the geoms in those pairs.
    """

    def __init__(self, model: mujoco.MjModel, rest: mujoco.MjData) -> None:
        self.model, self.links = model, list[Link]()
        self.body_link = np.full(model.nbody, -1)
        self.rest_pos, self.rest_quat = rest.xpos.copy(), rest.xquat.copy()
        for body in np.flatnonzero(model.body_treeid >= 0).tolist():
            parent = int(self.body_link[model.body_parentid[body]])
            pos, quat = model.body_pos[body], model.body_quat[body]
            if parent < 0:
                above = model.body_parentid[body]
                pos, quat = compose(rest.xpos[above], rest.xquat[above], pos, quat)
            first = int(model.body_jntadr[body])
            joints: Any = range(first, first + model.body_jntnum[body])
            for joint in joints or [None]:
                self.links.append(Link(body, joint, parent, pos, quat))
                parent, pos, quat = len(self.links) - 1, np.zeros(3), np.eye(4)[0]
            self.body_link[body] = parent

        link_root = model.body_rootid[[link.body for link in self.links]]
        dof_root = model.body_rootid[model.dof_bodyid]
        self.trees = [(_run(link_root == r), _run(dof_root == r)) for r in np.unique(dof_root)]
        self.touches = collision_pairs(model)
        moves = model.body_treeid[model.geom_bodyid] >= 0
        self.shapes: dict[int, Shape] = {
            geom: make_shape(model, geom, bool((self.touches[geom] & moves).any()))
            for geom in np.flatnonzero(self.touches.any(1)).tolist()
        }


def compose(
    pos: np.ndarray, quat: np.ndarray, inner_pos: np.ndarray, inner_quat: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The inner pose, carried by the outer one."""
    new_pos, new_quat = np.zeros(3), np.zeros(4)
    mujoco.mju_mulPose(new_pos, new_quat, pos, quat, inner_pos, inner_quat)
    return new_pos, new_quat


def _run(mask: np.ndarray) -> slice:
    found = np.flatnonzero(mask)
    return slice(int(found[0]), int(found[-1]) + 1)
