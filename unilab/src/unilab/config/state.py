"""Saves and restores the numbers inside configs and terms, whoever wrote them."""

from __future__ import annotations

import dataclasses
from typing import Any

import torch
from torch import Tensor

_SKIP = object()


def capture(value: Any, configs: bool = False) -> Any:
    """Copies of the tensors and plain values in `value`, through dicts, lists and tuples.

    With `configs`, it goes through dataclasses too. Any other object is left out.
    """
    if isinstance(value, Tensor):
        return value.detach().clone()
    if isinstance(value, type(None) | bool | int | float | str):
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
    """An object's own `state_dict`, or else the tensors and numbers among its attributes."""
    return target.state_dict() if hasattr(target, "state_dict") else capture(vars(target))


def load_object(target: Any, state: Any, device: torch.device) -> None:
    """Undoes `save_object`."""
    if hasattr(target, "load_state_dict"):
        target.load_state_dict(state)
    else:
        restore(vars(target), state, device)
