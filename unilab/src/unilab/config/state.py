"""Saves and restores the state of an environment's parts, and the numbers in its configs.

A built-in class lists its state in `_stored_state`, which maps each name in a checkpoint to an
attribute. The names are part of the stored format: changing one needs a migration. Attributes may
be renamed freely, and may be properties that give views to load into.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any

import torch
from torch import Tensor

from unilab.errors import RunError

ATTRIBUTES = "attributes"
"""The key of what a user's class keeps beside the state of its built-in bases."""

_SKIP = object()
_PLAIN = (type(None), bool, int, float, str)


class FreeForm(str):
    """In `_stored_state`, an attribute whose keys and shapes are not known until it is filled."""


class StateError(RunError):
    """Stored state that does not fit. Its arguments are the problem, then the keys to its place."""

    def __str__(self) -> str:
        problem, *keys = self.args
        return f"The stored state '{'/'.join(map(str, keys))}' {problem}."


def capture(value: Any, configs: bool = False) -> Any:
    """Copies of the tensors and plain values in `value`, through dicts, lists and tuples.

    With `configs`, it goes through dataclasses too. Any other object is left out.
    """
    if isinstance(value, Tensor):
        return value.detach().clone()
    if isinstance(value, _PLAIN):
        return value
    if configs and dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = vars(value)
    if isinstance(value, dict):
        found = ((k, capture(v, configs)) for k, v in value.items() if isinstance(k, str | int))
        return {key: item for key, item in found if item is not _SKIP}
    if type(value) in (list, tuple):
        items = [capture(item, configs) for item in value]
        return _SKIP if any(item is _SKIP for item in items) else type(value)(items)
    return _SKIP


def restore(live: Any, saved: Any, device: torch.device) -> Any:
    """`live` brought to a `capture`d state: in place where possible, so aliases stay valid."""
    if isinstance(saved, Tensor):
        if not (
            isinstance(live, Tensor) and (live.shape, live.dtype) == (saved.shape, saved.dtype)
        ):
            return saved.to(device, copy=True)
        # What is equal is not touched: it may be a shared constant or a backend's view.
        return live if torch.equal(live, saved.to(live.device)) else live.copy_(saved)
    if isinstance(saved, dict):
        target = vars(live) if dataclasses.is_dataclass(live) else live
        if not isinstance(target, dict):
            live = target = {}
        for key, item in saved.items():
            target[key] = restore(target.get(key), item, device)
        return live
    if isinstance(saved, list | tuple):
        same = isinstance(live, list | tuple) and len(live) == len(saved)
        olds = live if same else [None] * len(saved)
        return type(saved)(restore(old, new, device) for old, new in zip(olds, saved, strict=True))
    return saved


def save_object(target: Any) -> Any:
    """An object's own `state_dict`, or else `save_state`."""
    return target.state_dict() if hasattr(target, "state_dict") else save_state(target)


def load_object(target: Any, state: Any, device: torch.device) -> None:
    """Undoes `save_object`."""
    if hasattr(target, "load_state_dict"):
        target.load_state_dict(state)
    else:
        load_state(target, state, device)


def save_state(target: Any) -> dict[str, Any]:
    """Copies of what `_stored_state` lists. A user's class adds its other tensors and numbers."""
    names = _stored_names(target)
    state = {
        name: (capture if isinstance(attribute, FreeForm) else _save)(getattr(target, attribute))
        for name, attribute in names.items()
    }
    if keeps_attributes(target):
        state[ATTRIBUTES] = capture(
            {k: v for k, v in vars(target).items() if k not in names.values()}
        )
    return state


def load_state(target: Any, state: Any, device: torch.device) -> None:
    """Undoes `save_state`, in place. A key that is missing or unknown, or a wrong shape, raises."""
    names, has_others = _stored_names(target), keeps_attributes(target)
    require_keys(state, [*names, ATTRIBUTES] if has_others else names)
    for name, attribute in names.items():
        live = getattr(target, attribute)
        if isinstance(attribute, FreeForm):
            loaded = restore(None, state[name], device)
        elif has_others and isinstance(live, dict):  # A user's class may add entries as it runs.
            loaded = restore(live, state[name], device)
        else:
            loaded = load_entry(name, live, state[name], device)
        if loaded is not live:
            setattr(target, attribute, loaded)
    if has_others:
        restore(vars(target), state[ATTRIBUTES], device)


def load_entry(key: str | int, live: Any, saved: Any, device: torch.device) -> Any:
    """Loads `saved` into `live`, which must have its layout, and returns the value to keep."""
    try:
        return _load(live, saved, device)
    except StateError as error:
        raise StateError(error.args[0], key, *error.args[1:]) from None


def require_keys(state: Any, keys: Collection[Any]) -> None:
    if not isinstance(state, Mapping):
        raise StateError(f"is {_describe(state)}, but must be a dict")
    for key in keys:
        if key not in state:
            raise StateError("is missing", key)
    for key in state:
        if key not in keys:
            raise StateError("is unknown to this task", key)


def keeps_attributes(target: Any) -> bool:
    """Whether `target` is of a user's class, whose state is all that its attributes hold."""
    kind = type(target)
    return not (kind.__module__.startswith("unilab.") and hasattr(kind, "_stored_state"))


def _stored_names(target: Any) -> dict[str, str]:
    names: dict[str, str] = {}
    for base in reversed(type(target).__mro__):
        names |= vars(base).get("_stored_state", {})
    return names


def _save(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _save(item) for key, item in value.items()}
    return capture(value) if isinstance(value, (Tensor, *_PLAIN)) else save_object(value)


def _load(live: Any, saved: Any, device: torch.device) -> Any:
    if isinstance(live, dict):
        require_keys(saved, live)
        for key in live:
            live[key] = load_entry(key, live[key], saved[key], device)
    elif isinstance(live, (Tensor, *_PLAIN)):
        if _describe(saved) != _describe(live):
            raise StateError(f"is {_describe(saved)}, but must be {_describe(live)}")
        return restore(live, saved, device)
    else:
        load_object(live, saved, device)
    return live


def _describe(value: Any) -> str:
    if isinstance(value, Tensor):
        return f"a {str(value.dtype).removeprefix('torch.')} tensor of shape {tuple(value.shape)}"
    return "a number" if isinstance(value, int | float) else f"of type {type(value).__name__}"
