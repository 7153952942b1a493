"""`Tape`: the Torch operations and engine launches of a step, to repeat without its Python."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

_READS_A_VALUE = "reads a tensor's values on the host. Use masks and torch.where"
_SAMPLES = "samples from Torch's global generator. Sample from env.rng"
_ON_THE_CPU = "makes a tensor on the CPU. Make it once, on env.device"
_HOST_METHODS = {"tolist", "numpy", "__array__", "data_ptr", "__dlpack__"}
_WAITING_TAGS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


@dataclass(frozen=True)
class _Slot:
    """A tensor that the tape makes or is given, by its place among them."""

    index: int


@dataclass(frozen=True)
class _Literal:
    """A tensor made from Python's numbers, or one that gives only a shape."""

    values: Tensor


@dataclass
class _Entry:
    name: Hashable
    """It tells whether two entries do the same thing, given the same arguments."""
    call: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    slots: list[int | None]
    """Where each tensor of the result goes."""
    origin: str


class Tape:
    """Any tensor that the step did not make is held by reference, so state is edited in place.

    A tensor that the step made and left behind, in an attribute for instance, is refilled by each
    replay.

    Args:
        device: Where the work is.
        origin: Names the term that is running.
    """

    def __init__(self, device: torch.device, origin: Callable[[], str]) -> None:
        self._device, self._origin = device, origin
        self.faults: list[tuple[str, str]] = []
        """Each term that did something that cannot be repeated, and what it did."""
        self.is_recording = False
        self._entries: list[_Entry] = []
        self._made: list[Tensor] = []
        self._slot_of: dict[int, int] = {}
        self._allocated: dict[int, _Entry] = {}
        self._kept: dict[int, Tensor] = {}

    def __len__(self) -> int:
        return len(self._entries)

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        """The block runs as usual."""
        with _Operations(self), _Methods(self), self._set_recording(True):
            yield

    def paused(self) -> contextlib.AbstractContextManager[None]:
        return self._set_recording(False)

    def add_input(self, buffer: Tensor, name: Hashable) -> None:
        """The caller fills `buffer` before each replay."""
        self._add(name, lambda: buffer, (), {}, [buffer])

    def add_launch(self, name: Hashable, launch: Callable[[], None]) -> None:
        self._add(name, launch, (), {}, [])

    def add_fault(self, what: str) -> None:
        if self.is_recording:
            self.faults.append((self._origin(), what))

    def finish(self) -> None:
        """Call it after `recording`, once nothing holds a tensor of the step by chance."""
        remains = {slot: self._settle(slot, entry) for slot, entry in self._allocated.items()}
        self._made.clear()
        self._slot_of.clear()
        for slot, (storage_of, empty, layout) in remains.items():
            if (storage := storage_of()) is not None:
                self._kept[slot] = empty.set_(storage, *layout)

    def replay(self) -> None:
        made: dict[int, Tensor] = {}

        def find(value: Any) -> Any:
            if isinstance(value, list | tuple):
                return [find(item) for item in value]
            if isinstance(value, _Literal):
                return value.values
            return made[value.index] if isinstance(value, _Slot) else value

        for entry in self._entries:
            kwargs = {key: find(value) for key, value in entry.kwargs.items()}
            try:
                results = _tensors(entry.call(*find(entry.args), **kwargs))
            except RuntimeError as error:
                raise RuntimeError(f"{entry.name} fails in {entry.origin}: {error}") from error
            made.update((s, x) for s, x in zip(entry.slots, results, strict=True) if s is not None)
        for slot, kept in self._kept.items():
            kept.copy_(made[slot])

    def first_difference(self, other: Tape, equal_values_suffice: bool) -> str | None:
        """The origin of the first entry that `other` does not have in the same place."""

        def is_same(a: Any, b: Any) -> bool:
            if isinstance(a, list | tuple) and isinstance(b, list | tuple):
                return len(a) == len(b) and all(map(is_same, a, b))
            if isinstance(a, _Literal) and isinstance(b, _Literal):
                return _are_equal(a.values, b.values)
            if isinstance(a, Tensor) and isinstance(b, Tensor):
                return _place(a) == _place(b) or (equal_values_suffice and _are_equal(a, b))
            return repr(a) == repr(b)

        for ours, theirs in zip(self._entries, other._entries, strict=False):
            arguments = [(entry.args, [*entry.kwargs.items()]) for entry in (ours, theirs)]
            if ours.name != theirs.name or not is_same(*arguments):
                # If one tape has more entries, the other has gone on to the next term.
                return (ours if len(self) >= len(other) else theirs).origin
        longer = max(self._entries, other._entries, key=len)
        return None if len(self) == len(other) else longer[-1].origin

    def _add_operation(self, func: Any, args: Any, kwargs: dict[str, Any], result: Any) -> None:
        if fault := _fault_of(func, args):
            self.add_fault(fault)
        given, results = _tensors([args, *kwargs.values()]), _tensors(result)
        if func is torch.ops.aten.lift_fresh.default:
            func, args, given = torch.ops.aten.clone.default, (_Literal(result.clone()),), []
        elif _reads_only_a_shape(func) and id(args[0]) not in self._slot_of:
            args = (_Literal(torch.zeros_like(args[0])), *args[1:])
        # An operation in place gives back what it was given, which keeps its identity.
        new = [None if any(x is y for y in given) else x for x in results]
        entry = self._add(func, func, args, kwargs, new)
        storages = [x.untyped_storage() for x in given]
        for slot, x in zip(entry.slots, results, strict=True):
            if slot is not None and not any(x.untyped_storage() is s for s in storages):
                self._allocated[slot] = entry

    def _add(
        self, name: Hashable, call: Any, args: Any, kwargs: dict[str, Any], new: list[Any]
    ) -> _Entry:
        kwargs = {key: self._refer(value) for key, value in kwargs.items()}
        entry = _Entry(name, call, self._refer(args), kwargs, [], self._origin())
        for x in new:
            entry.slots.append(None if x is None else len(self._made))
            if x is not None:
                self._slot_of[id(x)] = len(self._made)
                self._made.append(x)
        self._entries.append(entry)
        return entry

    def _refer(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return tuple(map(self._refer, value))
        slot = self._slot_of.get(id(value))
        return value if slot is None else _Slot(slot)

    def _settle(self, slot: int, entry: _Entry) -> tuple[Any, Tensor, tuple[Any, ...]]:
        """Checks where a tensor was made, and returns what finds its memory without holding it."""
        x = self._made[slot]
        is_literal = bool(entry.args) and isinstance(entry.args[0], _Literal)
        is_number = not x.ndim and (
            is_literal or entry.name is torch.ops.aten.scalar_tensor.default
        )
        if x.device != self._device and not is_number:
            self.faults.append((entry.origin, _ON_THE_CPU))
        if is_literal:
            entry.args = (_Literal(entry.args[0].values.to(x.device)), *entry.args[1:])
        if "device" in entry.kwargs:
            entry.kwargs["device"] = x.device
        layout = (x.storage_offset(), x.shape, x.stride())
        return weakref.ref(x.untyped_storage()), x.new_empty(0), layout

    @contextlib.contextmanager
    def _set_recording(self, value: bool) -> Iterator[None]:
        before, self.is_recording = self.is_recording, value
        try:
            yield
        finally:
            self.is_recording = before


class _Operations(TorchDispatchMode):
    def __init__(self, tape: Tape) -> None:
        super().__init__()
        self._tape = tape

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if self._tape.is_recording:
            self._tape._add_operation(func, args, kwargs or {}, result)
        return result


class _Methods(TorchFunctionMode):
    """Notices the ways to a tensor's memory that take no operation."""

    def __init__(self, tape: Tape) -> None:
        super().__init__()
        self._tape = tape

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in _HOST_METHODS:
            self._tape.add_fault(_READS_A_VALUE)
        return func(*args, **(kwargs or {}))


def _reads_only_a_shape(func: Any) -> bool:
    name: str = func.overloadpacket.__name__
    return name.endswith("_like") or name.startswith("new_")


def _fault_of(func: Any, args: Any) -> str | None:
    name = func.overloadpacket.__name__
    if name in ("index", "index_put", "index_put_"):
        fills = name != "index" and not args[2].ndim
        by_mask = any(index.dtype == torch.bool for index in _tensors(args[1]))
        return _READS_A_VALUE if by_mask and not fills else None
    if not _WAITING_TAGS.isdisjoint(func.tags):
        return _READS_A_VALUE
    return _SAMPLES if torch.Tag.nondeterministic_seeded in func.tags else None


def _tensors(value: Any) -> list[Tensor]:
    if isinstance(value, list | tuple):
        return [x for item in value for x in _tensors(item)]
    return [value] if isinstance(value, Tensor) else []


def _place(x: Tensor) -> tuple[Any, ...]:
    return x.data_ptr(), x.shape, x.stride(), x.dtype


def _are_equal(a: Tensor, b: Tensor) -> bool:
    return a.shape == b.shape and bool(((a == b) | (a.isnan() & b.isnan())).all())
