"""`DeviceBackend`: the base of adapters whose engine shares its memory with Torch."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from unisim.backend.base import SimBackend
from unisim.backend.capabilities import DataPlane
from unisim.backend.fields import ALL_MODEL_FIELDS
from unisim.backend.runtime.reset import STATE_LIMIT
from unisim.backend.runtime.rows import row_mask
from unisim.backend.runtime.staging import Write


class DeviceBackend(SimBackend[Tensor]):
    """Publishes through masked copies, so that a step or a commit never waits for the device.

    See `EngineHooks` for what to implement.
    """

    _data_plane, _all_rows = DataPlane.DEVICE_RESIDENT, None

    def _allocate(self, key: Any, initial: Tensor) -> Tensor:
        return initial.to(self.device).clone(memory_format=torch.contiguous_format)

    def _overwrite(self, key: Any, values: Tensor) -> None:
        views: dict[Any, Tensor] = {"diverged": self._diverged_flags, **self._bound.native}
        (views[key] if key in views else self._bound.records[key]).copy_(values)

    def _accept_controls(self, ctrl: Tensor, held: Tensor) -> Tensor:
        unsound = _unsound(ctrl)
        self._diverged_flags.masked_fill_(unsound, 1)
        controls = ctrl.masked_fill(row_mask(unsound, ctrl), 0)
        held.copy_(controls if ctrl.ndim == 2 else controls[:, -1])
        return controls

    def _record(self, substep: int) -> None:
        for (fields, _), record in self._bound.records.items():
            record[:, substep] = torch.cat([self._read(field, None) for field in fields], dim=1)

    def _fill(self, fields: Iterable[str], rows: Tensor | None) -> None:
        diverged = self._diverged_flags != 0
        for field in fields:
            view, values = self._bound.native[field], self._read(field, rows)
            if rows is not None:
                values = torch.where(row_mask(rows, view), values, view)
            torch.where(row_mask(diverged, view), self.get_default(field), values, out=view)

    def _clear(self, views: Iterable[Tensor], rows: Tensor) -> None:
        for view in views:
            view.masked_fill_(row_mask(rows, view), 0)

    def _publish_step(self) -> None:
        unsound = _unsound(self._read("qpos", None)) | _unsound(self._read("qvel", None))
        failed = self._failed()
        self._diverged_flags.masked_fill_(unsound if failed is None else unsound | failed, 1)
        self._fill(self._bound.native, None)
        self._clear(self._bound.records.values(), self._diverged_flags != 0)
        if self.device.type == "cpu":  # Elsewhere this would wait: `check_health` does it.
            self._check_capacity()

    def _publish_late(self, field: str) -> None:
        self._refresh(None, False)
        self._fill([field], None)

    def _commit_writes(self, writes: dict[str, Write], fresh: Tensor | None) -> None:
        if fresh is not None:
            self._restart(fresh)
            self._diverged_flags.masked_fill_(fresh, 0)
        for field, write in writes.items():
            if field not in ("qpos", "qvel"):
                self._write(field, write.rows, write.values)
        if "qpos" in writes or "qvel" in writes:
            moved = _union(writes[f] for f in ("qpos", "qvel") if f in writes)
            qpos, qvel = (
                writes[f].values if f in writes else self.get_view(f) for f in ("qpos", "qvel")
            )
            self._write_state(moved, qpos, qvel)
        rows = _union(writes.values())
        self._refresh(rows, any(field in ALL_MODEL_FIELDS for field in writes))

        stale = self._stale_forces()
        self._fill((field for field in self._bound.native if field not in stale), rows)
        if fresh is not None:
            self._clear((self._bound.native[field] for field in stale), fresh)
            self._clear(self._bound.records.values(), fresh)


def _unsound(values: Tensor) -> Tensor:
    return ~(values.abs() < STATE_LIMIT).flatten(1).all(1)


def _union(writes: Iterable[Write]) -> Tensor:
    return functools.reduce(operator.or_, (write.rows for write in writes))
