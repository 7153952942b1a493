"""The checkpoint format: tensors in safetensors, and the tree around them in its JSON header.

Nothing is pickled, so opening a checkpoint runs no code.
"""

from __future__ import annotations

import json
import zlib
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from unilab.errors import RunError
from unilab.files import require_known_version, write_atomically

FORMAT_VERSION = 2
"""An environment migrates the state of an earlier version as it loads it."""


def save_checkpoint(path: Path, state: dict[str, Any]) -> None:
    write_atomically(path, to_bytes(state))


def to_bytes(state: Any) -> bytes:
    """Encodes nested dicts, lists and tuples of tensors and plain values."""
    tensors: dict[str, Tensor] = {}
    tree = json.dumps(_encode(state, "", tensors))
    header = {
        "format_version": str(FORMAT_VERSION),
        "tree": tree,
        "crc32": _checksum(tree, tensors),
    }
    return safetensors.torch.save(tensors, header)


def from_bytes(data: bytes) -> Any:
    """Undoes `to_bytes`, with tensors on the CPU."""
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"]
    return _decode(json.loads(header["tree"]), safetensors.torch.load(data))


def load_checkpoint(path: Path) -> dict[str, Any]:
    """What `save_checkpoint` wrote, with tensors on the CPU."""
    if not path.is_file():
        raise RunError(f"The checkpoint '{path}' does not exist.")
    damaged = RunError(
        f"The checkpoint '{path}' is cut off or damaged. Move it away to use the one before it."
    )
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            header = file.metadata() or {}
            version = header.get("format_version", "")
            require_known_version(int(version) if version.isdigit() else None, FORMAT_VERSION, path)
            tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, OSError):
        raise damaged from None
    if header.get("crc32") != _checksum(header.get("tree", ""), tensors):
        raise damaged
    return dict(_decode(json.loads(header["tree"]), tensors))


def _encode(node: Any, key: str, tensors: dict[str, Tensor]) -> Any:
    if isinstance(node, Tensor):
        key = key if key not in tensors else f"{key}#{len(tensors)}"
        tensors[key] = node.detach().cpu().clone(memory_format=torch.contiguous_format)
        return {"tensor": key}
    if isinstance(node, dict):
        return {"dict": [[k, _encode(v, f"{key}/{k}", tensors)] for k, v in node.items()]}
    if isinstance(node, list | tuple):
        kind = "list" if isinstance(node, list) else "tuple"
        return {kind: [_encode(v, f"{key}/{i}", tensors) for i, v in enumerate(node)]}
    if isinstance(node, type(None) | bool | int | float | str):
        return node
    raise RunError(
        f"A checkpoint cannot hold the {type(node).__name__} at '{key}'. Have state_dict"
        " return tensors, numbers, strings, lists and dicts."
    )


def _decode(node: Any, tensors: dict[str, Tensor]) -> Any:
    if not isinstance(node, dict):
        return node
    ((kind, content),) = node.items()
    if kind == "tensor":
        return tensors[content]
    if kind == "dict":
        return {key: _decode(value, tensors) for key, value in content}
    return (list if kind == "list" else tuple)(_decode(item, tensors) for item in content)


def _checksum(tree: str, tensors: dict[str, Tensor]) -> str:
    crc = zlib.crc32(tree.encode())
    for key in sorted(tensors):
        if tensors[key].numel():
            crc = zlib.crc32(tensors[key].reshape(-1).view(torch.uint8).numpy().data, crc)
    return str(crc)
