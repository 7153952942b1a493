"""`ChildProcess`: the one supervisor of the processes that we start."""

from __future__ import annotations

import contextlib
import os
import select
import shutil
import signal
import subprocess
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

_STOPS = "HUP INT QUIT TERM USR1 USR2 XCPU"
# Its input ends when the parent does, however that happens. It needs nothing of the child,
# which may be stopped or stuck, and it takes the child's own children too.
_GUARD = f'trap "" {_STOPS}; read _; [ -z "$0" ] || rm -rf "$0"; kill -9 0'
_KEPT_BYTES, _EXIT_SECONDS = 8192, 5
_PIPE_READS = 16
"""Enough to empty a pipe, and a bound if the child never stops printing."""
_CHILDREN: weakref.WeakSet[ChildProcess] = weakref.WeakSet()


class ChildProcess:
    """A process that ends with this one, even if this one is killed. It needs Linux or macOS.

    The signals that ask a program to stop, such as SIGTERM, are blocked in it. A scheduler sends
    those to every process of a job, and the parent may still need the child to save its work.

    Args:
        command: The program and its arguments.
        replies: The descriptor on which the child answers. The caller closes it.
        pass_fds: The descriptors that the child inherits.
        env: Its environment, if not this process's.
        keeps_output: Keep the end of what it prints, instead of showing it.
        folder: A folder to delete when the child ends.
    """

    def __init__(
        self,
        command: Sequence[str],
        replies: int,
        *,
        pass_fds: Sequence[int] = (),
        env: Mapping[str, str] | None = None,
        keeps_output: bool = True,
        folder: Path | None = None,
    ) -> None:
        quiet, printed = subprocess.DEVNULL, subprocess.PIPE if keeps_output else None
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, str(folder or "")],
            stdin=subprocess.PIPE,
            stdout=quiet,
            stderr=quiet,
            process_group=0,
        )
        members = [self._guard]
        self._end = weakref.finalize(self, _end_group, members, folder)
        _CHILDREN.add(self)
        stops = [signal.Signals[f"SIG{name}"] for name in _STOPS.split()]
        before = signal.pthread_sigmask(signal.SIG_BLOCK, stops)  # The child inherits the mask.
        try:
            self._process = subprocess.Popen(
                command,
                stdin=quiet,
                stdout=printed,
                stderr=printed and subprocess.STDOUT,
                pass_fds=pass_fds,
                process_group=self._guard.pid,
                env=env,
            )
            members.append(self._process)
        except OSError:
            self._end()
            raise
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
        self.pid, self.group = self._process.pid, self._guard.pid
        self._replies, self._output, self._poll = replies, b"", select.poll()
        self._poll.register(replies, select.POLLIN)
        if self._process.stdout:
            os.set_blocking(self._process.stdout.fileno(), False)
            self._poll.register(self._process.stdout, select.POLLIN)

    @property
    def closed(self) -> bool:
        return not self._end.alive

    @property
    def output(self) -> bytes:
        """The end of what the child has printed."""
        for _ in range(_PIPE_READS):
            if not self._read_output():
                break
        return self._output

    def poll(self, seconds: float) -> bool:
        """Whether `replies` can be read. It waits for `seconds`, or until the child prints.

        Raises `EOFError` if the child has ended while another process holds its end open.
        """
        ready = dict(self._poll.poll(1000 * seconds))
        if self._replies in ready:
            return True
        if ready:
            self._read_output()
        if self._process.poll() is not None and self._replies not in dict(self._poll.poll(0)):
            raise EOFError
        return False

    def describe_exit(self) -> str:
        """Why the child stopped answering, such as `exited with status 3`."""
        try:
            status = self._process.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            return "closed its pipe"
        if status >= 0:
            return f"exited with status {status}"
        name = next(
            (known.name for known in signal.Signals if known == -status), f"signal {-status}"
        )
        hint = ", as happens when memory runs out" if name == "SIGKILL" else ""
        return f"was ended by {name}{hint}"

    def close(self, seconds: float = 0) -> None:
        """Gives the child `seconds` to exit, and then kills it and all that it started."""
        try:
            if seconds and not self.closed:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._process.wait(seconds)
        finally:
            self._end()

    def _read_output(self) -> bool:
        pipe = self._process.stdout
        if pipe is None or pipe.closed:
            return False
        try:
            text = os.read(pipe.fileno(), 1 << 16)
        except BlockingIOError:
            return False
        if not text:
            self._poll.unregister(pipe)
            pipe.close()
        self._output = (self._output + text)[-_KEPT_BYTES:]
        return bool(text)


def anonymous_file() -> BinaryIO:
    """An empty file for processes to map. It goes with the last process that holds it."""
    if hasattr(os, "memfd_create"):  # Unlike /dev/shm, a container does not limit it to 64 MB.
        return os.fdopen(os.memfd_create("unisim"), "r+b")
    return tempfile.TemporaryFile()


def _end_group(members: list[subprocess.Popen[bytes]], folder: Path | None) -> None:
    with contextlib.suppress(OSError):
        os.killpg(members[0].pid, signal.SIGKILL)
    for process in members:
        process.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_EXIT_SECONDS)
        for pipe in filter(None, (process.stdin, process.stdout)):
            pipe.close()
    if folder is not None:
        shutil.rmtree(folder, ignore_errors=True)


def _disown_all() -> None:
    """A fork of the parent must neither end its children nor keep them alive."""
    for child in list(_CHILDREN):
        if child._end.detach() and child._guard.stdin:
            child._guard.stdin.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)
