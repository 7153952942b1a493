"""Loads an MJCF or URDF model into a spec that stands alone, and whose parts have names."""

from __future__ import annotations

import codecs
import math
import os
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import mujoco

from unisim.errors import InvalidRequestError, UnisimError
from unisim.scene.declarations import ModelSource
from unisim.scene.meshes import find_asset, read_mesh, warn_of_undrawn
from unisim.scene.urdf import load_urdf


def load_model(source: ModelSource) -> mujoco.MjSpec:
    """A spec of an MJCF or URDF file, of such text or of another spec, which the caller may edit.

    It holds its meshes and textures. A URDF's robot floats, unless its root link is named `world`.
    Unnamed bodies, joints and actuators are named as in `joint_3`, and unnamed geoms that collide
    after their body, as in `shin_collision0`.
    """
    if isinstance(source, mujoco.MjSpec):
        return _complete(source.copy(), {}, f"The model '{source.modelname}'")
    text = str(source)
    inline = text.lstrip().startswith("<")
    where = "The model's text" if inline else f"The model file '{text}'"
    if not inline and not os.path.isfile(text):  # noqa: PTH113
        raise InvalidRequestError(f"{where} does not exist, or is not a file.")
    path = Path("model.xml" if inline else text).absolute()
    try:
        return _parse(text.encode() if inline else path.read_bytes(), path, where)
    except UnisimError:
        raise
    except (ValueError, LookupError, OSError, ElementTree.ParseError) as error:
        raise InvalidRequestError(f"{where} does not load: {one_line(error)}") from None


def one_line(error: Exception) -> str:
    """MuJoCo's message, which names the element on a line of its own."""
    lines = (line.strip().rstrip(".:") for line in str(error).splitlines())
    return ". ".join(filter(None, lines)).removeprefix("Error: ") + "."


def tidy_xml(content: bytes) -> bytes:
    """The text in UTF-8, without comments."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        content = re.sub(r"<\?xml.*?\?>", "", content.decode("utf-16")).encode()
    # Robot tools forgive "--" in a comment, which XML does not. Lines keep their numbers.
    return re.sub(rb"<!--.*?-->", lambda m: b"\n" * m[0].count(b"\n"), content, flags=re.S)


def parse_xml(content: bytes) -> ElementTree.Element:
    """Forgives blank lines before the declaration."""
    return ElementTree.fromstring(re.sub(rb"\A\s+(?=<\?xml)", b"", content))


def _parse(content: bytes, path: Path, where: str) -> mujoco.MjSpec:
    content = tidy_xml(content)
    try:
        root = parse_xml(content)
    except ElementTree.ParseError:
        if re.search(rb"<mujoco\b", content) is None or re.search(rb"<robot\b", content):
            raise
        root = ElementTree.Element("mujoco")  # MuJoCo's parser forgives more, or says why not.
    if root.tag == "robot":
        return _complete(load_urdf(root, path.parent, where), {}, where)
    if root.tag != "mujoco":
        raise ValueError(f"it starts with <{root.tag}>, not MJCF's <mujoco> or URDF's <robot>")
    # MuJoCo chooses its parser by the suffix, and would take this text for any file of its name.
    name = f"{path}.xml"
    spec = mujoco.MjSpec.from_file(name, include={name: content})
    files = {model.get("name"): model.get("file", "") for model in root.iterfind("asset/model")}
    homes = {
        part.get("prefix", ""): (path.parent / files.get(part.get("model"), "_")).parent
        for part in root.iter("attach")
    }
    return _complete(spec, homes, where)


def _complete(spec: mujoco.MjSpec, homes: dict[str, Path], where: str) -> mujoco.MjSpec:
    """`homes` has the folder of each attached model, by its prefix."""
    taken = {geom.name for geom in spec.geoms}
    for body in _name(spec.bodies[1:], "body_"):
        solid = [geom for geom in body.geoms if geom.contype or geom.conaffinity]
        _name(solid, f"{body.name}_collision", taken)
    _name(spec.joints, "joint_")
    _name(spec.actuators, "actuator_")
    _embed_assets(spec, homes, where)
    return spec


def _name(items: list[Any], stem: str, taken: set[str] | None = None) -> list[Any]:
    taken = taken or {item.name for item in items}
    for i, item in enumerate(items):
        if not item.name:
            name = f"{stem}{i}"
            while name in taken:
                name += "_"
            item.name = name
            taken.add(name)
    return items


def _embed_assets(spec: mujoco.MjSpec, homes: dict[str, Path], where: str) -> None:
    """Reads asset files into the spec, under distinct names."""
    embedded: dict[str, bytes] = {}
    given = dict(spec.assets)
    kinds = {"mesh": spec.meshes, "height field": spec.hfields, "texture": spec.textures}
    filed = [(kind, item) for kind, items in kinds.items() for item in items if item.file]
    undrawn = []
    for kind, item in filed:
        path = Path(item.file.replace("\\", "/"))
        item.name = item.name or path.stem
        folder = item.compiler.texturedir if kind == "texture" else item.compiler.meshdir
        content = given.get(item.file) or given.get(f"{folder.rstrip('/')}/{item.file}")
        if content is None:
            owner = f"{where}: {kind} '{item.name}'"
            prefix = max((p for p in homes if p and item.name.startswith(p)), default=None)
            home = spec.modelfiledir if prefix is None else homes[prefix]
            name = path.name if spec.strippath else item.file
            try:
                path, content = _read_asset(kind, name, Path(home, folder), owner)
            except InvalidRequestError as error:
                if not _drop_if_only_drawn(spec, kind, item):
                    raise
                undrawn.append(error)
                continue
        name = re.sub(r"^\d+_", "", path.name) if path.parent.name == "assets" else path.name
        item.file = f"assets/{len(embedded)}_{name}"
        embedded[item.file] = content
    warn_of_undrawn(undrawn)
    for item in (*spec.meshes, *spec.hfields, *spec.textures):
        item.compiler.meshdir = item.compiler.texturedir = ""
    spec.meshdir = spec.texturedir = spec.modelfiledir = ""
    spec.strippath = False
    spec.assets = embedded


def _read_asset(kind: str, name: str, folder: Path, owner: str) -> tuple[Path, bytes]:
    """A file's content, and its path with the suffix that the content now has."""
    path = find_asset(name, folder, owner)
    suffix, content = read_mesh(path, owner) if kind == "mesh" else (path.suffix, path.read_bytes())
    return path.with_suffix(suffix), content


def _drop_if_only_drawn(spec: mujoco.MjSpec, kind: str, asset: Any) -> bool:
    """Deletes a texture, or a mesh with its geoms if they neither collide nor give any mass."""
    if kind == "texture":
        for material in spec.materials:
            material.textures = ["" if name == asset.name else name for name in material.textures]
    else:
        geoms = [geom for geom in spec.geoms if geom.meshname == asset.name]
        named = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
        named |= {name for sensor in spec.sensors for name in (sensor.objname, sensor.refname)}
        if kind != "mesh" or any(_is_physical(geom) or geom.name in named - {""} for geom in geoms):
            return False
        for geom in geoms:
            spec.delete(geom)
    spec.delete(asset)
    return True


def _is_physical(geom: mujoco.MjsGeom) -> bool:
    source = geom.parent.compiler.inertiafromgeom
    from_geoms = source == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE or (
        source == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO
        and not geom.parent.explicitinertial
    )
    weighs = geom.density if math.isnan(geom.mass) else geom.mass
    return bool(geom.contype or geom.conaffinity or (from_geoms and weighs))
