"""An entity as a URDF file, in the dialect that Isaac Gym is told to read."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np

from unisim.backend.families.physx.layout import Link, Shape, Tree, rotation

_NO_LIMIT = {"effort": "1e9", "velocity": "1000"}


def write_urdf(path: Path, tree: Tree, masses: dict[str, dict[str, np.ndarray]]) -> None:
    """Writes `path`, and its meshes beside it. A cylinder in it stands for a capsule.

    Args:
        path: The file.
        tree: The entity.
        masses: The `mass`, `com` and `inertia` of each link, by its name.
    """
    robot = Element("robot", name=tree.name)
    for link in tree.links:
        element = SubElement(robot, "link", name=link.name)
        _add_inertial(element, **masses[link.name])
        for shape in link.shapes:
            _add_shape(element, shape, path)
        if link.parent is not None:
            _add_joint(robot, link, link.parent)
    ElementTree(robot).write(path, encoding="utf-8", xml_declaration=True)


def _add_inertial(link: Element, mass: np.ndarray, com: np.ndarray, inertia: np.ndarray) -> None:
    inertial = SubElement(link, "inertial")
    SubElement(inertial, "origin", xyz=_text(com), rpy="0 0 0")
    SubElement(inertial, "mass", value=_text(mass))
    upper = zip(*np.triu_indices(3), strict=True)
    moments = {f"i{'xyz'[i]}{'xyz'[j]}": _text(inertia[i, j]) for i, j in upper}
    SubElement(inertial, "inertia", moments)


def _add_shape(link: Element, shape: Shape, path: Path) -> None:
    collision = SubElement(link, "collision", name=f"geom{shape.geom}")
    _add_origin(collision, shape.pos, shape.quat)
    geometry, size = SubElement(collision, "geometry"), shape.size
    if shape.hull is not None:
        mesh = path.with_name(f"{path.stem}_geom{shape.geom}.obj")
        vertices, triangles = shape.hull
        lines = [f"v {_text(vertex)}\n" for vertex in vertices]
        mesh.write_text("".join(lines + [f"f {a} {b} {c}\n" for a, b, c in triangles + 1]))
        SubElement(geometry, "mesh", filename=mesh.name)
    elif shape.kind == "sphere":
        SubElement(geometry, "sphere", radius=_text(size[0]))
    elif shape.kind == "capsule":
        SubElement(geometry, "cylinder", radius=_text(size[0]), length=_text(2 * size[1]))
    else:
        SubElement(geometry, "box", size=_text(2 * size))


def _add_joint(robot: Element, link: Link, parent: Link) -> None:
    joint = link.joint
    element = SubElement(robot, "joint", name=f"weld{link.body}", type="fixed")
    SubElement(element, "parent", link=parent.name)
    SubElement(element, "child", link=link.name)
    _add_origin(element, link.pos, link.quat)
    if joint is None:
        return
    endless = joint.hinge and joint.limits is None
    kind = "continuous" if endless else "revolute" if joint.hinge else "prismatic"
    element.attrib.update(name=joint.name, type=kind)
    SubElement(element, "axis", xyz=_text(joint.axis))
    limit = SubElement(element, "limit", _NO_LIMIT)
    if not endless:
        # URDF has no slide without limits.
        lower, upper = (-1e6, 1e6) if joint.limits is None else joint.limits
        limit.attrib.update(lower=_text(lower), upper=_text(upper))


def _add_origin(parent: Element, pos: np.ndarray, quat: np.ndarray) -> None:
    m = rotation(quat)
    yaw = np.arctan2(m[1, 0], m[0, 0])
    # Roll is taken after the yaw is undone, so it holds even where pitch leaves the yaw arbitrary.
    cos, sin = np.cos(yaw), np.sin(yaw)
    forward, left = cos * m[0] + sin * m[1], cos * m[1] - sin * m[0]
    roll, pitch = np.arctan2(-left[2], left[1]), np.arctan2(-m[2, 0], forward[0])
    SubElement(parent, "origin", xyz=_text(pos), rpy=_text([roll, pitch, yaw]))


def _text(values: Any) -> str:
    return " ".join(f"{value:.12g}" for value in np.ravel(values))
