"""Finds the files that a model names, and converts the meshes that MuJoCo cannot read."""

from __future__ import annotations

import io
import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

from unisim.errors import InvalidRequestError, UnavailableError

_MAX_STL_FACES = 200_000
"""MuJoCo's limit."""


def find_asset(name: str, folder: Path, owner: str) -> Path:
    """The file that `name` means to a model in `folder`. `owner` is who needs it, for errors."""
    scheme, _, rest = name.strip().replace("\\", "/").rpartition("://")
    for spelling in dict.fromkeys((rest, unquote(rest))):
        packaged = scheme in ("package", "model")
        for path in _in_package(spelling, folder) if packaged else [folder / spelling]:
            if os.path.isfile(path):  # noqa: PTH113  (`Path.is_file` raises on too long a name.)
                return path
    if packaged:
        raise InvalidRequestError(
            f"{owner} needs the file '{name}', which is in no folder around the model. Put the"
            f" package '{rest.partition('/')[0]}' beside it, or on ROS_PACKAGE_PATH."
        )
    raise InvalidRequestError(f"{owner} needs the file '{folder / rest}', which does not exist.")


def _in_package(name: str, folder: Path) -> Iterator[Path]:
    """Where `package://name` may be: by the package's name, and then in a renamed copy of it."""
    package, _, inside = name.partition("/")
    around = [folder.absolute(), *folder.absolute().parents]
    yield from (path / inside for path in around if _package_name(path) == package)
    yield from (path / name for path in around)
    for variable, below in (("ROS_PACKAGE_PATH", ""), ("AMENT_PREFIX_PATH", "share")):
        for root in filter(None, os.environ.get(variable, "").split(os.pathsep)):
            yield Path(root, below, name)
            if Path(root).name == package:
                yield Path(root, inside)
    yield from (path / inside for path in around[:3])


def _package_name(folder: Path) -> str:
    try:
        return ElementTree.parse(folder / "package.xml").findtext("name", "").strip()
    except (OSError, ElementTree.ParseError):
        return folder.name


def read_mesh(path: Path, owner: str) -> tuple[str, bytes]:
    """The suffix and content of a mesh, in a format that MuJoCo reads."""
    suffix, content = path.suffix.lower(), path.read_bytes()
    faces = int.from_bytes(content[80:84], "little")
    binary = len(content) == 84 + 50 * faces and faces <= _MAX_STL_FACES
    if suffix in (".obj", ".msh") or (suffix == ".stl" and binary):
        return suffix, content
    mesh = load_triangles(path, owner)
    return ".obj", mesh.export(file_type="obj", include_normals=False, digits=6).encode()


def load_triangles(path: Path, owner: str) -> Any:
    """All the objects of a file as one `trimesh.Trimesh`, with no looks."""
    try:
        import trimesh

        unit = 1.0
        if path.suffix.lower() == ".dae":
            content, unit = _bare_collada(path.read_bytes())
            scene = trimesh.load_scene(io.BytesIO(content), file_type="dae")
        else:
            scene = trimesh.load_scene(path)
        for part in scene.geometry.values():
            part.visual = trimesh.visual.ColorVisuals()
        mesh = scene.to_mesh()
        mesh.apply_scale(unit)
        mesh.merge_vertices(merge_norm=True, merge_tex=True)
        if not len(mesh.faces):
            raise ValueError("it has no triangles")
        return mesh
    except ImportError as error:
        raise UnavailableError(
            f"{owner} needs '{path}' converted ({error}). Run: pip install trimesh pycollada"
        ) from None
    except Exception as error:  # Each of trimesh's parsers raises errors of its own.
        raise InvalidRequestError(
            f"{owner} needs the mesh '{path}', which does not load: {error}. Export it again, as"
            " STL, OBJ or DAE."
        ) from None


def _bare_collada(content: bytes) -> tuple[bytes, float]:
    """The document with no materials, since one broken one hides its triangles, and its unit."""
    root = ElementTree.fromstring(content)
    looks = ("library_effects", "library_images", "library_materials", "bind_material")
    for parent in list(root.iter()):
        parent[:] = [child for child in parent if not child.tag.endswith(looks)]
    unit = root.find("{*}asset/{*}unit")
    return ElementTree.tostring(root), 1.0 if unit is None else float(unit.get("meter", 1))


def warn_of_undrawn(errors: Sequence[InvalidRequestError]) -> None:
    """One warning for all the files of a model that are only drawn, and could not be read."""
    if errors:
        more = f", as are {len(errors) - 1} more like it" * (len(errors) > 1)
        warnings.warn(f"{errors[0]} It is only drawn, so it is left out{more}.", stacklevel=1)
