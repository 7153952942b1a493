"""Environment selections, as callers give them and as the mask that is used inside."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import torch
from torch import Tensor

from unisim.errors import InvalidRequestError

Rows: TypeAlias = Tensor | Sequence[int] | slice | None
"""Distinct indices in any order, a slice, a bool mask over all environments, or `None` for all."""


def resolve_rows(rows: Rows, num_envs: int, device: torch.device) -> tuple[Tensor, Tensor | None]:
    """The mask of `rows`, and their indices unless they came as a mask or as all environments.

    Checking indices waits for the device. Masks never do.
    """
    if isinstance(rows, Tensor) and rows.dtype == torch.bool and rows.shape == (num_envs,):
        return rows if rows.device == device else rows.to(device), None
    if rows is None or (isinstance(rows, slice) and rows == slice(None)):
        return torch.ones(num_envs, dtype=torch.bool, device=device), None
    if isinstance(rows, slice):
        rows = range(num_envs)[rows]
    ids = torch.as_tensor(rows, device=device)
    if ids.dtype == torch.bool:
        if ids.shape != (num_envs,):
            raise InvalidRequestError(
                f"An environment mask must have shape ({num_envs},), not {tuple(ids.shape)}."
            )
        return ids, None
    if ids.ndim != 1 or (ids.numel() and ids.is_floating_point()):
        raise InvalidRequestError(
            "Environments must be a flat list of whole numbers, or a bool mask."
        )
    ids = ids.long()
    outside = ids[(ids < 0) | (ids >= num_envs)]
    if len(outside):
        raise InvalidRequestError(
            f"Environment {int(outside[0])} is out of range: they run from 0 to {num_envs - 1}."
        )
    counts = ids.bincount(minlength=num_envs)
    if counts.max() > 1:
        raise InvalidRequestError(f"Environment {int(counts.argmax())} is listed more than once.")
    return counts > 0, ids


def row_mask(mask: Tensor, like: Tensor) -> Tensor:
    """`mask` with the trailing dimensions that let it broadcast against `like`."""
    return mask.view(-1, *(1,) * (like.ndim - 1))
