"""`Worker`: the parent's end of an engine in another process."""

from __future__ import annotations

import contextlib
import os
import tempfile
import time
import weakref
from pathlib import Path
from typing import Any, NoReturn

from unisim import errors
from unisim.backend.families.worker.remote import client
from unisim.backend.families.worker.watchdog import TICK, Watchdog
from unisim.errors import UnavailableError, WorkerError
from unisim.processes import ChildProcess, anonymous_file

_SHOWN_LINES, _CLOSING_SECONDS = 20, 5
_KEPT_ERRORS = {
    kind.__name__: kind
    for kind in vars(errors).values()
    if isinstance(kind, type) and issubclass(kind, errors.UnisimError)
}


class Worker:
    """Queues calls of the engine's methods, and sends them together as one message.

    Attributes:
        memory: Shared with the worker. It may be allocated from before `start`.
        messages: How many requests have been sent.
    """

    def __init__(self, backend: str, python: Path, idle_seconds: float) -> None:
        if os.name != "posix":
            raise UnavailableError(f"Backend '{backend}' needs a worker, so Linux or macOS.")
        self._title, self._python = f"The worker of backend '{backend}' ({python})", python
        self.watchdog, self.messages = Watchdog(idle_seconds), 0
        self._held = contextlib.ExitStack()
        self._release = weakref.finalize(self, self._held.close)
        self._file = self._held.enter_context(anonymous_file()).fileno()
        self.memory = client.Memory(self._file)
        self._queue: list[bytes] = []
        self._unsent = self._received = b""
        self._started = self._awaited = False
        self._ending = f"{self._title} is not running."

    @property
    def running(self) -> bool:
        return self._started and not self._process.closed

    @property
    def output(self) -> bytes:
        """The end of what the worker has printed."""
        return self._process.output if self._started else b""

    def start(self, engine: str) -> Path:
        """Makes `engine` in a new process. Returns an empty folder that lasts as long as it."""
        if not self._release.alive:
            raise WorkerError(self._ending)
        folder = Path(tempfile.mkdtemp(prefix="unisim-worker-"))
        try:
            self._spawn(engine, folder)
            hello = self._wait(False)
            if hello.get("protocol") != client.PROTOCOL:
                self._fail(
                    f"speaks protocol {hello.get('protocol')}, and this process speaks"
                    f" {client.PROTOCOL}. Install the same version of unisim in both"
                )
            self._result(hello)
        except BaseException:
            self._release()
            raise
        return folder

    def post(self, method: str, *arguments: Any) -> None:
        """Queues a call. Arrays are copied now, unless they lie in `memory`."""
        self.settle()
        if not self._queue:
            self.memory.begin_message()
        self._queue.append(self.memory.encode([method, *arguments]))

    def call(self, method: str, *arguments: Any) -> Any:
        """Sends the queue and this call. Arrays in the result last until the next message."""
        self.post(method, *arguments)
        return self.flush()

    def flush(self, is_step: bool = False) -> Any:
        """Sends the queue, and returns the result of its last call."""
        if not self._queue:
            return None
        self._unsent, self._queue = b"[" + b",".join(self._queue) + b"]\n", []
        self.messages += 1
        return self._result(self._wait(is_step))

    def settle(self) -> None:
        """Raises if the worker is gone, and waits out a request that Ctrl-C left unanswered."""
        if not self.running:
            raise WorkerError(self._ending)
        if self._awaited:
            self._result(self._wait(False))

    def close(self) -> None:
        """Lets an idle engine shut down, for a few seconds at most."""
        try:
            if self.running and not self._awaited:
                with contextlib.suppress(OSError):
                    os.write(self._requests, b'[["close"]]\n')
                    deadline = time.monotonic() + _CLOSING_SECONDS
                    while time.monotonic() < deadline and not self._received and self._exchange():
                        pass
        finally:
            self._release()

    def _spawn(self, engine: str, folder: Path) -> None:
        (requests, self._requests), (self._replies, replies) = os.pipe(), os.pipe()
        for descriptor in (self._requests, self._replies):
            self._held.callback(os.close, descriptor)
        os.set_blocking(self._requests, False)
        shared = (requests, replies, self._file)
        # Engines that compile extensions look for their environment's tools.
        path = os.pathsep.join([str(self._python.parent), *os.get_exec_path()])
        try:
            self._process = ChildProcess(
                [str(self._python), "-u", client.__file__, engine, *map(str, shared)],
                self._replies,
                pass_fds=shared,
                env={**os.environ, "PATH": path},
                folder=folder,
            )
        except OSError as error:
            raise UnavailableError(f"{self._title} does not start: {error.strerror}.") from None
        finally:
            os.close(requests)
            os.close(replies)
        self._held.callback(self._process.close)
        self._started = True

    def _wait(self, is_step: bool) -> dict[str, Any]:
        self._awaited, look = True, time.monotonic() + TICK
        self.watchdog.start(is_step)
        while not self._received.endswith(b"\n"):
            if not self._exchange():
                self._fail(self._process.describe_exit())
            if time.monotonic() >= look and not self._received.endswith(b"\n"):
                if reason := self.watchdog.tick(self._process.group):
                    self._fail(f"hangs, and was ended: {reason}")
                look = time.monotonic() + TICK
        self.watchdog.finish()
        line, self._received, self._awaited = self._received, b"", False
        with contextlib.suppress(ValueError, TypeError):
            if isinstance(reply := self.memory.decode(line), dict):
                return reply
        self._fail(f"does not speak protocol {client.PROTOCOL}: it sent {line[:80]!r}")

    def _exchange(self) -> bool:
        """Moves what the pipes will take or give within a tick. False if the worker is gone."""
        if self._unsent:
            # Taken first: Ctrl-C may come as the write returns, and nothing may be sent twice.
            unsent, self._unsent = self._unsent, b""
            try:
                self._unsent = unsent[os.write(self._requests, unsent) :]
            except BlockingIOError:
                self._unsent = unsent
            except BrokenPipeError:
                return False
        try:
            if not self._process.poll(0.001 if self._unsent else TICK):
                return True
        except EOFError:
            return False
        received = os.read(self._replies, 1 << 16)
        self._received += received
        return bool(received)

    def _result(self, reply: dict[str, Any]) -> Any:
        kinds = reply.get("error")
        if kinds is None:
            return reply.get("result")
        for kind in kinds:
            if kind in _KEPT_ERRORS:
                raise _KEPT_ERRORS[kind](reply["message"])
        if "ImportError" in kinds:
            raise UnavailableError(
                f"{self._title} lacks a package: {reply['message']}. Install it in that"
                f" interpreter, or name another.{self._last_output()}"
            )
        raise WorkerError(
            f"{self._title} failed:\n{reply['traceback'].rstrip()}{self._last_output()}"
        )

    def _last_output(self) -> str:
        lines = self.output.decode(errors="replace").strip().splitlines()[-_SHOWN_LINES:]
        return "\n  ".join(["\nIts last output:", *lines]) if lines else ""

    def _fail(self, what: str) -> NoReturn:
        self._ending = f"{self._title} {what}." + (self._last_output() or " It printed nothing.")
        self._release()
        raise WorkerError(self._ending)
