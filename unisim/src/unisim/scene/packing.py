"""Gathers a model and all that it refers to, as files that load from any folder."""

from __future__ import annotations

import re
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from unisim.errors import UnsupportedError
from unisim.scene.loading import load_model, parse_xml, tidy_xml
from unisim.scene.urdf import gather_meshes

_SEARCH_SETTINGS = ("assetdir", "meshdir", "texturedir", "strippath")


def pack_model(path: str | Path) -> dict[str, bytes]:
    """The files of a self-contained copy of an MJCF or URDF, by relative path, the model first.

    Written into any folder, they load as exactly the same model. Includes are written out in place,
    and meshes, textures, height fields and attached models are among the files.

    Raises:
        InvalidRequestError: If the model does not load.
        UnsupportedError: If it is not well-formed XML, or names another kind of file.
    """
    path = Path(path).absolute()
    files = {path.name: b""}
    try:
        files[path.name] = _pack(path, files)
    except (ElementTree.ParseError, KeyError) as error:
        raise UnsupportedError(f"The model file '{path}' cannot be copied: {error}.") from None
    return files


def _pack(path: Path, files: dict[str, bytes]) -> bytes:
    """Adds what `path` refers to to `files`, and returns its text with the new names."""
    spec, root = load_model(path), _parse(path)
    before = ElementTree.tostring(root)
    if root.tag == "robot":
        files.update(gather_meshes(root, path.parent, f"The model file '{path}'"))
    else:
        _expand_includes(root, path.parent, path.parent)
        # The loader has found these already, so the copy cannot differ from it in where it looks.
        kinds = {"mesh": spec.meshes, "hfield": spec.hfields, "texture": spec.textures}
        loaded = {(tag, item.name): item.file for tag, items in kinds.items() for item in items}
        assets = spec.assets
        for element in root.iter():
            if element.tag == "compiler":
                element.attrib = {k: v for k, v in element.items() if k not in _SEARCH_SETTINGS}
            elif element.tag in kinds and element.get("file"):
                stem = Path(element.attrib["file"].replace("\\", "/")).stem
                file = loaded.get((element.tag, element.get("name") or stem))
                if file is None:  # It is only drawn and could not be read, nor can it in the copy.
                    continue
                copy = re.sub(r"\d+", str(len(files)), file, count=1)
                element.attrib.update(name=element.get("name") or stem, file=copy)
                files[copy] = assets[file]
            elif element.tag == "model":
                _pack_attached(element, path.parent, files)
            elif any(value and key.startswith("file") for key, value in element.items()):
                raise UnsupportedError(f"The file of <{element.tag}> in '{path}' cannot be copied.")
    after: bytes = ElementTree.tostring(root)
    return path.read_bytes() if after == before else after


def _pack_attached(element: Element, folder: Path, files: dict[str, bytes]) -> None:
    source = folder / element.attrib["file"]
    if not source.is_file() or _parse(source).tag != "mujoco":
        raise UnsupportedError(f"The attached model '{source}' cannot be copied.")
    copy = element.attrib["file"] = f"{len(files)}_{source.name}"
    files[copy] = b""
    files[copy] = _pack(source, files)


def _expand_includes(parent: Element, home: Path, beside: Path) -> None:
    """MuJoCo looks for a file by the main model, and then by the file that includes it."""
    children = []
    for child in parent:
        if child.tag == "include":
            name = child.attrib["file"].replace("\\", "/")
            path = home / name if (home / name).is_file() else beside / name
            included = _parse(path)
            _expand_includes(included, home, path.parent)
            children += list(included)
        else:
            _expand_includes(child, home, beside)
            children.append(child)
    parent[:] = children


def _parse(path: Path) -> Element:
    return parse_xml(tidy_xml(path.read_bytes()))
