"""Starts and resumes runs, in one process or in each of those that `torchrun` started."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import secrets
import sys
import tempfile
import time
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from unilab.config import structure, unstructure
from unilab.config.names import resolve_name
from unilab.config.structure import TARGET
from unilab.distributed.job import joined
from unilab.distributed.placement import learner_threads, place_rank
from unilab.distributed.ranks import Ranks
from unilab.errors import ConfigError, RunError
from unilab.runs.cfg import PpoCfg, RunCfg
from unilab.runs.checkpoint import load_checkpoint
from unilab.runs.code import describe_code, warn_of_unreachable_code
from unilab.runs.copies import make_copies, require_unchanged, warn_of_uncopied_files
from unilab.runs.devices import Placement, resolve_placement
from unilab.runs.edits import refuse_edits, warn_of_lost_edits
from unilab.runs.fingerprints import digest
from unilab.runs.run_folder import RunFolder, describe_run
from unilab.runs.stored import open_stored
from unilab.runs.unused import drop_unused_symmetry, warn_of_unused
from unilab.training.algorithms import trainer_class
from unilab.training.algorithms.ppo import needs_autograd
from unilab.training.algorithms.ppo.matrix_paths import is_emulated, resolve_matrix_path
from unilab.training.loop import TrainResult, run_loop
from unilab.training.trainer import Trainer, states_by_rank
from unilab.training.transfer.begin import take_from_other_runs

_CHANGEABLE = (
    "max_iterations",
    "save_interval",
    "max_diverged_fraction",
    "logger",
    "video_interval",
)


def train(cfg: RunCfg) -> TrainResult:
    """Trains in a new run folder. A stop signal saves a checkpoint, and returns.

    Under `torchrun`, every rank calls it with the same config. With `--max-restarts`, a folder that
    holds a run of this config is resumed.
    """
    with joined() as ranks:
        cfg = structure(RunCfg, cfg)
        drop_unused_symmetry(cfg)
        free = _free_keys(cfg)
        folder = _settle(cfg, ranks)
        restarted = ranks.lasting is not None and _elect_writer(folder, ranks)
        if restarted:
            record = _read_record(folder, ranks)
            if key := _difference(record["config"], unstructure(cfg), free):
                raise RunError(
                    f"The run folder '{folder.path}' is already in use by a run with another"
                    f" '{key}'. Choose another training.run_dir."
                )
            if ranks.exchange(bool(folder.checkpoints()))[ranks.writer]:
                edits = [
                    f"training.{k}={json.dumps(getattr(cfg.training, k))}" for k in _CHANGEABLE
                ]
                return _resume(folder, record, edits, ranks, cfg.env.sim.python)
        code, copies = describe_code(cfg), make_copies(cfg.env)
        if ranks.writes:
            warn_of_unreachable_code(code)
            warn_of_uncopied_files(cfg.env, copies)
            warn_of_unused(cfg)
        placement, claim = place_rank(cfg, ranks), folder.locked if restarted else folder.created
        with (
            claim() if ranks.writes else contextlib.nullcontext(),
            contextlib.closing(trainer_class(cfg)(cfg, placement, ranks)) as trainer,
        ):
            facts = trainer.collector.facts
            require_unchanged(cfg.env, copies)
            files = [entry for entry in copies.entries.values() if "copy" in entry]
            if len(set(ranks.exchange(digest([facts.model_fingerprint, files])))) > 1:
                raise ConfigError("The ranks have different models. Give each the same files.")
            sources, layout = take_from_other_runs(trainer), _describe_ranks(trainer, placement)
            if ranks.writes:
                folder.write_copies(copies.contents)
                kept = {"files": copies.entries, "code": code, "sources": sources}
                folder.write_record({**describe_run(cfg, placement, facts), **kept, **layout})
            del copies
            return run_loop(trainer, folder)


def resume(run_dir: str | Path, overrides: Sequence[str] = ()) -> TrainResult:
    """Goes on from a run's latest checkpoint. PPO on a CPU does so bit for bit.

    Under `torchrun`, every rank calls it, and one that sees the folder is enough.
    """
    with joined() as ranks:
        allowed = [f"training.{key}" for key in _CHANGEABLE]
        allowed += ["algo.matrix_path", "env.sim.python"]
        for text in overrides:
            if text.partition("=")[0].lstrip("+") not in (*allowed, "sim.python"):
                raise ConfigError(f"A resumed run cannot take '{text}', only {', '.join(allowed)}.")
        folder = RunFolder(run_dir)
        _elect_writer(folder, ranks)
        return _resume(folder, _read_record(folder, ranks), overrides, ranks)


def _resume(
    folder: RunFolder,
    record: dict[str, Any],
    overrides: Sequence[str],
    ranks: Ranks,
    approved_python: str | None = None,
) -> TrainResult:
    refuse_edits(record)
    edits, stored_algo = list(overrides), record["config"].get("algo", {})
    if record.get("algo") == PpoCfg.name and "matrix_path" not in stored_algo:
        edits.insert(0, "algo.matrix_path=fp32")  # The run is older than that key.
    with _on_every_rank(folder, record, ranks) as own:
        cfg = open_stored(own, edits, resuming=True, approved_python=approved_python).cfg
        _require_same_config(_changeable(cfg), ranks)
        return _go_on(folder, record, cfg, bool(overrides), ranks)


@contextlib.contextmanager
def _on_every_rank(folder: RunFolder, record: dict[str, Any], ranks: Ranks) -> Iterator[RunFolder]:
    """The writer's folder, or on another rank a temporary one with its record and copies."""
    if ranks.writes:
        copies = folder.read_copies() if ranks.size > 1 else {}
        # A message holds tensors and no bytes, and Torch takes no empty buffer.
        packed = {
            name: torch.frombuffer(bytearray(b"_" + content), dtype=torch.uint8)
            for name, content in copies.items()
        }
        ranks.deal([packed] * ranks.size)
        yield folder
        return
    with tempfile.TemporaryDirectory() as path:
        own = RunFolder(path)
        own.write_copies({name: x[1:].numpy().tobytes() for name, x in ranks.deal([]).items()})
        own.write_record(record)
        yield own


