"""Composes and checks every run of a sweep before any of them starts."""

from __future__ import annotations

import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from unilab.config import unstructure
from unilab.errors import ConfigError, RunError
from unilab.experiments import SWEEP_NOTE
from unilab.experiments.sweep.grid import expand
from unilab.experiments.sweep.job import Job
from unilab.files import write_atomically
from unilab.runs.cfg import RunCfg
from unilab.runs.compose import load_run, load_run_for_cluster
from unilab.runs.fingerprints import digest
from unilab.runs.run_folder import RunFolder
from unilab.runs.task_files import files_read
from unilab.runs.unused import drop_unused_symmetry
from unilab.training.train import difference_from_run
from unisim import UnisimError


@dataclass
class Plan:
    folder: Path
    jobs: list[Job] = field(default_factory=list)
    """The runs that have iterations to go."""
    finished: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    """The cause of each run's failure, by its name."""
    names_folder: bool = True
    """Whether the task or an override named the folder."""

    def write_command(self, command: str) -> None:
        text = f"cd {shlex.quote(str(Path.cwd()))} && {command}\n"
        write_atomically(self.folder / SWEEP_NOTE, text.encode(errors="surrogateescape"))


def make_plan(overrides: Sequence[str], for_cluster: bool = False) -> Plan:
    """Writes nothing. A run whose config is refused has failed, unless that is true of them all."""
    runs, refused = {}, {}
    for name, texts in expand(overrides).items():
        try:
            runs[name] = load_run_for_cluster(texts) if for_cluster else load_run(None, texts)
        except UnisimError as error:
            refused[name] = error
    if not runs:
        raise next(iter(refused.values()))
    plan = _place(list(runs.values()))
    plan.failed = {name: str(error) for name, error in refused.items()}
    _refuse_twins({name: unstructure(cfg) for name, cfg in runs.items()})
    for name, cfg in runs.items():
        cfg.training.run_dir = str(plan.folder / name)
        drop_unused_symmetry(cfg)  # As in the config that the run stores.
        try:
            finished = _is_finished(cfg, RunFolder(cfg.training.run_dir))
        except RunError as error:  # Its folder is damaged.
            plan.failed[name] = str(error)
            continue
        if finished:
            plan.finished.append(name)
        else:
            plan.jobs.append(Job(plan.folder, name, unstructure(cfg), sorted(files_read)))
    return plan


def _place(runs: list[RunCfg]) -> Plan:
    named, *others = dict.fromkeys(cfg.training.run_dir for cfg in runs)
    if others:
        raise ConfigError("A sweep has one folder, for all its runs. Give one training.run_dir.")
    task = runs[0].task if len({cfg.task for cfg in runs}) == 1 else "sweep"
    folder = RunFolder(named or f"runs/{task}/{time.strftime('%Y-%m-%d_%H-%M-%S')}")
    if folder.path.is_file() or folder.has_record():
        kind = "a run" if folder.has_record() else "a file"
        raise RunError(f"'{folder.path}' is {kind}. Give the sweep another training.run_dir.")
    return Plan(folder.path, names_folder=bool(named))


def _refuse_twins(configs: dict[str, Any]) -> None:
    seen: dict[str, str] = {}
    for name, config in configs.items():
        if (twin := seen.setdefault(digest(config), name)) != name:
            raise ConfigError(
                f"The runs '{twin}' and '{name}' have the same config. Give each key once, and"
                " each of its values once."
            )


def _is_finished(cfg: RunCfg, folder: RunFolder) -> bool:
    if not folder.has_record():
        return False
    if key := difference_from_run(cfg, folder.read_record()):
        raise ConfigError(
            f"'{folder.path}' holds a run with another '{key}'. To go on with that sweep, give its"
            " command and its task as they were. For a new one, choose another training.run_dir."
        )
    return folder.last_iteration() >= cfg.training.max_iterations
