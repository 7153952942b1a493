"""Sends a run's curves, config, code changes and videos to Weights & Biases."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from unilab.errors import ConfigError, RunError
from unilab.files import write_atomically
from unilab.runs.cfg import TrainingCfg
from unilab.runs.fingerprints import digest
from unilab.runs.run_folder import RunFolder
from unilab.training.logs.events import event_files
from unilab.training.logs.git import Repository, describe_repositories

_AXIS = "iteration"
"""wandb's own step cannot go back, as a run does when it resumes from an earlier checkpoint."""
_FACTS = ("backend", "seed", "versions")


class WandbLog:
    def __init__(self, run: Any) -> None:
        self._run = run
        run.define_metric(_AXIS, hidden=True)
        run.define_metric("*", step_metric=_AXIS)

    def add(self, iteration: int, figures: Mapping[str, float]) -> None:
        self._run.log({**figures, _AXIS: iteration})

    def add_video(self, iteration: int, path: Path) -> None:
        import wandb

        video = wandb.Video(str(path), caption=f"Iteration {iteration}", format="mp4")
        self._run.log({"Video/policy": video, _AXIS: iteration})


@contextlib.contextmanager
def wandb_log(training: TrainingCfg, folder: RunFolder, done: int) -> Iterator[WandbLog | None]:
    """The log, if one is asked for. A wandb run that the program has begun is used, and left open.

    Args:
        training: Says whether to log.
        folder: It has its record and an event file.
        done: The iterations that the run has done before.
    """
    loaded = sys.modules.get("wandb")
    begun = getattr(loaded, "run", None)
    if training.logger != "wandb":
        # `sync_tensorboard=True` watches TensorBoard's writer, which does not write our curves.
        yield WandbLog(begun) if loaded and begun and loaded.patched["tensorboard"] else None
        return
    record = folder.read_record()
    repositories = [] if done else describe_repositories(record)
    if begun:
        if training.wandb_project not in (None, begun.project):
            raise ConfigError(
                "training.wandb_project has no effect, since the program has called wandb.init."
                " Give the project to that call."
            )
        _describe(begun, record, repositories)
        yield WandbLog(begun)
        return
    run, status = None, 1
    try:
        run = _begin(training, folder, repositories)
        _describe(run, record, repositories)
        yield WandbLog(run)
        status = 0
    finally:
        if run is not None:
            run.finish(exit_code=status)
        if status and not done and not folder.holds_progress:  # Leaves the folder free.
            shutil.rmtree(folder.path / "wandb", ignore_errors=True)


def _begin(training: TrainingCfg, folder: RunFolder, repositories: list[Repository]) -> Any:
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    try:
        import wandb
    except ImportError:
        raise ConfigError(
            "training.logger=wandb needs the package wandb. Run 'pip install wandb', or use"
            " training.logger=tensorboard."
        ) from None
    # The console would hold little but the progress bar.
    settings: dict[str, Any] = {"console": "off"}
    if repositories:
        settings |= {"git_root": str(repositories[0].root), "git_commit": repositories[0].commit}
    try:
        return wandb.init(
            project=training.wandb_project or os.environ.get("WANDB_PROJECT", "unilab"),
            name=os.environ.get("WANDB_NAME", folder.path.resolve().name),
            # That name holds the microsecond at which the run began, and moves with the folder.
            id=digest(event_files(folder.path)[0].name),
            resume="allow",
            dir=folder.path,
            settings=wandb.Settings(**settings),
        )
    except (wandb.Error, ValueError) as error:
        raise RunError(
            f"wandb cannot start: {' '.join(str(error).split()).rstrip('.')}. It needs 'wandb"
            " login' and a network, or else WANDB_MODE=offline."
        ) from None


def _describe(run: Any, record: dict[str, Any], repositories: list[Repository]) -> None:
    config = record["config"] | {key: record[key] for key in _FACTS}
    for repository in repositories:
        name, commits = repository.root.name, config.setdefault("git", {})
        name += f"_{len(commits)}" * (name in commits)
        commits[name] = {"commit": repository.commit, "dirty": bool(repository.diff)}
        if repository.diff:
            path = Path(run.dir, "git", f"{name}.diff")
            write_atomically(path, repository.diff)
            run.save(path, base_path=run.dir, policy="now", glob=False)
    run.config.update(config, allow_val_change=True)