def _changeable(cfg: RunCfg) -> dict[str, Any]:
    """The sections that a resume may change. The stored `env` keeps the user's own paths."""
    return {"algo": unstructure(cfg.algo), "training": unstructure(cfg.training)}


def _go_on(
    folder: RunFolder, record: dict[str, Any], cfg: RunCfg, overridden: bool, ranks: Ranks
) -> TrainResult:
    was_on_gpu = record["devices"]["learner"]["resolved"].startswith("cuda")
    if was_on_gpu and cfg.training.device == "auto" and torch.cuda.is_available():
        # In the first release, `auto` took a GPU beside any engine.
        auto = resolve_placement(cfg.training, cfg.env.sim).learner
        cfg.training.device = "auto" if auto.type == "cuda" else "cuda"
    _settle_matrix_path(cfg, ranks)
    placement = place_rank(cfg, ranks)
    for role, device in vars(placement).items():
        before = record["devices"][role]["resolved"]
        if before.partition(":")[0] != device.type:
            raise RunError(
                f"The {role} of this run was on '{before}', and here it would be on '{device}'."
                " Resume on a machine of the same kind, or hide GPUs with CUDA_VISIBLE_DEVICES=."
            )
    with folder.locked() if ranks.writes else contextlib.nullcontext():
        saved = load_checkpoint(folder.latest_checkpoint()) if ranks.writes else {}
        state = ranks.deal(states_by_rank(saved, ranks.size))
        asked = cfg.training.max_iterations
        if asked < state["iteration"] and asked != record["config"]["training"]["max_iterations"]:
            raise ConfigError(
                f"training.max_iterations={asked} has no effect, since the run has done"
                f" {state['iteration']}. It counts all iterations, so give a larger number."
            )
        if resized := state["num_ranks"] != ranks.size:
            cfg.training.torch_threads = min(learner_threads(cfg), *ranks.exchange(ranks.cores))
        with contextlib.closing(trainer_class(cfg)(cfg, placement, ranks)) as trainer:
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
            layout = _describe_ranks(trainer, placement)
            if ranks.writes:
                warn_of_lost_edits(record, state)
                if overridden or resized:
                    config = record["config"] | _changeable(cfg)
                    folder.write_record({**record, "config": config, **layout})
                note = f"Going on from iteration {trainer.iteration} of '{folder.path}'."
                if resized:
                    note += f" The number of ranks was {state['num_ranks']}, and is {ranks.size}."
                print(note, file=sys.stderr)
            return run_loop(trainer, folder)


