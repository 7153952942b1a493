"""`ResetStateTransaction`: every write of a reset, gathered and committed once."""

from __future__ import annotations

from typing import Any, Literal

import torch
from torch import Tensor

import unisim
from unilab.errors import ConfigError
from unisim import Columns, EntityInfo, EntityState, PackedReset, Rows, SimBackend


class ResetStateTransaction:
    """`env.sim.transaction`, which stages writes of state and model fields, and reads them back.

    `rows` selects environments: as ids, with values for those alone, or as a bool mask, with values
    for all of them.
    """

    def __init__(self, backend: SimBackend[Any]) -> None:
        self._backend = backend
        self._composers: dict[torch.device, PackedReset] = {}
        self._composer = self.declare_packed_reset_device(backend.device)
        self.caches: list[dict[str, Any]] = []
        """Each is emptied whenever `read` might change, and so can hold what derives from it."""

    def invalidate(self) -> None:
        for cache in self.caches:
            cache.clear()

    def declare_packed_reset_device(self, device: torch.device) -> PackedReset:
        """The backend's packed composer on `device`. There is no unpacked path.

        Raises:
            NotImplementedError: If the backend has none.
        """
        if device not in self._composers:
            backend = self._backend
            if not backend.get_tensor_capabilities().packed_reset:
                raise backend.unsupported("packed_reset, which every environment needs")
            if device != backend.device:
                raise ConfigError(f"Resets are staged on '{backend.device}', not on '{device}'.")
            self._composers[device] = backend.bind_packed_reset()
        return self._composers[device]

    @property
    def pending(self) -> bool:
        return self._composer.pending

    def read(self, field: str) -> Tensor:
        """A backend field with the staged writes over it. Do not edit or keep the result."""
        return self._composer.read(field)

    def begin_episode(self, rows: Rows) -> None:
        """Stages the default state, and clears warm start and wrenches."""
        self.invalidate()
        self._composer.begin_episode(rows)

    def write(
        self,
        field: str,
        rows: Rows,
        values: Tensor | float,
        columns: Columns = None,
        operation: Literal["abs", "scale", "add"] = "abs",
    ) -> None:
        """Stages a write to a backend field. `scale` and `add` start from its default."""
        self.invalidate()
        self._composer.randomize(field, rows, values, operation, columns)

    def write_entity(self, entity: EntityInfo, rows: Rows, state: EntityState) -> None:
        self.invalidate()
        unisim.stage_entity_state(self._composer, entity, rows, state)

    def peek(self) -> dict[str, Tensor]:
        """All that is staged, as live tensors under opaque keys."""
        return self._composer.peek()

    def adopt(self, staged: dict[str, Tensor]) -> None:
        """Replaces what is staged with tensors in the form that `peek` gives."""
        self.invalidate()
        self._composer.adopt(staged)

    def commit(self, wait: bool = True) -> None:
        """Validates and commits what is staged. Only the environments written are refreshed."""
        if self.pending:
            self.invalidate()
            self._composer.commit(wait)
