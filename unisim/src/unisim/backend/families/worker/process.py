"""`Worker`: the parent's end of an engine in another process."""

from __future__ import annotations

import contextlib
import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
import weakref
from pathlib import Path
from typing import Any, NoReturn

from unisim import errors
from unisim.backend.families.worker.remote import client
from unisim.backend.families.worker.watchdog import TICK, Watchdog
from unisim.errors import UnavailableError, WorkerError

# Its input ends when the parent does, however that happens. It needs nothing of the worker,
# which may be stopped or stuck, and it takes the worker's own children too.
_GUARD = 'trap "" HUP INT TERM; read _; rm -rf "$0"; kill -9 0'
_KEPT_BYTES, _SHOWN_LINES, _CLOSING_SECONDS = 8192, 20, 5
_PIPE_READS = 16
"""Enough to empty a pipe, and a bound if the worker never stops printing."""
_KEPT_ERRORS = {
    kind.__name__: kind
    for kind in vars(errors).values()
    if isinstance(kind, type) and issubclass(kind, errors.UnisimError)
}
_OWNED: weakref.WeakSet[_Owned] = weakref.WeakSet()


class _Owned:
    """What must go with a worker, whether it is closed, collected or left open at exit."""

    def __init__(self) -> None:
        self.descriptors: list[int] = []
        self.processes: list[subprocess.Popen[bytes]] = []
        self.folder: Path | None = None
        _OWNED.add(self)

    def release(self) -> None:
        if self.processes:
            with contextlib.suppress(OSError):
                os.killpg(self.processes[0].pid, signal.SIGKILL)
        for process in self.processes:
            process.kill()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_CLOSING_SECONDS)
        if self.folder is not None:
            shutil.rmtree(self.folder, ignore_errors=True)
        self.disown()

    def disown(self) -> None:
        self.processes, self.folder = [], None
        while self.descriptors:
            os.close(self.descriptors.pop())


def _disown_all() -> None:
    """A fork of the parent must neither end its workers nor keep them alive."""
    for owned in list(_OWNED):
        owned.disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)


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
        self.watchdog, self.messages, self._owned = Watchdog(idle_seconds), 0, _Owned()
        self._release = weakref.finalize(self, self._owned.release)
        self._file = _nameless_file()
        self._owned.descriptors.append(self._file)
        self.memory = client.Memory(self._file)
        self._queue: list[bytes] = []
        self._unsent = self._received = self._output = b""
        self._awaited, self._ending = False, f"{self._title} is not running."

    @property
    def running(self) -> bool:
        return bool(self._owned.processes)

    @property
    def output(self) -> bytes:
        """The end of what the worker has printed."""
        for _ in range(_PIPE_READS):
            if not self.running or not self._read_output():
                break
        return self._output

    def start(self, engine: str) -> Path:
        """Makes `engine` in a new process. Returns an empty folder that lasts as long as it."""
        if not self._release.alive:
            raise WorkerError(self._ending)
        folder = self._owned.folder = Path(tempfile.mkdtemp(prefix="unisim-worker-"))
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
        owned = self._owned
        (lifeline, held), (requests, self._requests) = os.pipe(), os.pipe()
        (self._replies, replies), (self._printed, printed) = os.pipe(), os.pipe()
        owned.descriptors += [held, self._requests, self._replies, self._printed]
        self._poll = select.poll()
        for descriptor in (self._replies, self._printed):
            self._poll.register(descriptor, select.POLLIN)
        for descriptor in (self._requests, self._printed):
            os.set_blocking(descriptor, False)
        shared, quiet = (requests, replies, self._file), subprocess.DEVNULL
        # Engines that compile extensions look for their environment's tools.
        path = os.pathsep.join([str(self._python.parent), *os.get_exec_path()])
        try:
            guard = ["/bin/sh", "-c", _GUARD, str(folder)]
            owned.processes.append(
                subprocess.Popen(guard, stdin=lifeline, stdout=quiet, stderr=quiet, process_group=0)
            )
            self._process = subprocess.Popen(
                [str(self._python), "-u", client.__file__, engine, *map(str, shared)],
                stdin=quiet,
                stdout=printed,
                stderr=printed,
                pass_fds=shared,
                process_group=owned.processes[0].pid,
                env={**os.environ, "PATH": path},
            )
            owned.processes.append(self._process)
        except OSError as error:
            raise UnavailableError(f"{self._title} does not start: {error.strerror}.") from None
        finally:
            for descriptor in (lifeline, requests, replies, printed):
                os.close(descriptor)

    def _wait(self, is_step: bool) -> dict[str, Any]:
        self._awaited, look = True, time.monotonic() + TICK
        self.watchdog.start(is_step)
        while not self._received.endswith(b"\n"):
            if not self._exchange():
                self._fail(self._describe_exit())
            if time.monotonic() >= look and not self._received.endswith(b"\n"):
                if reason := self.watchdog.tick(self._owned.processes[0].pid):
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
        ready = dict(self._poll.poll(1 if self._unsent else 1000 * TICK))
        if self._printed in ready and self._read_output() == b"":
            self._poll.unregister(self._printed)
        if self._replies not in ready:
            return self._process.poll() is None
        received = os.read(self._replies, 1 << 16)
        self._received += received
        return bool(received)

    def _read_output(self) -> bytes | None:
        try:
            text = os.read(self._printed, 1 << 16)
        except BlockingIOError:
            return None
        self._output = (self._output + text)[-_KEPT_BYTES:]
        return text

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

    def _describe_exit(self) -> str:
        try:
            status = self._process.wait(2)
        except subprocess.TimeoutExpired:
            return "closed its pipe"
        if status >= 0:
            return f"exited with status {status}"
        hint = ", as when memory runs out" if status == -signal.SIGKILL else ""
        return f"was ended by signal {-status} ({signal.strsignal(-status)}){hint}"

    def _last_output(self) -> str:
        lines = self.output.decode(errors="replace").strip().splitlines()[-_SHOWN_LINES:]
        return "\n  ".join(["\nIts last output:", *lines]) if lines else ""

    def _fail(self, what: str) -> NoReturn:
        self._ending = f"{self._title} {what}." + (self._last_output() or " It printed nothing.")
        self._release()
        raise WorkerError(self._ending)


def _nameless_file() -> int:
    """It goes with the last process that holds it, and needs no room in /dev/shm."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("unisim-worker")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())
