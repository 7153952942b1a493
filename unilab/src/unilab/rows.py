"""Ids at the edge, masks inside: how a selection of environments reaches a term."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from unisim.math import constant

F = TypeVar("F", bound=Callable[..., Any])
EVERY = slice(None)


def accepts_mask(func: F) -> F:
    """Marks a function or method whose `env_ids` may be a bool mask over all environments.

    It then gets the mask, which may select none, and a GPU never has to wait to learn the ids.
    """
    func.accepts_mask = True  # type: ignore[attr-defined]
    return func


def takes_mask(func: Callable[..., Any]) -> bool:
    marked = getattr(func, "accepts_mask", False)
    return marked or getattr(type(func).__call__, "accepts_mask", False)


def rows_for(func: Callable[..., Any], mask: Tensor) -> Tensor | None:
    """The `env_ids` to give `func`: the mask if it takes one, else the ids, or `None` to skip."""
    if takes_mask(func):
        return mask
    ids = mask.nonzero().squeeze(1)
    return ids if len(ids) else None


def call_on_rows(func: Callable[[Tensor], Any], mask: Tensor) -> Any:
    """Calls `func` with the environments in the form that it takes."""
    env_ids = rows_for(func, mask)
    return None if env_ids is None else func(env_ids)


def index_of(
    ids: Sequence[int] | Tensor | slice | None, device: torch.device, count: int | None = None
) -> Tensor | slice:
    """Element ids in the form that indexes fastest. All of `count` elements give `EVERY`."""
    if ids is None:
        return EVERY
    if isinstance(ids, (slice, Tensor)):
        return ids
    return _index(tuple(ids), device, count)


@functools.lru_cache(maxsize=1024)
def _index(ids: tuple[int, ...], device: torch.device, count: int | None) -> Tensor | slice:
    if ids and ids == tuple(range(ids[0], ids[-1] + 1)):
        return EVERY if len(ids) == count else slice(ids[0], ids[-1] + 1)
    return constant(ids, device, torch.long)


def select(values: Tensor, ids: Sequence[int] | Tensor | slice | None) -> Tensor:
    """`values[:, ids]`, with no operation for all of them. It may share memory with `values`."""
    if ids is None or (type(ids) is slice and ids == EVERY):
        return values
    index = index_of(ids, values.device)
    return values[:, index] if isinstance(index, slice) else values.index_select(1, index)


def assign(buffer: Tensor, index: Tensor | slice, values: Tensor) -> None:
    """`buffer[:, index] = values`."""
    if index is EVERY:
        buffer.copy_(values)
    else:
        buffer[:, index] = values


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mean over the masked environments, which lie along the last dimension. NaN if none."""
    return torch.where(mask, values, constant(0.0, values.device)).sum(-1).div(mask.sum())


def peak_of(values: Any) -> Tensor:
    """At least the largest magnitude, or NaN if there is one. It takes a single operation."""
    norm: Tensor = torch.linalg.vector_norm(values)
    return norm
