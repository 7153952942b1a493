"""Tells a worker that hangs from one that is only slow, by whether it uses a processor."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

from unisim.errors import InvalidRequestError

TICK = 0.5
"""Seconds between two looks at a worker that has not answered."""

_IDLE, _BUSY = "UNISIM_WORKER_IDLE_SECONDS", "UNISIM_WORKER_BUSY_SECONDS"
_LONGEST_COMPILE, _LEAST_FOR_A_STEP, _SLOWDOWN = 3600.0, 30.0, 100
_BACKGROUND_LOAD = 0.05
"""The share of one core that the timers of a deadlocked process may still use."""


class Watchdog:
    """Counts ticks, not the clock, so that time for which the parent was suspended is left out."""

    def __init__(self, idle_seconds: float) -> None:
        self._idle_limit = _setting(_IDLE) or idle_seconds
        self._busy_setting = _setting(_BUSY)
        self._slowest_step, self._compiles = 0.0, True
        self.start(False)

    def expect_compile(self) -> None:
        """The next step may take far longer than those before it."""
        self._compiles = True

    def start(self, is_step: bool) -> None:
        self._is_step, self._waited, self._idle, self._cpu = is_step, 0.0, 0.0, math.inf

    def finish(self) -> None:
        if self._is_step:
            if not self._compiles:
                self._slowest_step = max(self._slowest_step, self._waited)
            self._compiles = False

    def tick(self, group: int) -> str | None:
        """Why the processes of `group` count as hung, if they do."""
        cpu, runnable = _activity(group)
        works = runnable or cpu - self._cpu > _BACKGROUND_LOAD * TICK
        self._cpu, self._waited = cpu, self._waited + TICK
        self._idle = 0.0 if works else self._idle + TICK
        if self._idle >= self._idle_limit:
            return f"it has been idle for {self._idle:g} s. To wait longer, set {_IDLE}"
        if self._waited >= (self._busy_setting or self._busy_limit()):
            return f"it has not answered in {self._waited:g} s. To wait longer, set {_BUSY}"
        return None

    def _busy_limit(self) -> float:
        if self._is_step and not self._compiles:
            return max(_LEAST_FOR_A_STEP, _SLOWDOWN * self._slowest_step)
        return _LONGEST_COMPILE


def _setting(name: str) -> float | None:
    text = os.environ.get(name)
    if not text:
        return None
    with contextlib.suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise InvalidRequestError(f"{name} must be a positive number of seconds or inf, not '{text}'.")


def _activity(group: int) -> tuple[float, bool]:
    """The CPU seconds of a process group, and whether a thread waits for a core or a disk."""
    if not Path("/proc/self/stat").exists():
        return 0.0, True  # Only the limit for a busy worker applies.
    ticks, runnable = 0, False
    for process, status in _statuses(Path("/proc")):
        if int(status[2]) == group:
            ticks += sum(map(int, status[11:15]))
            runnable |= any(thread[0] in b"RD" for _, thread in _statuses(process / "task"))
    return ticks / os.sysconf("SC_CLK_TCK"), runnable


def _statuses(folder: Path) -> Iterator[tuple[Path, list[bytes]]]:
    """The fields that follow the name, in the `stat` of each process or thread that is alive."""
    with contextlib.suppress(OSError):
        for path in folder.glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if fields := (path / "stat").read_bytes().rpartition(b")")[2].split():
                    yield path, fields
