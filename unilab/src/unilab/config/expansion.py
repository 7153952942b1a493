"""Holds what the aliases and references of a config expand to within limits."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import yaml

from unilab.errors import ConfigError

MAX_VALUES, MAX_DEPTH, MAX_CHARACTERS = 20_000, 32, 1_000_000

_REFERENCE = re.compile(r"\$\{\s*(\.*)([^${}:]+?)\s*\}")
_Path = tuple[str, ...]


def check_aliases(text: str, what: str) -> None:
    """Raises if the YAML `text` is too large or too deep, once its aliases are written out."""
    if len(text) > MAX_CHARACTERS:
        raise ConfigError(f"{what} is over the limit of {MAX_CHARACTERS:,} characters.")
    sizes: dict[str | None, int] = {}
    begun: list[tuple[str | None, int]] = []
    total = 0
    for event in yaml.parse(text, yaml.SafeLoader):
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in begun):
                raise ConfigError(f"{what} has the alias '*{event.anchor}' inside its own anchor.")
            total += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = begun.pop()
            sizes[anchor] = total - start
        elif isinstance(event, yaml.CollectionStartEvent):
            begun.append((event.anchor, total))
            total += 1
        elif isinstance(event, yaml.ScalarEvent):
            total += 1
        _check(what, total, len(begun))


def check_references(tree: dict[str, Any]) -> None:
    """The same for a composed config, once its `${...}` references are written out."""
    total = 0
    waiting: list[tuple[_Path, Any, int]] = [((), tree, 0)]
    while waiting:
        path, value, depth = waiting.pop()
        total += 1
        _check("The config", total, depth)
        waiting += [(*found, depth + 1) for found in _parts(tree, path, value)]


def literal(value: Any) -> Any:
    """`value`, with each `${` escaped so that it stays text, as in a folder's name."""
    if isinstance(value, dict):
        return {key: literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return [literal(item) for item in value]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def _parts(tree: Any, path: _Path, value: Any) -> Iterator[tuple[_Path, Any]]:
    if isinstance(value, dict | list):
        yield from (((*path, key), item) for key, item in _items(value).items())
    for dots, keys in _REFERENCE.findall(value) if isinstance(value, str) else ():
        target = (*(path[: -len(dots)] if dots else ()), *re.findall(r"[^.\[\]]+", keys))
        # OmegaConf explains a reference that leads nowhere.
        with contextlib.suppress(KeyError, TypeError):
            found = tree
            for key in target:
                found = _items(found)[key]
            yield target, found


def _items(node: Any) -> dict[str, Any]:
    return {str(k): v for k, v in (node.items() if isinstance(node, dict) else enumerate(node))}


def _check(what: str, values: int, depth: int) -> None:
    if values > MAX_VALUES or depth > MAX_DEPTH:
        limit = f"{MAX_VALUES:,} values" if values > MAX_VALUES else f"{MAX_DEPTH} levels"
        raise ConfigError(
            f"{what} expands past the limit of {limit}. Look for aliases or ${{...}} references"
            " that repeat one another."
        )
