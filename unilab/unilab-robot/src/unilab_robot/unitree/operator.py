"""What the operator asks for, by the remote or by the keyboard."""

from __future__ import annotations

import contextlib
import math
import os
import re
import select
import sys
import termios
import tty
from collections.abc import Callable, Iterator
from typing import NamedTuple

from unilab_robot.unitree.link import SELECT, START, A, B, Remote

HELP = """\
            Remote         Keyboard
Stand up    start          u
Policy      A              p
Damping     select or B    space or b
Move        left stick     w, s, a, d
Turn        right stick    q, e
Stop moving centre both    x"""

_NUDGES = {"w": (0, 1), "s": (0, -1), "a": (1, 1), "d": (1, -1), "q": (2, 1), "e": (2, -1)}
_NUDGE = 0.25
# An arrow key arrives as an escape sequence that ends in a letter, which must not count as one.
_ESCAPE_SEQUENCE = re.compile(r"\x1b[\[O][0-9;]*.?")


class Request(NamedTuple):
    stand: bool = False
    start: bool = False
    damp: bool = False
    sticks: tuple[float, ...] = (0.0, 0.0, 0.0)
    """Forward, left and turn, each from -1 to 1."""


class Operator:
    """A button starts something only as it goes down, so one that is held restarts nothing."""

    def __init__(self, dead_zone: float) -> None:
        self._dead_zone = dead_zone
        self._held = START | A
        self._typed_sticks = [0.0] * 3

    def request(self, remote: Remote, typed: str, is_walking: bool) -> Request:
        pressed, self._held = remote.keys & ~self._held, remote.keys
        typed = typed and _ESCAPE_SEQUENCE.sub("", typed).lower()
        for key in typed:
            if key in _NUDGES:
                axis, sign = _NUDGES[key]
                self._typed_sticks[axis] = _within_travel(self._typed_sticks[axis] + sign * _NUDGE)
        if "x" in typed or not is_walking:
            self._typed_sticks = [0.0] * 3
        sticks = map(self._beyond_dead_zone, (remote.ly, -remote.lx, -remote.rx))
        return Request(
            stand=bool(pressed & START) or "u" in typed,
            start=bool(pressed & A) or "p" in typed,
            damp=bool(remote.keys & (SELECT | B)) or " " in typed or "b" in typed,
            sticks=tuple(_within_travel(a + b) for a, b in zip(sticks, self._typed_sticks)),
        )

    def _beyond_dead_zone(self, stick: float) -> float:
        beyond = abs(stick) - self._dead_zone
        return math.copysign(beyond, stick) / (1 - self._dead_zone) if beyond > 0 else 0.0


def _within_travel(stick: float) -> float:
    return max(-1.0, min(stick, 1.0))


@contextlib.contextmanager
def keyboard() -> Iterator[Callable[[], str]]:
    """Gives a function for the keys typed since its last call. Only a terminal has any."""
    if not _owns_terminal():
        yield lambda: ""
        return
    terminal = sys.stdin.fileno()

    def typed() -> str:
        is_ready = select.select([terminal], [], [], 0)[0]
        return os.read(terminal, 1024).decode(errors="ignore") if is_ready else ""

    before = termios.tcgetattr(terminal)
    tty.setcbreak(terminal)  # This also drops what was typed earlier.
    try:
        yield typed
    finally:
        with contextlib.suppress(termios.error):  # The terminal may have gone.
            termios.tcsetattr(terminal, termios.TCSANOW, before)


def _owns_terminal() -> bool:
    """A background job would be suspended as soon as it touched its shell's terminal."""
    if sys.stdin is None or not sys.stdin.isatty():
        return False
    try:
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:  # No shell controls jobs on it.
        return True
