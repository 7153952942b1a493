"""Reads overrides such as `env.scene.num_envs=512`, and says which keys each one sets."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from unilab.config import refuse_removed_key
from unilab.config.base import unknown_key
from unilab.config.expansion import literal
from unilab.errors import ConfigError

Key = tuple[str, ...]
"""The path to a value in a run's config. Its parts are kept apart, since one may hold a dot."""

_SHORTHANDS = {"backend": "env.sim.backend", "seed": "env.seed", "sim": "env.sim"}
_CHOICES = ("task", "algo", "terrain")
_ROOTS = (*_CHOICES, "env", "training", *_SHORTHANDS)
_PATHS = ("run_dir", "model_file", "motion_file", "python", "init_from", "teacher")


@dataclass(frozen=True)
class Override:
    text: str
    """As the user typed it."""
    for_hydra: str
    values: dict[Key, Any]
    """Each key that it sets. The value is `None` where it removes one."""


def parse_overrides(texts: Sequence[str]) -> tuple[dict[str, str], list[Override]]:
    """The choices of task, algorithm and terrain, and the other overrides."""
    if isinstance(texts, str):
        raise ConfigError(f"Overrides are a list of strings: write [{texts!r}].")
    chosen, overrides = {}, []
    for text in texts:
        if not isinstance(text, str) or not ("=" in text or text.startswith("~")):
            raise ConfigError(f"The override '{text}' must have the form key=value.")
        head, _, value = text.partition("=")
        key = head.lstrip("+~")
        root, dot, rest = key.partition(".")
        refuse_removed_key(key.rpartition(".")[2], key)
        if root not in _ROOTS:
            raise unknown_key(root, key, _ROOTS)
        if root == "terrain" and dot:
            raise ConfigError(f"Unknown key '{key}'. Did you mean 'env.scene.{key}'?")
        if key in _CHOICES:
            chosen[key] = value
        else:
            overrides.append(_parse(text, f"{_SHORTHANDS.get(root, root)}{dot}{rest}"))
    return chosen, overrides


def set_by(texts: Sequence[str]) -> dict[Key, Any]:
    """All the keys that the overrides set, with their values."""
    return {k: v for override in parse_overrides(texts)[1] for k, v in override.values.items()}


def leaves(tree: Any, key: Key = (), lists: bool = False) -> Iterator[tuple[Key, Any]]:
    """Each value in nested mappings, and with `lists` in lists of them too."""
    if lists and isinstance(tree, list) and any(isinstance(item, dict) for item in tree):
        tree = dict(enumerate(tree))
    if isinstance(tree, dict) and tree:
        for name, item in tree.items():
            yield from leaves(item, (*key, str(name)), lists)
    else:
        yield key, tree


def is_within(key: Key, outer: Key | str) -> bool:
    """Whether `key` is `outer` or a part of it. In a dotted `outer`, `*` stands for any name."""
    parts = outer.split(".") if isinstance(outer, str) else outer
    return len(key) >= len(parts) and all(p in ("*", k) for p, k in zip(parts, key, strict=False))


def overlap(one: Key, other: Key) -> bool:
    return is_within(one, other) or is_within(other, one)


def _parse(text: str, key: str) -> Override:
    path, (_, equals, value) = tuple(key.split(".")), text.partition("=")
    if text.startswith("~"):
        return Override(text, f"~{key}{equals}{value}", {path: None})
    is_quoted = re.fullmatch(r"(['\"]).*\1", value)
    if path[-1] in _PATHS and not is_quoted and value not in ("", "null"):
        value = _quoted(literal(value) if _names_something(value) else value)
    # Hydra's grammar has no place for accents, brackets and the like in plain text.
    attempts = [value] if value.lstrip().startswith(tuple("[{'\"")) else [value, _quoted(value)]
    for attempt in attempts:
        # Every key is forced in, since defaults are in the classes. Unknown ones fail there.
        line = f"++{key}={attempt}"
        try:
            parsed = OverridesParser.create().parse_override(line)
        except HydraException as error:
            reason = " ".join(str(error).split("See https")[0].split())
            continue
        if parsed.package is not None:
            raise ConfigError(f"The override '{text}' cannot be used: a key has no '@'.")
        if parsed.is_sweep_override():
            raise ConfigError(
                f"The override '{text}' cannot be used: it gives several values. Write a list in"
                " square brackets, and a decimal number with a point. To train once for each"
                " value, use 'unilab train -m'."
            )
        return Override(text, line, dict(leaves(parsed.value(), path)))
    raise ConfigError(f"The override '{text}' cannot be used: {reason}.")


def _names_something(path: str) -> bool:
    """Whether the last `${` of `path` is in the name of a file or folder, and so no reference."""
    start = re.match(r".*\$\{[^/]*", path)
    return start is not None and os.path.exists(os.path.expanduser(start[0]))  # noqa: PTH110, PTH111


def _quoted(text: str) -> str:
    return "'" + re.sub(r"(\\*)('|$)", lambda m: m[1] * 2 + (m[2] and "\\'"), text) + "'"
