"""A run's iterations, with its curves, its checkpoints and its stop signals."""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch

from unilab.errors import RunError
from unilab.runs.cfg import TrainingCfg
from unilab.runs.checkpoint import save_checkpoint
from unilab.runs.run_folder import RunFolder
from unilab.training.collection.collector import DivergedError
from unilab.training.logs.reporter import Reporter
from unilab.training.saving import Saver
from unilab.training.trainer import Trainer

_REQUESTS = (signal.SIGINT, signal.SIGTERM)
_NOTICES = (signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGXCPU)
"""A closed terminal or a scheduler sends these, and by default they end the process."""


@dataclass(frozen=True)
class TrainResult:
    """How a call of `train` or `resume` ended."""

    run_dir: Path
    iteration: int
    """The iterations done, all of which the last checkpoint holds."""
    diverged_rows: int
    stopped_by: int | None
    """The signal that ended the run early, if one did. A closed pipe counts as SIGPIPE."""


def run_loop(trainer: Trainer, folder: RunFolder) -> TrainResult:
    """Trains to the last iteration, or to a signal that any rank gets. Only the writer writes."""
    training, ranks = trainer.cfg.training, trainer.ranks
    replay, stopped_by = folder.path / "diverged.safetensors", 0
    diverged = _save_diverged(trainer, replay)
    with contextlib.ExitStack() as stack:
        received = stack.enter_context(deferred_signals())
        saver = stack.enter_context(Saver(trainer, folder))
        if ranks.writes:
            samples = trainer.cfg.samples_per_iteration * ranks.size
            reporter = stack.enter_context(Reporter(training, folder, trainer.iteration, samples))
        stopping = trainer.iteration >= training.max_iterations
        while not stopping:
            try:
                scalars = trainer.iterate()
            except DivergedError as error:
                _save_diverged(trainer, replay)
                raise RunError(
                    f"{error} The environments' last states are in '{replay}'."
                ) from None
            folder.holds_progress = True
            if ranks.writes:
                reporter.report(trainer.iteration, scalars)
                if reporter.reader_has_left:
                    received.append(signal.SIGPIPE)
            stopped_by = ranks.highest(int(received[0]) if received else 0)
            stopping = bool(stopped_by) or trainer.iteration >= training.max_iterations
            films = not stopped_by and _is_filmed(trainer.iteration, training)
            if stopping or films or trainer.iteration % training.save_interval == 0:
                saver.save()
                diverged = _save_diverged(trainer, replay)
                if films and ranks.writes:
                    reporter.film(trainer.iteration)
            else:
                saver.remember()
    return TrainResult(folder.path, trainer.iteration, diverged, stopped_by or None)


def _is_filmed(iteration: int, training: TrainingCfg) -> bool:
    interval = training.video_interval
    return interval is not None and (
        iteration % interval == 0 or iteration == training.max_iterations
    )


def _save_diverged(trainer: Trainer, path: Path) -> int:
    """Stores the environments of all ranks, rank by rank. Returns how often any diverged."""
    ranks, own = trainer.ranks, trainer.collector.diverged()
    parts = ranks.collect(own) if ranks.highest(int(own["counts"].any())) else [own]
    total = sum(int(part["counts"].sum()) for part in parts)
    if total and ranks.writes:
        # A rank with no such environment has kept nothing but its counts.
        blank = {name: torch.zeros_like(x) for name, x in max(parts, key=len).items()}
        rows = {name: torch.cat([p.get(name, x).cpu() for p in parts]) for name, x in blank.items()}
        save_checkpoint(path, rows)
    return ranks.highest(total)  # Which also keeps every rank until the writer is done.


@contextlib.contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Notes stop signals, so that an iteration can end. A third SIGINT or SIGTERM cannot wait."""
    received: list[int] = []

    def note(number: int, frame: object) -> None:
        # Not the second: a launcher often forwards a signal that the terminal has also sent.
        if number in _REQUESTS and received.count(number) > 1:
            raise KeyboardInterrupt
        received.append(number)

    in_main = threading.current_thread() is threading.main_thread()
    # One that is ignored, as under nohup, or that the caller handles, would not stop the run.
    fatal = [number for number in _NOTICES if signal.getsignal(number) is signal.SIG_DFL]
    before = {number: signal.signal(number, note) for number in (*_REQUESTS, *fatal) if in_main}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
