"""The shipped task that a new one is scaled from, so that the recipe's numbers exist once."""

from __future__ import annotations

import copy
import functools
from pathlib import Path
from typing import Any

import unilab
from unilab.runs.task_files import Layer, read_layers

RECIPE_FILE = Path(unilab.__file__).parent / "tasks/velocity/_joystick.yaml"
ROBOT = "env.scene.entities.robot"
MASS, LEG_LENGTH = 12.7, 0.426
"""The Go1's, in kg and m."""


def reference_layers() -> tuple[list[Layer], list[Layer]]:
    """The layers of the recipe, and those that `go1_joystick` adds to it."""
    shared = read_layers(str(RECIPE_FILE))
    return shared, read_layers("go1_joystick")[len(shared) :]


def reference_value(path: str) -> Any:
    """What `go1_joystick` has at a dotted path, before any overlay."""
    return copy.deepcopy(lookup(_reference_task(), path))


@functools.cache
def _reference_task() -> dict[str, Any]:
    task: dict[str, Any] = {}
    for conditions, layer in read_layers("go1_joystick"):
        if not conditions:
            merge(task, layer)
    return task


def lookup(tree: Any, path: str) -> Any:
    """The value at a dotted path, or `None`."""
    for key in path.split("."):
        tree = tree.get(key) if isinstance(tree, dict) else None
    return tree


def assign(tree: dict[str, Any], path: str, value: Any) -> None:
    *parents, leaf = path.split(".")
    for key in parents:
        tree = tree.setdefault(key, {})
    tree[leaf] = value


def merge(tree: dict[str, Any], other: dict[str, Any]) -> None:
    """As layers compose: mappings merge, and any other value replaces."""
    for key, value in other.items():
        if isinstance(value, dict):
            if not isinstance(tree.get(key), dict):
                tree[key] = {}
            merge(tree[key], value)
        else:
            tree[key] = value
