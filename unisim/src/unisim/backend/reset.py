"""The composer of reset transactions: stages writes at full width, checks them, commits once."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import torch
from torch import Tensor

from unisim.backend.capabilities import When
from unisim.backend.fields import INPUT_FIELDS, MODEL_FIELDS
from unisim.backend.rows import Rows, resolve_rows, row_mask
from unisim.errors import InvalidRequestError, UnsupportedError, suggest
from unisim.math import constant

if TYPE_CHECKING:
    from unisim.backend.base import SimBackend

Columns: TypeAlias = Sequence[int] | slice | None
"""Distinct indices along a field's second dimension, or `None` for all."""

STATE_LIMIT = 1e6
"""A position, velocity or control beyond this magnitude means that its row has diverged."""

_LARGEST = torch.finfo(torch.float32).max
_WRITABLE = ("qpos", "qvel", *INPUT_FIELDS, *MODEL_FIELDS)
_NON_NEGATIVE = tuple(
    field for field in MODEL_FIELDS if field not in ("body_ipos", "actuator_forcerange", "gravity")
)


@dataclass
class Write:
    """One field of a transaction."""

    rows: Tensor
    """The mask of the rows that were written."""
    values: Tensor
    """The whole field: what is staged, over what was committed."""


class PackedReset:
    """Gathers the writes of one transaction. Get it from `SimBackend.bind_packed_reset`.

    With rows as indices, values have one row for each index. With a mask, or `None`, values
    have full width, and nothing waits for the device. Either way, values broadcast. A call
    that raises discards the whole transaction, and leaves the backend as it was.
    """

    def __init__(
        self, backend: SimBackend[Any], apply: Callable[[dict[str, Write], Tensor | None], None]
    ) -> None:
        self._backend, self._apply = backend, apply
        self._writes: dict[str, Write] = {}
        self._fresh: Tensor | None = None
        self._episode_fields = {"qpos": None, "qvel": None, "ctrl": None}
        self._deferred: dict[str, Tensor] = {}
        self._servos = {i for i, a in enumerate(backend.info.actuators) if a.kind == "position"}

    @property
    def pending(self) -> bool:
        """Whether anything is staged."""
        return bool(self._writes)

    def read(self, field: str) -> Tensor:
        """`field` as it would be after a commit. Do not edit or keep the result."""
        write = self._writes.get(field)
        return self._backend.get_view(field) if write is None else write.values

    def begin_episode(self, rows: Rows) -> None:
        """Stages the default state and inputs, and has the engine forget the rows' past.

        Model fields stay. Later writes of the same transaction win over these defaults.
        """
        try:
            mask, _ = resolve_rows(rows, self._backend.num_envs, self._backend.device)
        except InvalidRequestError:
            self.discard()
            raise
        self._fresh = mask.clone() if self._fresh is None else self._fresh | mask
        for field in self._episode_fields:
            self._stage(field, mask, self._backend.get_default(field), None)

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
            self._check_writable(field, columns)
            mask, ids = resolve_rows(rows, self._backend.num_envs, self._backend.device)
            default = self._backend.get_default(field)
            index = self._index(field, columns, default.shape[1])
            default = default if index is None else default[:, index]
            full = self._widen(field, values, ids, default)
            if operation not in ("abs", "scale", "add"):
                hint = suggest(operation, ("abs", "scale", "add"))
                raise InvalidRequestError(f"Unknown operation '{operation}'. {hint}")
        except (InvalidRequestError, UnsupportedError):
            self.discard()
            raise
        if operation != "abs":
            full = default * full if operation == "scale" else default + full
        self._stage(field, mask, full, index)

    def restore(self, field: str, values: Tensor) -> None:
        """Stages a whole field as it was once committed, unless it is so already."""
        current = self.read(field)
        values = values.to(current)
        if not torch.equal(values, current):
            self._stage(field, resolve_rows(None, len(values), values.device)[0], values, None)

    def commit(self, wait: bool = True) -> None:
        """Writes what is staged to the engine, and refreshes the views of the rows written.

        Args:
            wait: Whether to wait for the device, so that a bad value raises here. Otherwise a
                transaction with one still changes nothing, and `SimBackend.check_health` raises.
        """
        writes, fresh = self._writes, self._fresh
        self.discard()
        if not writes:
            return
        self._check_timing(writes, fresh)
        if wait:
            self._raise({what: not x.item() <= most for what, x, most in self._measures(writes)})
        else:
            faults = {what: ~(x <= most) for what, x, most in self._measures(writes)}
            rejected = torch.stack(list(faults.values())).any()
            for message, fault in faults.items():
                self._deferred[message] = self._deferred.get(message, fault) | fault
            for field, write in writes.items():
                write.rows = write.rows & ~rejected
                write.values = torch.where(rejected, self._backend.get_view(field), write.values)
            fresh = None if fresh is None else fresh & ~rejected
        self._apply(writes, fresh)

    def peek(self) -> dict[str, Tensor]:
        """All that is staged, as live tensors under opaque keys. A compiled graph can take them."""
        staged = {} if self._fresh is None else {"": self._fresh}
        for field, write in self._writes.items():
            staged[field], staged[f"{field} rows"] = write.values, write.rows
        return staged

    def adopt(self, staged: Mapping[str, Tensor]) -> None:
        """Makes tensors in the form that `peek` gives the whole transaction, and owns them."""
        self._fresh = staged.get("")
        self._writes = {
            f: Write(staged[f"{f} rows"], x) for f, x in staged.items() if f in _WRITABLE
        }

    def discard(self) -> None:
        """Forgets everything staged."""
        self._writes, self._fresh = {}, None

    def raise_deferred(self) -> None:
        """Raises for a transaction that `commit(wait=False)` rejected."""
        faults, self._deferred = self._deferred, {}
        self._raise(faults)

    def _stage(self, field: str, mask: Tensor, full: Tensor, index: Tensor | slice | None) -> None:
        write = self._writes.get(field)
        if write is None:
            write = self._writes[field] = Write(mask.clone(), self._backend.get_view(field).clone())
            if field in INPUT_FIELDS:  # Inputs that nobody has written need no clearing.
                self._episode_fields[field] = None
        else:
            write.rows |= mask
        target = write.values if index is None else write.values[:, index]
        torch.where(row_mask(mask, target), full, target, out=target)
        if isinstance(index, Tensor):
            write.values.index_copy_(1, index, target)

    def _check_writable(self, field: str, columns: Columns) -> None:
        backend = self._backend
        if field not in _WRITABLE:
            raise InvalidRequestError(f"'{field}' cannot be written. {suggest(field, _WRITABLE)}")
        if field.startswith("mocap") and not backend.get_tensor_capabilities().packed_reset_mocap:
            raise backend.unsupported("packed_reset_mocap, so it cannot move a kinematic entity")
        randomized = field in MODEL_FIELDS or field == "body_wrench"
        if randomized and field not in backend.get_dr_capabilities().fields:
            raise backend.unsupported(f"writes to '{field}'")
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
        chosen = tuple(int(column) for column in columns)
        if len(set(chosen)) < len(chosen) or not all(0 <= c < width for c in chosen):
            raise InvalidRequestError(
                f"Columns of '{field}' must be distinct and from 0 to {width - 1}: got {chosen}."
            )
        return constant(chosen, self._backend.device, torch.long)

    @staticmethod
    def _widen(field: str, values: Tensor | float, ids: Tensor | None, like: Tensor) -> Tensor:
        """`values` with a row for every row of the backend."""
        values = values.to(like) if isinstance(values, Tensor) else constant(values, like.device)
        shape = like.shape if ids is None else (len(ids), *like.shape[1:])
        try:
            values = values.detach().expand(shape)
        except RuntimeError:
            raise InvalidRequestError(
                f"Values for '{field}' have shape {tuple(values.shape)}, but those rows and columns"
                f" need {tuple(shape)}."
            ) from None
        return values if ids is None else like.new_zeros(like.shape).index_copy_(0, ids, values)

    def _check_timing(self, writes: dict[str, Write], fresh: Tensor | None) -> None:
        backend = self._backend
        times: set[When] = {"interval"}
        if fresh is not None:
            times.add("reset")
        if not backend.has_stepped:
            times.add("init")
        allowed = backend.get_dr_capabilities().fields
        for field in writes:
            if field in MODEL_FIELDS and not times & allowed[field]:
                when = " or ".join(sorted(allowed[field]))
                raise backend.unsupported(f"a change of '{field}' now, only at {when}")

    def _measures(self, writes: dict[str, Write]) -> Iterator[tuple[str, Tensor, float]]:
        """Each thing that could be wrong with the values, a measure of it, and the most allowed.

        Unwritten rows hold committed values, which are sound, so whole fields are checked.
        """
        info = self._backend.info
        for field, write in writes.items():
            values = write.values
            if not values.numel():
                continue
            yield f"'{field}' is not finite", values.abs().amax(), _LARGEST
            if field in _NON_NEGATIVE:
                # Written as a comparison with the default, which a muscle's bias makes negative.
                default = self._backend.get_default(field)
                yield f"'{field}' is negative", ((values < 0) & (default >= 0)).any(), 0
                if field in ("body_mass", "body_inertia"):
                    yield f"'{field}' is zero", ((values == 0) & (default > 0)).any(), 0
            elif field == "actuator_forcerange":
                yield f"'{field}' is an empty range", (values[..., 0] > values[..., 1]).any(), 0
            elif field == "mocap_quat":
                yield "a mocap quaternion is not of unit length", _off_unit(values), 0.005
            elif field == "qpos":
                for entity in info.entities.values():
                    if entity.mobility == "floating":
                        message = f"the root quaternion of '{entity.name}' is not of unit length"
                        last = entity.root_qpos.stop
                        yield message, _off_unit(values[:, last - 4 : last]), 0.005

    @staticmethod
    def _raise(faults: Mapping[str, Tensor | bool]) -> None:
        for message, fault in faults.items():
            if fault:
                raise InvalidRequestError(
                    f"A reset was rejected, and changed nothing, because {message}."
                )


def _off_unit(quat: Tensor) -> Tensor:
    return (torch.linalg.vector_norm(quat, dim=-1) - 1).abs().amax()
