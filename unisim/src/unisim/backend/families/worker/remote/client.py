"""Serves one engine to the process that started this one. The parent runs this file by its path.

A request is one line of JSON on a pipe: a list of calls, each `[method, *arguments]`. The reply is
one line too, with the result of the last call. Arrays cross as places in one shared, nameless file.
"""

from __future__ import annotations

import faulthandler
import importlib
import importlib.util
import json
import mmap
import os
import sys
import traceback
from typing import IO, Any

import numpy as np

PROTOCOL = 1
"""Raise it with any change to the messages, or to the calls that an engine must answer."""

_OPTIONAL = ("enable", "failed", "check_capacity", "save", "restore", "close")


class Memory:
    """A file that both processes map, block by block. They take turns, so either may extend it."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._blocks: dict[int, tuple[np.ndarray, int]] = {}
        self._scratch, self._used = np.empty(0, np.uint8), 0

    def allocate(self, size: int) -> np.ndarray:
        """New zeroed bytes, which never move."""
        start = os.fstat(self._descriptor).st_size
        length = (size // mmap.ALLOCATIONGRANULARITY + 1) * mmap.ALLOCATIONGRANULARITY
        os.ftruncate(self._descriptor, start + length)
        return self._block(start, length)[:size]

    def begin_message(self) -> None:
        """Reuses the room of the arrays that were copied for the last message."""
        self._used = 0

    def encode(self, value: Any) -> bytes:
        """Arrays in this memory go by reference. Others are copied into it."""
        return json.dumps(value, default=self._describe).encode()

    def decode(self, line: bytes) -> Any:
        return json.loads(line, object_hook=self._rebuild)

    def _block(self, start: int, length: int) -> np.ndarray:
        if start not in self._blocks:
            block = np.frombuffer(mmap.mmap(self._descriptor, length, offset=start), np.uint8)
            self._blocks[start] = block, block.ctypes.data
        return self._blocks[start][0]

    def _describe(self, value: Any) -> Any:
        if isinstance(value, slice):
            return {"$slice": [value.start, value.stop, value.step]}
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
            raise TypeError(f"Only JSON and arrays of numbers can be sent, not {value!r}.")
        if not value.size:
            return {"$empty": [value.shape, value.dtype.str]}
        address = value.ctypes.data
        for start, (block, first) in self._blocks.items():
            if 0 <= address - first < len(block):
                layout = [value.shape, value.dtype.str, address - first, value.strides]
                return {"$array": [start, len(block), *layout]}
        return self._describe(self._copy(value))

    def _copy(self, value: np.ndarray) -> np.ndarray:
        if self._used + value.nbytes > len(self._scratch):
            self._scratch, self._used = self.allocate(2 * (self._used + value.nbytes)), 0
        copy: np.ndarray = np.ndarray(value.shape, value.dtype, self._scratch, self._used)
        copy[...] = value
        self._used += value.nbytes + -value.nbytes % 64
        return copy

    def _rebuild(self, value: dict[str, Any]) -> Any:
        if "$array" in value:
            start, length, shape, dtype, offset, strides = value["$array"]
            return np.ndarray(shape, dtype, self._block(start, length), offset, strides)
        if "$empty" in value:
            return np.empty(*value["$empty"])
        return slice(*value["$slice"]) if "$slice" in value else value


def _make_engine(name: str) -> Any:
    """From `package.module:Class` or `path/file.py:Class`."""
    where, _, attribute = name.rpartition(":")
    if not where.endswith(".py"):
        return getattr(importlib.import_module(where), attribute)()
    spec: Any = importlib.util.spec_from_file_location("unisim_worker_engine", where)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return getattr(module, attribute)()


def _call(engine: Any, method: str, *arguments: Any) -> Any:
    if method == "fill":
        out, name, rows = arguments
        values = engine.read(name, rows)
        with np.errstate(over="ignore", invalid="ignore"):
            out[rows] = values
        return None
    if method in _OPTIONAL and not hasattr(engine, method):
        return None
    return getattr(engine, method)(*arguments)


def _failure(error: Exception) -> dict[str, Any]:
    kinds = [kind.__name__ for kind in type(error).__mro__]
    return {"error": kinds, "message": str(error), "traceback": traceback.format_exc(limit=-8)}


def _serve(name: str, requests: IO[bytes], replies: IO[bytes], memory: Memory) -> None:
    def reply(line: bytes) -> None:
        replies.write(line + b"\n")
        replies.flush()

    try:
        engine = _make_engine(name)
    except Exception as error:
        reply(memory.encode({"protocol": PROTOCOL, **_failure(error)}))
        return
    # An engine from another install of unisim may be older or newer than this file.
    reply(memory.encode({"protocol": getattr(engine, "protocol", PROTOCOL)}))
    for line in requests:
        try:
            result = None
            for call in memory.decode(line):
                result = _call(engine, *call)
            memory.begin_message()
            answer = memory.encode({"result": result})
        except Exception as error:
            answer = memory.encode(_failure(error))
        reply(answer)


def _main(name: str, *descriptors: str) -> None:
    faulthandler.enable()
    requests, replies, memory = map(int, descriptors)
    for descriptor in (requests, replies, memory):
        os.set_inheritable(descriptor, False)
    _serve(name, os.fdopen(requests, "rb"), os.fdopen(replies, "wb"), Memory(memory))


if __name__ == "__main__":
    _main(*sys.argv[1:])
