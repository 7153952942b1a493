"""Where the writes of a transaction wait, at full width, until it is committed."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from unisim.backend.runtime.reader import BackendReader
from unisim.backend.runtime.rows import row_mask
from unisim.math import quat_apply_inverse, tables_on

if TYPE_CHECKING:
    from unisim.scene.info import EntityInfo


@dataclass
class Write:
    """One field of a transaction."""

    rows: Tensor
    """The mask of the environments that were written."""
    values: Tensor
    """The whole field: what is staged, over what was committed."""

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """`rows` and `values`, which must be on the CPU, as arrays in the same memory."""
        return self.rows.numpy(), self.values.numpy()

    def publish(self, view: Tensor) -> None:
        """Copies the values into the field's view."""
        view.copy_(self.values)


class Staging:
    """Masked writes in Torch. They never wait for a device, and a compiler can trace them."""

    def __init__(self, backend: BackendReader) -> None:
        self._backend = backend
        self.writes: dict[str, Write] = {}
        self.fresh: Tensor | None = None
        """The mask of the environments that start an episode."""

    def clear(self) -> None:
        self.writes, self.fresh = {}, None

    def read(self, field: str) -> Tensor:
        write = self.writes.get(field)
        return self._backend.get_view(field) if write is None else write.values

    def begin_episode(self, mask: Tensor, fields: Iterable[str]) -> None:
        """Marks the environments as fresh, and stages their defaults of `fields`."""
        self.fresh = mask.clone() if self.fresh is None else self.fresh | mask
        for field in fields:
            self.write(field, mask, self._backend.get_default(field), None)

    def write(self, field: str, mask: Tensor, values: Tensor, index: Tensor | slice | None) -> None:
        """Stages the masked environments of `values` in the columns `index`."""
        write = self.writes.get(field)
        if write is None:
            write = self.writes[field] = Write(mask.clone(), self._backend.get_view(field).clone())
        else:
            write.rows |= mask
        target = write.values if index is None else write.values[:, index]
        torch.where(row_mask(mask, target), values, target, out=target)
        if isinstance(index, Tensor):
            write.values.index_copy_(1, index, target)

    def write_root_velocity(self, entity: EntityInfo, mask: Tensor, velocity: Tensor) -> None:
        """Stages a velocity in the world frame, with its angular part in the staged root's."""
        last = entity.root_qpos.stop
        angular = quat_apply_inverse(self.read("qpos")[:, last - 4 : last], velocity[:, 3:])
        self.write("qvel", mask, torch.cat([velocity[:, :3], angular], dim=1), entity.root_qvel)


class HostStaging(Staging):
    """For tensors on the CPU: buffers that are allocated once, and written only where chosen."""

    def __init__(self, backend: BackendReader) -> None:
        super().__init__(backend)
        self._buffers: dict[str, _Buffer] = {}
        self._fresh_rows = np.zeros(backend.num_envs, bool)
        with torch.inference_mode(False):
            self._fresh_mask = torch.from_numpy(self._fresh_rows)
        pairs_to_matrix = tables_on(backend.device, torch.float32).weights["matrix"]
        self._rotation = pairs_to_matrix.numpy().reshape(4, 4, 3, 3)

    def begin_episode(self, mask: Tensor, fields: Iterable[str]) -> None:
        rows = mask.numpy().nonzero()[0]
        if self.fresh is None:
            self.fresh = self._fresh_mask
            self._fresh_rows.fill(False)
        self._fresh_rows[rows] = True
        for field in fields:
            buffer = self._open(field, rows)
            buffer.staged[rows] = buffer.default[rows]

    def write(self, field: str, mask: Tensor, values: Tensor, index: Tensor | slice | None) -> None:
        rows = mask.numpy().nonzero()[0]
        new = values.numpy()[rows]
        staged = self._open(field, rows).staged
        if index is None:
            staged[rows] = new
        elif isinstance(index, slice):
            staged[rows, index] = new
        else:
            staged[rows[:, None], index.numpy()] = new

    def write_root_velocity(self, entity: EntityInfo, mask: Tensor, velocity: Tensor) -> None:
        rows, qpos, last = mask.numpy().nonzero()[0], self._buffer("qpos"), entity.root_qpos.stop
        quat = (qpos.staged if "qpos" in self.writes else qpos.committed)[rows, last - 4 : last]
        new = velocity.numpy()[rows]
        new[:, 3:] = np.einsum("ni,nj,ijrc,nr->nc", quat, quat, self._rotation, new[:, 3:])
        self._open("qvel", rows).staged[rows, entity.root_qvel] = new

    def _buffer(self, field: str) -> _Buffer:
        if field not in self._buffers:
            with torch.inference_mode(False):
                self._buffers[field] = _Buffer(self._backend, field)
        return self._buffers[field]

    def _open(self, field: str, rows: np.ndarray) -> _Buffer:
        """The buffer of `field`, as a part of this transaction, with `rows` marked as written."""
        buffer = self._buffer(field)
        if field not in self.writes:
            self.writes[field] = buffer
            buffer.written.fill(False)
            buffer.staged[...] = buffer.committed
        buffer.written[rows] = True
        return buffer


class _Buffer(Write):
    """A `Write` that is used again, and has its arrays at hand."""

    def __init__(self, backend: BackendReader, field: str) -> None:
        self.committed = backend.get_view(field).numpy()
        self.default = backend.get_default(field).numpy()
        self.written, self.staged = np.zeros(backend.num_envs, bool), self.committed.copy()
        super().__init__(torch.from_numpy(self.written), torch.from_numpy(self.staged))

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        return self.written, self.staged

    def publish(self, view: Tensor) -> None:
        self.committed[...] = self.staged
