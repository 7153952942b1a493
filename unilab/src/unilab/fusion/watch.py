"""Notices that a config has changed since a kernel or a graph took its numbers."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Collection, Iterator
from typing import Any


class ConfigWatch:
    """Watches every dict and list within `configs`, the fields of dataclasses among them.

    It leaves out the objects in `but`, and whatever is inside them.
    """

    def __init__(self, configs: Any, but: Collection[Any] = ()) -> None:
        self._watched = list(_containers(configs, set(map(id, but))))
        self._seen = list(map(copy.copy, self._watched))

    def has_changed(self) -> bool:
        try:
            return self._watched != self._seen
        except RuntimeError:  # A tensor among the parameters was replaced.
            return True


def _containers(value: Any, skipped: set[int]) -> Iterator[Any]:
    if id(value) in skipped:
        return
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = vars(value)
    if isinstance(value, dict | list):
        yield value
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _containers(item, skipped)
