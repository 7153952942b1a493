"""Starts and resumes runs."""

from __future__ import annotations

import contextlib
import os
import secrets
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from unilab.config import structure, unstructure
from unilab.errors import ConfigError, RunError
from unilab.training.algorithms import trainer_class
from unilab.training.cfg import RunCfg
from unilab.training.checkpoint import load_checkpoint, save_checkpoint
from unilab.training.collector import DivergedError
from unilab.training.compose import override_run
from unilab.training.placement import learner_threads, resolve_placement
from unilab.training.reporting import Reporter
from unilab.training.run_folder import RunFolder, describe_run
from unilab.training.trainer import Trainer

_CHANGEABLE = (
    "training.max_iterations",
    "training.save_interval",
    "training.max_diverged_fraction",
)


@dataclass(frozen=True)
class TrainResult:
    run_dir: Path
    iteration: int
    """The iterations done, all of which the last checkpoint holds."""
    diverged_rows: int
    stopped_by: int | None
    """The signal that ended the run early, if one did."""


def train(cfg: RunCfg) -> TrainResult:
    """Trains in a new run folder. SIGINT and SIGTERM save a checkpoint, and return."""
    _require_one_process()
    cfg = structure(RunCfg, cfg)
    # What is left to the machine is settled now, so that a resumed run goes on in the same way.
    training = cfg.training
    training.torch_threads = learner_threads(cfg)
    training.run_dir = training.run_dir or f"runs/{cfg.task}/{time.strftime('%Y-%m-%d_%H-%M-%S')}"
    if cfg.env.seed is None:
        cfg.env.seed = secrets.randbelow(2**31)
    placement, folder = resolve_placement(training, cfg.env.sim), RunFolder(training.run_dir)
    with folder.created(), contextlib.closing(trainer_class(cfg)(cfg, placement)) as trainer:
        folder.write_record(describe_run(cfg, placement, trainer.collector.facts))
        return _run(trainer, folder)


def resume(run_dir: str | Path, overrides: Sequence[str] = ()) -> TrainResult:
    """Goes on from a run's latest checkpoint. PPO on a CPU does so bit for bit."""
    _require_one_process()
    for text in overrides:
        if text.partition("=")[0].lstrip("+") not in _CHANGEABLE:
            raise ConfigError(f"A resumed run cannot take '{text}', only {', '.join(_CHANGEABLE)}.")
    folder = RunFolder(run_dir)
    record = folder.read_record()
    cfg = override_run(record["config"], overrides)
    placement = resolve_placement(cfg.training, cfg.env.sim)
    for role, device in vars(placement).items():
        before = record["devices"][role]["resolved"]
        if before.partition(":")[0] != device.type:
            raise RunError(
                f"The {role} of this run was on '{before}', and here it would be on '{device}'."
                " Resume on a machine of the same kind, or hide GPUs with CUDA_VISIBLE_DEVICES=."
            )
    with folder.locked():
        state = load_checkpoint(folder.latest_checkpoint())
        with contextlib.closing(trainer_class(cfg)(cfg, placement)) as trainer:
            if trainer.collector.facts.model_fingerprint != record["fingerprints"].get("model"):
                raise RunError(
                    f"The model has changed since '{folder.path}' was trained. Restore its files,"
                    " or start a new run."
                )
            try:
                trainer.load_state_dict(state)
            except (KeyError, RuntimeError, ValueError) as error:
                reason = str(error).splitlines()[0]
                raise RunError(
                    f"The latest checkpoint of '{folder.path}' does not fit its run_config.json"
                    f" ({reason}). Undo any edit to that file or to the task's terms."
                ) from None
            if overrides:
                folder.write_record({**record, "config": unstructure(cfg)})
            return _run(trainer, folder)


def _require_one_process() -> None:
    if os.environ.get("WORLD_SIZE", "1") != "1":
        raise ConfigError("Training on several processes is not supported. Run without torchrun.")


def _run(trainer: Trainer, folder: RunFolder) -> TrainResult:
    training, samples = trainer.cfg.training, trainer.cfg.samples_per_iteration
    reporter = Reporter(folder.path, trainer.iteration, training.max_iterations, samples)
    replay = folder.path / "diverged.safetensors"

    def save_diverged() -> int:
        rows = trainer.collector.diverged()
        if rows["counts"].any():
            save_checkpoint(replay, rows)
        return int(rows["counts"].sum())

    diverged = save_diverged()

    with contextlib.closing(reporter), _deferred_signals() as received:
        stopping = trainer.iteration >= training.max_iterations
        while not stopping:
            try:
                scalars = trainer.iterate()
            except DivergedError as error:
                save_diverged()
                raise RunError(f"{error} The rows' last states are in '{replay}'.") from None
            reporter.report(trainer.iteration, scalars)
            stopping = bool(received) or trainer.iteration >= training.max_iterations
            if stopping or trainer.iteration % training.save_interval == 0:
                save_checkpoint(folder.checkpoint_path(trainer.iteration), trainer.state_dict())
                diverged = save_diverged()
    return TrainResult(folder.path, trainer.iteration, diverged, received[0] if received else None)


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
