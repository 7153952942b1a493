"""The composer of reset transactions: stages writes at full width, checks them, commits once."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import torch
from torch import Tensor

from unisim.backend.capabilities import DataPlane, When
from unisim.backend.fields import ALL_MODEL_FIELDS, INPUT_FIELDS, STRUCTURE_FIELDS
from unisim.backend.runtime.faults import faults_on_device, faults_on_host
from unisim.backend.runtime.reader import BackendReader
from unisim.backend.runtime.rows import Rows, resolve_rows
from unisim.backend.runtime.staging import HostStaging, Staging, Write
from unisim.errors import InvalidRequestError, UnsupportedError, suggest
from unisim.math import constant

if TYPE_CHECKING:
    from unisim.scene.info import EntityInfo

Columns: TypeAlias = Sequence[int] | slice | None
"""Distinct indices along a field's second dimension, or `None` for all."""

STATE_LIMIT = 1e6
"""A position, velocity or control beyond this magnitude means that its environment has diverged."""

_WRITABLE = ("qpos", "qvel", *INPUT_FIELDS, *ALL_MODEL_FIELDS)
_MODEL_FIELDS = frozenset(ALL_MODEL_FIELDS)
_OPERATIONS = ("abs", "scale", "add")
_MOST_TARGETS = 256
"""A term that picks new columns in every call must not fill the memory."""


