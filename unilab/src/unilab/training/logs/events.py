"""A run's curves, in TensorBoard's files."""

from __future__ import annotations

import struct
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from google.protobuf.message import DecodeError
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter

from unilab.errors import RunError

Curves = dict[str, dict[int, float]]
"""The points of each curve, by iteration."""

_PREFIX = "events.out.tfevents."
_HEADER = struct.Struct("<QI")
"""A record's length and a checksum. Another checksum follows the record."""
_CHECKSUM_BYTES = 4


class EventFile:
    """TensorBoard's own writer has a thread, which dies on a full disk."""

    def __init__(self, folder: Path, done: int) -> None:
        self._path = folder / f"{_PREFIX}{time.time():.6f}"
        self._write(Event(file_version="brain.Event:2"))
        # Curves beyond the checkpoint that a run resumes from are dropped. TensorBoard does so at
        # a start that is not the first that it sees, so every file has one.
        self._write(Event(step=done + 1, session_log=SessionLog(status=SessionLog.START)))

    def add(self, iteration: int, figures: Mapping[str, float]) -> None:
        event = Event(step=iteration)
        for key, value in figures.items():
            event.summary.value.add(tag=key, simple_value=value)
        self._write(event)

    def _write(self, event: Event) -> None:
        event.wall_time = time.time()
        try:
            with self._path.open("ab") as file:
                RecordWriter(file).write(event.SerializeToString())
        except OSError as error:
            raise RunError(f"Cannot write '{self._path}': {error.strerror}.") from None


def event_files(folder: Path) -> list[Path]:
    """Oldest first. A run starts another each time that it is resumed."""
    return sorted(folder.glob(f"{_PREFIX}*"))


def read_curves(folder: Path) -> Curves:
    """What TensorBoard shows. Its reader sums each byte in Python, which takes seconds a run."""
    curves: Curves = {}
    for path in event_files(folder):
        for event in _read_events(path):
            if event.session_log.status == SessionLog.START:
                for tag, points in curves.items():
                    curves[tag] = {step: y for step, y in points.items() if step < event.step}
            for value in event.summary.value:
                if value.HasField("simple_value"):
                    curves.setdefault(value.tag, {})[event.step] = value.simple_value
    return {tag: points for tag, points in curves.items() if points}


def _read_events(path: Path) -> Iterator[Event]:
    """Up to the first that is not whole, as a run that was killed may leave."""
    content, start = path.read_bytes(), 0
    while start + _HEADER.size <= len(content):
        length, _ = _HEADER.unpack_from(content, start)
        start += _HEADER.size
        if start + length > len(content):
            return
        try:
            yield Event.FromString(content[start : start + length])
        except DecodeError:
            return
        start += length + _CHECKSUM_BYTES
