"""Reads a URDF through MuJoCo's parser, with the meaning that ROS gives it."""

from __future__ import annotations

import warnings
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from unisim.errors import InvalidRequestError
from unisim.scene.meshes import find_asset, read_mesh, warn_of_undrawn

_COMPILER = {
    "discardvisual": "false",
    "fusestatic": "false",
    "strippath": "false",
    # A link with no <inertial> weighs nothing, whatever its shapes.
    "inertiafromgeom": "false",
    # Exported brackets and cameras often have moments that no solid has.
    "balanceinertia": "true",
}
_SIZES = {
    mujoco.mjtGeom.mjGEOM_SPHERE: 1,
    mujoco.mjtGeom.mjGEOM_CAPSULE: 2,
    mujoco.mjtGeom.mjGEOM_CYLINDER: 2,
    mujoco.mjtGeom.mjGEOM_BOX: 3,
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
    for visual in robot.findall("link/visual"):  # ROS takes the first material, as we do.
        for extra in visual.findall("material")[1:]:
            visual.remove(extra)
    compiler.attrib = {**compiler.attrib, **_COMPILER}
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(robot, "unicode"), assets=assets)
    spec.assets = assets
    for mesh in spec.meshes:
        mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL  # It need not be closed.
    for geom in spec.geoms:  # Some files hide a shape by giving it no size.
        sizes = geom.size[: _SIZES.get(geom.type, 0)]
        if not geom.contype and (sizes <= 0).any():
            spec.delete(geom)
    drawn = {geom.parent.name for geom in spec.geoms if not geom.contype}
    for geom in spec.geoms:  # Viewers hide group 3.
        geom.group = 3 if geom.contype and drawn else 2
    specks = []
    for body in spec.bodies[1:]:
        body.explicitinertial = True
        if _mend_inertia(body) and body.joints and body.mass:
            specks.append(f"'{body.name}'")
    if specks:
        warnings.warn(
            f"{where} gives {', '.join(specks)} a moment of inertia of zero or less, so a tiny one"
            " takes its place. Correct its <inertia> if the link is not a point mass.",
            stacklevel=1,
        )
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

    def gather(name: str, owner: str) -> str:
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
        return names[path]

    undrawn = []
    for link in robot.findall("link"):
        owner = f"{where}: link '{link.get('name')}'"
        for shape in list(link):
            try:
                for mesh in shape.findall("geometry/mesh"):
                    mesh.set("filename", gather(mesh.get("filename", ""), owner))
            except InvalidRequestError as error:
                if shape.tag != "visual":
                    raise
                link.remove(shape)
                undrawn.append(error)
    warn_of_undrawn(undrawn)
    return assets


def _mend_inertia(body: mujoco.MjsBody) -> bool:
    """Raises moments of zero or less to a speck's. Returns whether there were any."""
    if np.isfinite(body.fullinertia).all():
        moments, axes = np.linalg.eigh(
            body.fullinertia[np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])]
        )
        if moments.min() < 1e-12:
            mended = (axes * moments.clip(min=1e-9)) @ axes.T
            body.fullinertia = mended[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
            return True
    elif body.mass and body.inertia.min() < 1e-12:
        body.inertia = body.inertia.clip(min=1e-9)
        return True
    return False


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
