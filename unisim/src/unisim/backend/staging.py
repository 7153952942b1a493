"""Where the writes of a transaction wait, at full width, until it is committed."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from unisim.backend.rows import row_mask

if TYPE_CHECKING:
    from unisim.backend.base import SimBackend


@dataclass
class Write:
    """One field of a transaction."""

    rows: Tensor
    """The mask of the rows that were written."""
    values: Tensor
    """The whole field: what is staged, over what was committed."""


class Staging:
    """Masked writes in Torch. They never wait for a device, and a compiler can trace them."""

    def __init__(self, backend: SimBackend[Any]) -> None:
        self._backend = backend
        self.writes: dict[str, Write] = {}
        self.fresh: Tensor | None = None
        """The mask of the rows that start an episode."""

    def clear(self) -> None:
        self.writes, self.fresh = {}, None

    def begin_episode(self, mask: Tensor, fields: Iterable[str]) -> None:
        """Marks the rows as fresh, and stages their defaults of `fields`."""
        self.fresh = mask.clone() if self.fresh is None else self.fresh | mask
        for field in fields:
            self.write(field, mask, self._backend.get_default(field), None)

    def write(self, field: str, mask: Tensor, values: Tensor, index: Tensor | slice | None) -> None:
        """Stages the masked rows of `values` in the columns `index`."""
        write = self.writes.get(field)
        if write is None:
            write = self.writes[field] = Write(mask.clone(), self._backend.get_view(field).clone())
        else:
            write.rows |= mask
        target = write.values if index is None else write.values[:, index]
        torch.where(row_mask(mask, target), values, target, out=target)
        if isinstance(index, Tensor):
            write.values.index_copy_(1, index, target)


class HostStaging(Staging):
    """For tensors on the CPU: buffers that are allocated once, in which only chosen rows move."""

    def __init__(self, backend: SimBackend[Any]) -> None:
        super().__init__(backend)
        self._buffers: dict[str, _Buffer] = {}
        self._fresh_rows = np.zeros(backend.num_envs, bool)
        with torch.inference_mode(False):
            self._fresh_mask = torch.from_numpy(self._fresh_rows)

    def begin_episode(self, mask: Tensor, fields: Iterable[str]) -> None:
        rows = mask.numpy().nonzero()[0]
        if self.fresh is None:
            self.fresh = self._fresh_mask
            self._fresh_rows.fill(False)
        self._fresh_rows[rows] = True
        for field in fields:
            buffer = self._open(field, rows)
            buffer.values[rows] = buffer.default[rows]

    def write(self, field: str, mask: Tensor, values: Tensor, index: Tensor | slice | None) -> None:
        rows = mask.numpy().nonzero()[0]
        new = values.numpy()[rows]
        staged = self._open(field, rows).values
        if index is None:
            staged[rows] = new
        elif isinstance(index, slice):
            staged[rows, index] = new
        else:
            staged[rows[:, None], index.numpy()] = new

    def _open(self, field: str, rows: np.ndarray) -> _Buffer:
        """The buffer of `field`, as a part of this transaction, with `rows` marked as written."""
        buffer = self._buffers.get(field)
        if buffer is None:
            with torch.inference_mode(False):
                buffer = self._buffers[field] = _Buffer(self._backend, field)
        if field not in self.writes:
            self.writes[field] = buffer.write
            buffer.rows.fill(False)
            buffer.values[...] = buffer.committed
        buffer.rows[rows] = True
        return buffer


class _Buffer:
    """One field's `Write`, and the same memory as arrays."""

    def __init__(self, backend: SimBackend[Any], field: str) -> None:
        self.committed = backend.get_view(field).numpy()
        self.default = backend.get_default(field).numpy()
        self.rows, self.values = np.zeros(backend.num_envs, bool), self.committed.copy()
        self.write = Write(torch.from_numpy(self.rows), torch.from_numpy(self.values))
