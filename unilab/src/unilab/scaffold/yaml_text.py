"""Writes plain data as YAML that reads like a task written by hand."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator
from typing import Any

import yaml

_WIDTH = 100


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def yaml_text(tree: dict[str, Any]) -> str:
    """What fits on a line is on one, and the rest is nested in blocks."""
    return "".join(f"{line}\n" for line in _block(tree, _WIDTH))


def _block(value: dict[str, Any] | list[Any], width: int) -> Iterator[str]:
    if isinstance(value, dict):
        entries = [(f"{_flow(key)}:", item) for key, item in value.items()]
    else:
        entries = [("-", item) for item in value]
    for head, item in entries:
        line = f"{head} {_flow(item)}"
        is_section = width >= _WIDTH - 2 and _depth(item) > 1
        if _depth(item) == 0 or (len(line) <= width and not is_section):
            yield line
        elif _depth(item) == 1 and head != "-":
            yield head
            yield from textwrap.indent(_flow(item, width - 22), "  ").splitlines()
        else:
            first, *rest = _block(item, width - 2)
            yield from [f"- {first}"] if head == "-" else [head, f"  {first}"]
            yield from (f"  {line}" for line in rest)


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def _flow(value: Any, width: float = math.inf) -> str:
    if not _depth(value):  # Alone, a scalar would be written as a whole document.
        return _flow([value])[1:-1]
    text = yaml.dump(value, Dumper=_Dumper, default_flow_style=True, sort_keys=False, width=width)
    return str(text).strip()
