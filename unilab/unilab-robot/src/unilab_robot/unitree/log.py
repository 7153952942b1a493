"""A run's log, in JSON Lines: a header, and then a line for each tick or message."""

from __future__ import annotations

import contextlib
import json
import queue
import threading
import time
from pathlib import Path
from typing import Any

import numpy as np

from unilab_robot.errors import RobotError

FORMAT_VERSION = 1


class Recorder:
    """Writes and prints in a thread, so that no slow disk or terminal holds up the robot."""

    def __init__(self, path: Path, header: dict[str, Any]) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file, self._path = path.open("x", encoding="utf-8", buffering=1), path
        self._file.write(json.dumps({"format_version": FORMAT_VERSION, **header}) + "\n")
        self.origin = time.monotonic()
        """The clock's reading at the log's time zero."""
        self._lines: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def record(self, line: dict[str, Any]) -> None:
        self._lines.put(line)

    def say(self, message: str) -> None:
        self.record({"time": time.monotonic() - self.origin, "message": message})

    def close(self) -> None:
        self._lines.put(None)
        self._thread.join(timeout=10)

    def _work(self) -> None:
        for line in iter(self._lines.get, None):
            if not self._file.closed:
                self._write(line)
            if "message" in line:
                _show(line["message"])
        self._file.close()

    def _write(self, line: dict[str, Any]) -> None:
        plain = {k: v if isinstance(v, str) else np.round(v, 6).tolist() for k, v in line.items()}
        try:
            self._file.write(json.dumps(plain, separators=(",", ":")) + "\n")
        except OSError as error:  # A full disk is no reason to drop a robot.
            _show(f"warning: The log '{self._path}' ends here: {error.strerror}.")
            with contextlib.suppress(OSError):
                self._file.close()


def _show(message: str) -> None:
    with contextlib.suppress(OSError):  # The terminal may have gone.
        print(message, flush=True)


def read_log(path: Path) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The header and the ticks. A last line that a crash cut short is left out."""
    ticks, number = [], 1
    with path.open("rb") as file:
        try:
            header = json.loads(file.readline(100_000))
            if "export" not in header or "joints" not in header:
                raise ValueError
            if header["format_version"] > FORMAT_VERSION:
                raise RobotError(
                    f"'{path}' has format {header['format_version']}, and this release reads up to"
                    f" {FORMAT_VERSION}. Upgrade unilab-robot."
                )
            for text in file:
                number += 1
                if text.strip() and text.endswith(b"\n") and "mode" in (line := json.loads(text)):
                    ticks.append(line)
        except (ValueError, LookupError, TypeError):
            raise RobotError(
                f"Line {number} of '{path}' is not from a log that 'unilab-robot run' wrote."
            ) from None
    return header, ticks
