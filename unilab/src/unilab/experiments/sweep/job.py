"""One run of a sweep, in a process of its own."""

from __future__ import annotations

import os
import shutil
import sys
import traceback
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from unilab.config import structure
from unilab.distributed.job import joined
from unilab.runs import task_files
from unilab.runs.cfg import RunCfg
from unilab.runs.run_folder import COPIES, RunFolder
from unilab.training.loop import TrainResult
from unilab.training.train import train
from unisim import UnisimError


@dataclass(frozen=True)
class Job:
    sweep: Path
    name: str
    config: dict[str, Any]
    """Composed when the sweep began, so that later edits of the task's YAML do not reach it."""
    task_files: list[Path]

    @property
    def log(self) -> Path:
        return self.sweep / "logs" / f"{self.name}.log"

    def train(self, cores: int) -> TrainResult:
        """Starts the run, or goes on with it. From here on, the process prints to the log."""
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            os.dup2(log.fileno(), sys.stdout.fileno())
            os.dup2(log.fileno(), sys.stderr.fileno())
        warnings.showwarning = _show_warning
        os.environ.setdefault("WANDB_RUN_GROUP", self.sweep.resolve().name)
        task_files.files_read.update(self.task_files)
        torch.set_num_threads(cores)
        try:
            self._clear_false_start()
            with joined() as ranks:
                # As for a launcher that makes restarts, a folder of this config is taken up.
                ranks.cores, ranks.lasting = cores, torch.distributed.HashStore()
                return train(structure(RunCfg, self.config))
        except UnisimError as error:
            print(f"error: {error}", file=sys.stderr)
            raise
        except Exception:
            traceback.print_exc()
            raise

    def _clear_false_start(self) -> None:
        """A run that was killed between writing its copies and its record has left the first."""
        folder = RunFolder(self.sweep / self.name)
        if [path.name for path in folder.path.glob("[!.]*")] == [COPIES]:
            with folder.locked():
                shutil.rmtree(folder.path / COPIES)


def _show_warning(message: Warning | str, *details: object, **more: object) -> None:
    print(f"warning: {message}", file=sys.stderr)
