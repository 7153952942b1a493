"""Plays a trial in a process of its own, so that an engine which aborts takes nothing with it."""

from __future__ import annotations

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from multiprocessing.connection import Connection, Pipe
from typing import IO, Any

from unilab.errors import ConfigError, RunError
from unilab.evaluation.crosscheck.trial import Outcome, Progress, Trial, play
from unisim import UnisimError, UnsupportedError

SILENCE_SECONDS = 1800
"""An engine that takes no step for this long has hung. Some take minutes to compile."""

_GRACE_SECONDS = 5
# Not multiprocessing's spawn, which would run the caller's script a second time.
_START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import _serve; _serve()"


def play_apart(trial: Trial, backend: str, progress: Progress) -> Outcome:
    """Raises `UnsupportedError` if the engine lacks what the task needs, or else `RunError`."""
    ours, theirs = Pipe()
    with ours, tempfile.TemporaryFile() as log:
        with theirs:
            child = subprocess.Popen(
                [sys.executable, "-c", _START, str(theirs.fileno()), *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the caller, which then ends this.
            )
        try:
            ours.send_bytes(pickle.dumps((_pack(trial), backend)))
            while ours.poll(SILENCE_SECONDS):
                message = pickle.loads(ours.recv_bytes())
                if isinstance(message, Outcome):
                    return message
                if isinstance(message, UnisimError):
                    raise message
                progress(message)
            raise RunError(f"It took no step for {SILENCE_SECONDS} s.{_last_words(log)}")
        except (EOFError, ConnectionError):
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(_GRACE_SECONDS)
            code = child.returncode or 0
            how = (
                f"was ended by {signal.Signals(-code).name}" if code < 0 else f"exited with {code}"
            )
            raise RunError(f"Its process {how}.{_last_words(log)}") from None
        finally:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.communicate(timeout=_GRACE_SECONDS)  # It leaves when its input closes.
            child.kill()
            child.wait()


def _pack(trial: Trial) -> bytes:
    try:
        return pickle.dumps(trial)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise ConfigError(
            f"The task cannot be sent to each engine's process: {error}. Define its terms at the"
            " top level of a module."
        ) from None


def _last_words(log: IO[bytes]) -> str:
    log.seek(max(0, log.seek(0, os.SEEK_END) - 400))
    lines = log.read().decode(errors="replace").strip().splitlines()[-3:]
    return f" Its last output: {' '.join(' '.join(lines).split())}" if lines else ""


def _leave_with_the_caller() -> None:
    os.read(0, 1)
    os._exit(0)


def _serve() -> None:
    pipe = Connection(int(sys.argv[1]))
    os.set_inheritable(pipe.fileno(), False)
    threading.Thread(target=_leave_with_the_caller, daemon=True).start()

    def send(message: Any) -> None:
        # Not `pipe.send`, which would move every tensor into shared memory of its own.
        pipe.send_bytes(pickle.dumps(message))

    try:
        trial, backend = pickle.loads(pipe.recv_bytes())
        send(play(pickle.loads(trial), backend, send))
    except UnisimError as error:
        send((UnsupportedError if isinstance(error, UnsupportedError) else RunError)(str(error)))
    except BaseException as error:  # A panic in Rust is not an Exception.
        place = traceback.extract_tb(error.__traceback__)[-1]
        send(RunError(f"{type(error).__name__}: {error} ({place.filename}, line {place.lineno})"))
