"""Calls functions in a Python process of our own, with pickled arguments and results."""

from __future__ import annotations

import contextlib
import math
import multiprocessing.spawn
import os
import pickle
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from typing import Any

from unilab.errors import ConfigError, RunError
from unisim import ChildProcess, UnisimError

_START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import _serve; _serve()"
_CLOSING_SECONDS, _SHOWN_LINES = 5, 3
_importing_script = False


@dataclass
class Link:
    """The child's end, which each function that it runs gets as its first argument."""

    pipe: Connection
    kept: Any = None
    """What one call leaves for the next. Its `close` is called when the child exits."""

    def report(self, progress: Any) -> None:
        _send(self.pipe, ("progress", progress))


class Child:
    """The parent's end. It raises our own errors as they were, and any other as a `RunError`.

    Args:
        title: Begins a message about the child, such as `The collector`.
        keeps_output: Hide what it prints, but for the last lines in a message about its death.
        advice: Ends that message.
    """

    def __init__(self, title: str, keeps_output: bool, advice: str = "") -> None:
        if _importing_script:
            raise RunError("it starts to train again")
        self._title, self._advice = title, advice
        self.pipe, theirs = Pipe()
        with theirs:
            self._process = ChildProcess(
                [sys.executable, "-c", _START, str(theirs.fileno()), *map(str, sys.path)],
                self.pipe.fileno(),
                pass_fds=[theirs.fileno()],
                keeps_output=keeps_output,
            )
        self.pid = self._process.pid

    def import_script(self) -> None:
        """Imports the program's main script there, for the terms that it defines."""
        data = multiprocessing.spawn.get_preparation_data(self._title)
        self.start(_import_script, {**data, "authkey": bytes(data["authkey"])})
        self.wait()

    def start(self, function: Callable[..., Any], *args: Any) -> None:
        """Begins `function(link, *args)`, which `wait` ends."""
        try:
            with contextlib.suppress(OSError):  # `wait` says why the child is gone.
                _send(self.pipe, (function, args))
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise ConfigError(
                f"The task cannot be sent to another process: {error}. Define its terms at the"
                " top level of a module."
            ) from None

    def wait(self, progress: Callable[[Any], object] = id, patience: float = math.inf) -> Any:
        """The result of the call under way. It may be silent for `patience` seconds at a time."""
        kind, value = self._receive(patience)
        while kind == "progress":
            progress(value)
            kind, value = self._receive(patience)
        if kind == "bug":
            raise RunError(f"{self._title} failed {value}")
        if kind == "error":
            raise value
        return value

    def close(self) -> None:
        """The child exits when it finds its pipe closed, or is killed after a few seconds."""
        self.pipe.close()
        self._process.close(_CLOSING_SECONDS)

    def _receive(self, patience: float) -> Any:
        deadline = time.monotonic() + patience
        try:
            while time.monotonic() < deadline:
                if self._process.poll(1):
                    return pickle.loads(self.pipe.recv_bytes())
            what = f"made no progress for {patience:g} s"
        except (EOFError, OSError):
            what = self._process.describe_exit()
        lines = self._process.output.decode(errors="replace").strip().splitlines()[-_SHOWN_LINES:]
        printed = f"Its last output: {' '.join(' '.join(lines).split())[-400:]}" if lines else ""
        raise RunError(" ".join(filter(None, [f"{self._title} {what}.", printed, self._advice])))


def _send(pipe: Connection, message: Any) -> None:
    # Not `pipe.send`, which would move every tensor into shared memory of its own.
    pipe.send_bytes(pickle.dumps(message))


def _import_script(link: Link, data: dict[str, Any]) -> None:
    global _importing_script
    _importing_script = True
    try:
        multiprocessing.spawn.prepare(data)
    except UnisimError as error:
        raise ConfigError(
            f"A second process imports your script, and that fails: {str(error).rstrip('.')}."
            " Put the script's work under 'if __name__ == \"__main__\":'."
        ) from None
    _importing_script = False


def _serve() -> None:
    link = Link(Connection(int(sys.argv[1])))
    os.set_inheritable(link.pipe.fileno(), False)
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            _send(link.pipe, _answer(link, link.pipe.recv_bytes()))
    if link.kept is not None:
        link.kept.close()


def _answer(link: Link, request: bytes) -> tuple[str, Any]:
    try:
        function, args = pickle.loads(request)
        return "result", function(link, *args)
    except UnisimError as error:
        return "error", error
    except BaseException as error:  # A panic in Rust is not an Exception.
        at = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{at.name} ({at.filename}, line {at.lineno})"
        return "bug", f"in {place}: {type(error).__name__}: {error}"
