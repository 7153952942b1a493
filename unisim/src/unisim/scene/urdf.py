"""Reads a URDF through MuJoCo's parser, with the meaning that ROS gives it."""

from __future__ import annotations

from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from unisim.errors import InvalidRequestError
from unisim.scene.meshes import find_asset, read_mesh

_COMPILER = {
    "discardvisual": "false",
    "fusestatic": "false",
    "strippath": "false",
    # A link with no <inertial> weighs nothing, whatever its shapes.
    "inertiafromgeom": "false",
    # Exported brackets and cameras often have moments that no solid has.
    "balanceinertia": "true",
}


def load_urdf(robot: Element, folder: Path, where: str) -> mujoco.MjSpec:
    """The robot floats, unless its root link is named `world`."""
    if any("xacro" in element.tag for element in robot.iter()):
        raise InvalidRequestError(f"{where} has xacro macros. Expand them: xacro FILE > robot.urdf")
    if robot.find("link") is None:
        raise InvalidRequestError(f"{where} has no <link>, so it holds no robot. Export it again.")
    settings = robot.find("mujoco")
    if settings is None:
        settings = ElementTree.SubElement(robot, "mujoco")
    compiler = settings.find("compiler")
    if compiler is None:
        compiler = ElementTree.SubElement(settings, "compiler")
    assets = gather_meshes(robot, folder, where)
    compiler.attrib = {**compiler.attrib, **_COMPILER}
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(robot, "unicode"), assets=assets)
    spec.assets = assets
    for mesh in spec.meshes:
        mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL  # It need not be closed.
    drawn = {geom.parent.name for geom in spec.geoms if not geom.contype}
    for geom in spec.geoms:  # Viewers hide group 3.
        geom.group = 3 if geom.contype and drawn else 2
    for body in spec.bodies[1:]:
        body.explicitinertial = True
        if not body.joints:
            _mend_inertia(body)
    _couple_mimics(robot, spec)
    if not any(link.get("name") == "world" for link in robot.findall("link")):
        root = spec.worldbody.first_body()
        if not any(joint.type == mujoco.mjtJoint.mjJNT_FREE for joint in spec.joints):
            root.add_freejoint()
    return spec


def gather_meshes(robot: Element, folder: Path, where: str) -> dict[str, bytes]:
    """Reads each mesh, and renames it, since MuJoCo tells meshes apart by their stems alone."""
    compiler = robot.find("mujoco/compiler")
    meshdir = "" if compiler is None else compiler.attrib.pop("meshdir", "")
    names: dict[Path, str] = {}
    assets: dict[str, bytes] = {}
    for link in robot.findall("link"):
        owner = f"{where}: link '{link.get('name')}'"
        for mesh in link.findall("*/geometry/mesh"):
            name = mesh.get("filename", "")
            try:
                path = find_asset(name, folder, owner)
            except InvalidRequestError:
                if not meshdir:
                    raise
                path = find_asset(Path(name).name, folder / meshdir, owner)
            if path not in names:
                suffix, content = read_mesh(path, owner)
                taken = any(Path(other).stem.lower() == path.stem.lower() for other in assets)
                names[path] = f"{path.stem}{f'_{len(assets)}' * taken}{suffix}"
                assets[names[path]] = content
            mesh.set("filename", names[path])
    return assets


def _mend_inertia(body: mujoco.MjsBody) -> None:
    """Raises a fixed link's moments of zero or less, which are placeholders, to a speck's."""
    if np.isfinite(body.fullinertia).all():
        moments, axes = np.linalg.eigh(
            body.fullinertia[np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])]
        )
        if moments.min() < 1e-12:
            mended = (axes * moments.clip(min=1e-9)) @ axes.T
            body.fullinertia = mended[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]


def _couple_mimics(robot: Element, spec: mujoco.MjSpec) -> None:
    coupled = {equality.name1 for equality in spec.equalities}
    for joint in robot.findall("joint"):
        mimic = joint.find("mimic")
        if mimic is None or joint.get("type") == "fixed" or joint.get("name") in coupled:
            continue
        equality = spec.add_equality(
            type=mujoco.mjtEq.mjEQ_JOINT,
            objtype=mujoco.mjtObj.mjOBJ_JOINT,
            name1=joint.get("name"),
            name2=mimic.get("joint"),
        )
        equality.data[:5] = (
            float(mimic.get("offset", 0)),
            float(mimic.get("multiplier", 1)),
            0,
            0,
            0,
        )
