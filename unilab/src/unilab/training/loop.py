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
from unilab.runs.checkpoint import save_checkpoint
from unilab.runs.run_folder import RunFolder
from unilab.training.collection.collector import DivergedError
from unilab.training.reporting import Reporter
from unilab.training.trainer import Trainer


@dataclass(frozen=True)
class TrainResult:
    run_dir: Path
    iteration: int
    """The iterations done, all of which the last checkpoint holds."""
    diverged_rows: int
    stopped_by: int | None
    """The signal that ended the run early, if one did."""


def run_loop(trainer: Trainer, folder: RunFolder) -> TrainResult:
    """Trains to the last iteration, or to a signal that any rank gets. Only the writer writes."""
    training, ranks = trainer.cfg.training, trainer.ranks
    replay, stopped_by = folder.path / "diverged.safetensors", 0
    diverged = _save_diverged(trainer, replay)
    with contextlib.ExitStack() as stack:
        if ranks.writes:
            samples = trainer.cfg.samples_per_iteration * ranks.size
            reporter = Reporter(folder.path, trainer.iteration, training.max_iterations, samples)
            stack.callback(reporter.close)
        received = stack.enter_context(_deferred_signals())
        stopping = trainer.iteration >= training.max_iterations
        while not stopping:
            try:
                scalars = trainer.iterate()
            except DivergedError as error:
                _save_diverged(trainer, replay)
                raise RunError(f"{error} The rows' last states are in '{replay}'.") from None
            if ranks.writes:
                reporter.report(trainer.iteration, scalars)
            stopped_by = ranks.highest(received[0] if received else 0)
            stopping = bool(stopped_by) or trainer.iteration >= training.max_iterations
            if stopping or trainer.iteration % training.save_interval == 0:
                state = trainer.state_dict()
                if ranks.writes:
                    save_checkpoint(folder.checkpoint_path(trainer.iteration), state)
                del state
                diverged = _save_diverged(trainer, replay)
    return TrainResult(folder.path, trainer.iteration, diverged, stopped_by or None)


def _save_diverged(trainer: Trainer, path: Path) -> int:
    """Stores the rows of all ranks, one rank after another. Returns how often any diverged."""
    ranks, own = trainer.ranks, trainer.collector.diverged()
    parts = ranks.collect(own) if ranks.highest(int(own["counts"].any())) else [own]
    total = sum(int(part["counts"].sum()) for part in parts)
    if total and ranks.writes:
        # A rank with no such row has kept nothing but its counts.
        blank = {name: torch.zeros_like(x) for name, x in max(parts, key=len).items()}
        rows = {name: torch.cat([p.get(name, x).cpu() for p in parts]) for name, x in blank.items()}
        save_checkpoint(path, rows)
    return ranks.highest(total)  # Which also keeps every rank until the writer is done.


@contextlib.contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Notes SIGINT and SIGTERM, so that an iteration can end. A third stops the process at once."""
    received: list[int] = []

    def note(number: int, frame: object) -> None:
        # Not the second: a launcher often forwards a signal that the terminal has also sent.
        if len(received) > 1:
            raise KeyboardInterrupt
        received.append(number)

    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
