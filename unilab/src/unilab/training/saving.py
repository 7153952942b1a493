"""Saves a run's checkpoints, and keeps a recent one in memory in case the run fails."""

from __future__ import annotations

import contextlib
import sys
import time
from pathlib import Path

from unilab.errors import RunError
from unilab.files import write_atomically
from unilab.runs.checkpoint import to_bytes
from unilab.runs.run_folder import RunFolder
from unilab.training.trainer import Trainer

_FREE_SECONDS, _SHARE_OF_TIME = 0.25, 0.01
"""Checkpoints in memory may take this long, plus this share of the time that the run has taken."""


class Saver:
    """Leave it by an exception, and it writes the checkpoint that it has in memory.

    The state in the middle of a failed iteration is not worth saving: weights may be half updated
    or not finite, and the collector or another rank may be gone.
    """

    def __init__(self, trainer: Trainer, folder: RunFolder) -> None:
        self._trainer, self._folder = trainer, folder
        self._start, self._seconds_spent = time.perf_counter(), 0.0
        self._unwritten: tuple[Path, bytes] | None = None

    def __enter__(self) -> Saver:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._unwritten is None:
            return
        try:
            write_atomically(*self._unwritten)
            note = f"The run has stopped early, and saved '{self._unwritten[0]}'."
        except RunError as error:  # The exception that is under way is the one to raise.
            note = f"The run has stopped early, and could not save. {error}"
        with contextlib.suppress(OSError):
            print(note, file=sys.stderr)

    def save(self) -> None:
        """Writes a checkpoint of the iteration that has just ended. Every rank calls it."""
        self._capture()
        if checkpoint := self._unwritten:
            write_atomically(*checkpoint)
            self._unwritten = None

    def remember(self) -> None:
        """Keeps a checkpoint in memory, unless that would slow the run. Every rank calls it."""
        now = time.perf_counter()
        allowed = _FREE_SECONDS + _SHARE_OF_TIME * (now - self._start)
        if not self._trainer.ranks.highest(int(self._seconds_spent > allowed)):
            self._capture()
            self._seconds_spent += time.perf_counter() - now

    def _capture(self) -> None:
        trainer = self._trainer
        state = trainer.state_dict()
        if trainer.ranks.writes:
            self._unwritten = self._folder.checkpoint_path(trainer.iteration), to_bytes(state)
