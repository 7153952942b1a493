"""Plays a trial in a process of its own, so that an engine which aborts takes nothing with it."""

from __future__ import annotations

import contextlib

from unilab.distributed.child import Child, Link
from unilab.errors import RunError
from unilab.evaluation.crosscheck.trial import Outcome, Progress, Trial, play
from unisim import UnisimError, UnsupportedError

SILENCE_SECONDS = 1800
"""An engine that takes no step for this long has hung. Some take minutes to compile."""


def play_apart(trial: Trial, backend: str, progress: Progress) -> Outcome:
    """Raises `UnsupportedError` if the engine lacks what the task needs, or else `RunError`."""
    with contextlib.closing(Child("Its process", keeps_output=True)) as child:
        child.start(_play, trial, backend)
        return child.wait(progress, SILENCE_SECONDS)


def _play(link: Link, trial: Trial, backend: str) -> Outcome:
    try:
        return play(trial, backend, link.report)
    except UnisimError as error:
        kind = UnsupportedError if isinstance(error, UnsupportedError) else RunError
        raise kind(str(error)) from None