class PackedReset:
    """Gathers the writes of one transaction. Get it from `SimBackend.bind_packed_reset`.

    With environments as indices, values have one entry for each index. With a mask, or
    `None`, values have full width, and nothing waits for the device. Either way, values broadcast.
    A call that raises discards the whole transaction, and leaves the backend as it was.
    """

    def __init__(
        self, backend: BackendReader, apply: Callable[[dict[str, Write], Tensor | None], None]
    ) -> None:
        self._backend, self._apply = backend, apply
        self._on_cpu = backend.device.type == "cpu"
        on_host = self._on_cpu and backend._data_plane is DataPlane.HOST_BRIDGE
        self._staging = self._own_staging = (HostStaging if on_host else Staging)(backend)
        self._episode_fields = {"qpos": None, "qvel": None, "ctrl": None}
        self._targets: dict[tuple[str, Any], tuple[Tensor | slice | None, Tensor]] = {}
        self._deferred: dict[str, Tensor] = {}
        self._servos = {i for i, a in enumerate(backend.info.actuators) if a.kind == "position"}

    @property
    def pending(self) -> bool:
        """Whether anything is staged."""
        return bool(self._staging.writes)

    def read(self, field: str) -> Tensor:
        """`field` as it would be after a commit. Do not edit or keep the result."""
        return self._staging.read(field)

    def begin_episode(self, rows: Rows) -> None:
        """Stages the default state and inputs, and has the engine forget the environments' past.

        Model fields stay. Later writes of the same transaction win over these defaults.
        """
        try:
            mask, _ = resolve_rows(rows, self._backend.num_envs, self._backend.device)
        except InvalidRequestError:
            self.discard()
            raise
        self._staging.begin_episode(mask, self._episode_fields)

    def stage(
        self, field: str, rows: Rows, values: Tensor | float, columns: Columns = None
    ) -> None:
        """Stages `field[rows][:, columns] = values`."""
        self.randomize(field, rows, values, "abs", columns)

    def randomize(
        self,
        field: str,
        rows: Rows,
        values: Tensor | float,
        operation: Literal["abs", "scale", "add"] = "abs",
        columns: Columns = None,
    ) -> None:
        """Stages `values` as they are, times the default, or added to the default."""
        try:
            index, default = self._target(field, columns)
            mask, ids = resolve_rows(rows, self._backend.num_envs, self._backend.device)
            full = self._widen(field, values, ids, default)
            if operation not in _OPERATIONS:
                hint = suggest(operation, _OPERATIONS)
                raise InvalidRequestError(f"Unknown operation '{operation}'. {hint}")
        except (InvalidRequestError, UnsupportedError):
            self.discard()
            raise
        if operation != "abs":
            full = default * full if operation == "scale" else default + full
        self._stage(field, mask, full, index)

    def stage_root_velocity(self, entity: EntityInfo, rows: Rows, velocity: Tensor) -> None:
        """Stages a floating root's velocity in the world frame, converted with the staged pose."""
        try:
            mask, ids = resolve_rows(rows, self._backend.num_envs, self._backend.device)
            full = self._widen("qvel", velocity, ids, self._target("qvel", entity.root_qvel)[1])
        except InvalidRequestError:
            self.discard()
            raise
        self._staging.write_root_velocity(entity, mask, full)

    def restore(self, field: str, values: Tensor) -> None:
        """Stages a whole field as it was once committed, unless it is so already."""
        current = self.read(field)
        values = values.to(current)
        if not torch.equal(values, current):
            self._stage(field, resolve_rows(None, len(values), values.device)[0], values, None)

    def commit(self, wait: bool = True) -> None:
        """Writes what is staged to the engine, and refreshes the views of the environments written.

        Args:
            wait: Whether to wait for the device, so that a bad value raises here. Otherwise a
                transaction with one still changes nothing, and `SimBackend.check_health` raises.
        """
        writes, fresh = self._staging.writes, self._staging.fresh
        self.discard()
        if not writes:
            return
        self._check_timing(writes, fresh)
        if wait:
            find_faults = faults_on_host if self._on_cpu else faults_on_device
            self._raise(find_faults(self._backend, writes))
        else:
            writes, fresh = self._unless_rejected(writes, fresh)
        self._apply(writes, fresh)

    def peek(self) -> dict[str, Tensor]:
        """All that is staged, as live tensors under opaque keys. A compiled graph can take them."""
        fresh = self._staging.fresh
        staged = {} if fresh is None else {"": fresh}
        for field, write in self._staging.writes.items():
            staged[field], staged[f"{field} rows"] = write.values, write.rows
        return staged

    def adopt(self, staged: Mapping[str, Tensor]) -> None:
        """Makes tensors in the form that `peek` gives the whole transaction, and owns them.

        From here to the end of the transaction, staging is in Torch alone, and can be traced.
        """
        self._staging = Staging(self._backend)
        self._staging.fresh = staged.get("")
        self._staging.writes = {
            f: Write(staged[f"{f} rows"], x) for f, x in staged.items() if f in _WRITABLE
        }

    def discard(self) -> None:
        """Forgets everything staged."""
        self._staging = self._own_staging
        self._staging.clear()

    def raise_deferred(self) -> None:
        """Raises for a transaction that `commit(wait=False)` rejected."""
        try:
            self._raise(self._deferred)
        finally:
            for fault in self._deferred.values():  # In place, since a graph may write to them.
                fault.zero_()

    def _stage(self, field: str, mask: Tensor, full: Tensor, index: Tensor | slice | None) -> None:
        if field in INPUT_FIELDS:  # Inputs that nobody has written need no clearing.
            self._episode_fields[field] = None
        self._staging.write(field, mask, full, index)

    def _target(self, field: str, columns: Columns) -> tuple[Tensor | slice | None, Tensor]:
        """The index of `columns` and their defaults. Each choice is checked only once."""
        if isinstance(columns, slice):
            key: Any = ("slice", columns.start, columns.stop, columns.step)
        else:
            key = columns = None if columns is None else tuple(map(int, columns))
        target = self._targets.get((field, key))
        if target is None:
            self._check_writable(field, columns)
            default = self._backend.get_default(field)
            index = self._index(field, columns, default.shape[1])
            if len(self._targets) >= _MOST_TARGETS:
                self._targets.clear()
            with torch.inference_mode(False):
                target = index, default if index is None else default[:, index]
            self._targets[field, key] = target
        return target

    def _check_writable(self, field: str, columns: Columns) -> None:
        backend = self._backend
        if field not in _WRITABLE:
            raise InvalidRequestError(f"'{field}' cannot be written. {suggest(field, _WRITABLE)}")
        if field.startswith("mocap") and not backend.get_tensor_capabilities().packed_reset_mocap:
            raise backend.unsupported("packed_reset_mocap, so it cannot move a kinematic entity")
        randomized = field in _MODEL_FIELDS or field == "body_wrench"
        if randomized and field not in backend.get_dr_capabilities().fields:
            raise backend.unsupported(f"writes to '{field}'")
        if field in STRUCTURE_FIELDS and field not in backend.declared_fields:
            raise InvalidRequestError(
                f"'{field}' was not declared. Call declare_model_fields before materialize(), or"
                " mark the term that writes it with requires_model_fields."
            )
        if field in ("actuator_kp", "actuator_kd"):
            actuators = backend.info.actuators
            every = range(len(actuators))
            chosen = every[columns or slice(None)] if not isinstance(columns, Sequence) else columns
            for i in chosen:
                if i in every and i not in self._servos:
                    raise InvalidRequestError(
                        f"Actuator '{actuators[i].name}' is not a position servo, so it has no"
                        f" '{field}'. Leave it out of the columns."
                    )

    def _index(self, field: str, columns: Columns, width: int) -> Tensor | slice | None:
        if columns is None or isinstance(columns, slice):
            return columns
        chosen = tuple(columns)
        if len(set(chosen)) < len(chosen) or not all(0 <= c < width for c in chosen):
            raise InvalidRequestError(
                f"Columns of '{field}' must be distinct and from 0 to {width - 1}: got {chosen}."
            )
        return constant(chosen, self._backend.device, torch.long)

    @staticmethod
    def _widen(field: str, values: Tensor | float, ids: Tensor | None, like: Tensor) -> Tensor:
        """`values` with an entry for every environment of the backend."""
        if not isinstance(values, Tensor):
            values = constant(values, like.device)
        elif values.dtype != like.dtype or values.device != like.device:
            values = values.to(like)
        shape = like.shape if ids is None else (len(ids), *like.shape[1:])
        if values.requires_grad:
            values = values.detach()
        try:
            values = values if values.shape == shape else values.expand(shape)
        except RuntimeError:
            raise InvalidRequestError(
                f"Values for '{field}' have shape {tuple(values.shape)}, but that selection"
                f" needs {tuple(shape)}."
            ) from None
        return values if ids is None else like.new_zeros(like.shape).index_copy_(0, ids, values)

    def _check_timing(self, writes: dict[str, Write], fresh: Tensor | None) -> None:
        if writes.keys().isdisjoint(_MODEL_FIELDS):
            return
        backend = self._backend
        times: set[When] = {"interval"}
        if fresh is not None:
            times.add("reset")
        if not backend.has_stepped:
            times.add("init")
        allowed = backend.get_dr_capabilities().fields
        for field in writes:
            if field in _MODEL_FIELDS and not times & allowed[field]:
                when = " or ".join(sorted(allowed[field]))
                raise backend.unsupported(f"a change of '{field}' now, only at {when}")

    def _unless_rejected(
        self, writes: dict[str, Write], fresh: Tensor | None
    ) -> tuple[dict[str, Write], Tensor | None]:
        """The transaction, but with no environments if it has a fault, which is kept for later."""
        faults = faults_on_device(self._backend, writes)
        rejected = torch.stack(list(faults.values())).any()
        for message, fault in faults.items():
            if message not in self._deferred:
                with torch.inference_mode(False):
                    self._deferred[message] = torch.zeros_like(fault)
            self._deferred[message] |= fault
        accepted, view = ~rejected, self._backend.get_view
        writes = {
            field: Write(write.rows & accepted, torch.where(rejected, view(field), write.values))
            for field, write in writes.items()
        }
        return writes, None if fresh is None else fresh & accepted

    @staticmethod
    def _raise(faults: Mapping[str, Tensor | bool]) -> None:
        for message, fault in faults.items():
            if fault:
                raise InvalidRequestError(
                    f"A reset was rejected, and changed nothing, because {message}."
                )