def _settle(cfg: RunCfg, ranks: Ranks) -> RunFolder:
    """Fixes what is left to the machine, so that a resumed run goes on in the same way."""
    _require_same_config(cfg, ranks)
    training = cfg.training
    dated = f"runs/{cfg.task}/{time.strftime('%Y-%m-%d_%H-%M-%S')}"
    if ranks.lasting is not None:
        dated = ranks.lasting.compare_set(f"folder/{digest(unstructure(cfg))}", "", dated).decode()
    dated, seed = ranks.exchange((dated, secrets.randbelow(2**31)))[0]
    training.torch_threads = min(ranks.exchange(learner_threads(cfg, ranks.cores)))
    training.run_dir = training.run_dir or dated
    if cfg.env.seed is None:
        cfg.env.seed = seed
    _settle_matrix_path(cfg, ranks)
    return RunFolder(training.run_dir)


def _settle_matrix_path(cfg: RunCfg, ranks: Ranks) -> None:
    """Ranks whose CPUs would choose differently all take Torch's default."""
    if not isinstance(cfg.algo, PpoCfg):
        return
    if needs_autograd(cfg.algo):
        cfg.algo.matrix_path = "fp32" if cfg.algo.matrix_path == "auto" else cfg.algo.matrix_path
        return
    learner = resolve_placement(cfg.training, cfg.env.sim).learner
    own = resolve_matrix_path(cfg.algo.matrix_path, learner)
    cfg.algo.matrix_path = own if set(ranks.exchange(own)) == {own} else "fp32"
    if is_emulated(cfg.algo.matrix_path):
        print(
            "This CPU has no bf16 instructions, so the learner will be very slow. Add"
            " algo.matrix_path=auto to the command.",
            file=sys.stderr,
        )


def difference_from_run(cfg: RunCfg, record: dict[str, Any]) -> str | None:
    """A key for which a restart of `cfg` would refuse to take up the run of `record`."""
    return _difference(record["config"], unstructure(cfg), _free_keys(cfg))


def _free_keys(cfg: RunCfg) -> list[str]:
    """Those that a restart may change, and those that `cfg` leaves to the machine."""
    free = [f"training.{key}" for key in (*_CHANGEABLE, "run_dir", "torch_threads")]
    free += ["env.seed"] * (cfg.env.seed is None)
    if isinstance(cfg.algo, PpoCfg) and cfg.algo.matrix_path == "auto":
        free.append("algo.matrix_path")
    return free


def _require_same_config(cfg: RunCfg | dict[str, Any], ranks: Ranks) -> None:
    first, *others = ranks.exchange(unstructure(cfg) if ranks.size > 1 else None)
    for rank, other in enumerate(others, 1):
        if key := _difference(first, other):
            raise ConfigError(
                f"Ranks 0 and {rank} differ in '{key}'. Give every rank the same command, the same"
                " files at the same paths, and the same kind of device."
            )


def _difference(one: Any, other: Any, free: Collection[str] = (), key: str = "") -> str | None:
    """The first key at which two configs differ, leaving out the `free` ones."""
    if key in free:
        return None
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        return key if any(map(_difference, one, other)) else None
    if not (isinstance(one, dict) and isinstance(other, dict)):
        return key if digest(one) != digest(other) else None
    one = _defaults(other, other.keys() - one.keys()) | one
    found = (
        _difference(one.get(name), other.get(name), free, f"{key}.{name}".lstrip("."))
        for name in one | other
    )
    return next(filter(None, found), None)


def _defaults(config: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    """Those of some keys of `config`, which a run that was stored before they existed lacks."""
    if not names or TARGET not in config:
        return {}
    return {
        f.name: unstructure(f.default_factory() if callable(f.default_factory) else f.default)
        for f in dataclasses.fields(resolve_name(config[TARGET], TARGET))
        if f.name in names and (f.default, f.default_factory) != (dataclasses.MISSING,) * 2
    }


def _elect_writer(folder: RunFolder, ranks: Ranks) -> bool:
    """Whether any rank sees a run. The first that does writes, as machines may swap numbers."""
    seen = ranks.exchange(folder.has_record())
    ranks.writer = seen.index(any(seen))
    return any(seen)


def _read_record(folder: RunFolder, ranks: Ranks) -> dict[str, Any]:
    return dict(ranks.deal([folder.read_record()] * ranks.size if ranks.writes else []))


def _describe_ranks(trainer: Trainer, placement: Placement) -> dict[str, Any]:
    own: dict[str, Any] = {role: str(device) for role, device in vars(placement).items()}
    own["physics_threads"] = trainer.collector.facts.num_threads
    return {"ranks": trainer.ranks.collect(own)}
