"""Tells whether terms are still those that a hand-written component was written for."""

from __future__ import annotations

import ast
import hashlib
import inspect
import sys
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from unilab.errors import ConfigError
from unilab.scene import SceneEntityCfg


def fingerprint(terms: Mapping[str, Any], shapes: Any) -> str:
    """Covers names, order, source and resolved ids, but no number that a curriculum may move."""
    facts = [
        (name, list(_sources(cfg.func, set())), _outline(cfg.params)) for name, cfg in terms.items()
    ]
    return hashlib.sha256(repr((facts, shapes)).encode()).hexdigest()[:16]


def _outline(value: Any) -> Any:
    if isinstance(value, SceneEntityCfg):
        return value.name, [ids for key, ids in vars(value).items() if key.endswith("_ids")]
    if isinstance(value, dict):
        return sorted((str(key), _outline(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return [_outline(item) for item in value]
    return value if isinstance(value, str | bool | None) else "number"


def _sources(term: Any, seen: set[Any]) -> Iterator[str]:
    """The term's code without comments or layout, then that of the helpers in its module."""
    target = term if inspect.isroutine(term) or inspect.isclass(term) else type(term)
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
