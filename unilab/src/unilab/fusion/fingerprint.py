"""Tells whether terms are still those that a hand-written component was written for."""

from __future__ import annotations

import ast
import functools
import hashlib
import inspect
import json
import sys
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from unilab.config.names import name_of
from unilab.errors import ConfigError
from unilab.scene import SceneEntityCfg
from unilab.scene.selection import COMMON_KINDS, RARE_KINDS


def fingerprint(terms: Mapping[str, Any], shapes: Any, first: bool = False) -> str:
    """Covers names, order, functions and resolved ids, but no number that a curriculum may move.

    A user's function counts by its source. A built-in one counts by its public name, since a
    release may rewrite it but keeps its values. With `first`, it counts by the source that it had
    in the first release, which gives the fingerprints that were stored then.
    """
    facts = [
        (name, _identity(cfg.func, first), _outline(cfg.params)) for name, cfg in terms.items()
    ]
    return hashlib.sha256(repr((facts, shapes)).encode()).hexdigest()[:16]


def source_of(target: Any) -> list[str]:
    """The code of a function or class, and of the helpers in its module, without comments."""
    return list(_sources(target, set()))


def _identity(term: Any, first: bool) -> list[str]:
    target = term if inspect.isroutine(term) or inspect.isclass(term) else type(term)
    if not target.__module__.startswith("unilab."):
        return source_of(target)
    name = name_of(target, "func")
    return _first_sources().get(name, [name]) if first else [name]


@functools.cache
def _first_sources() -> dict[str, list[str]]:
    """Stored data, which never changes."""
    return dict(json.loads(Path(__file__).with_name("first_sources.json").read_text()))


def _outline(value: Any) -> Any:
    if isinstance(value, SceneEntityCfg):
        # Stored fingerprints are of the common kinds alone, so the others count only if chosen.
        chosen = (kind for kind in RARE_KINDS if getattr(value, f"{kind}_ids") != slice(None))
        return value.name, [getattr(value, f"{kind}_ids") for kind in (*COMMON_KINDS, *chosen)]
    if isinstance(value, dict):
        return sorted((str(key), _outline(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return [_outline(item) for item in value]
    return value if isinstance(value, str | bool | None) else "number"


def _sources(target: Any, seen: set[Any]) -> Iterator[str]:
    """The term's code without comments or layout, then that of the helpers in its module."""
    seen.add(target)
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(target)))
    except (OSError, TypeError, SyntaxError):
        raise ConfigError(
            f"{target!r} has no source to fingerprint. Define it in a file."
        ) from None
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node):
            node.body = node.body[1:]
    yield ast.unparse(tree)
    scope = vars(sys.modules[target.__module__])
    for node in ast.walk(tree):
        helper = scope.get(node.id) if isinstance(node, ast.Name) else None
        if (
            inspect.isfunction(helper)
            and helper.__module__ == target.__module__
            and helper not in seen
        ):
            yield from _sources(helper, seen)
