"""A run's folder: `run_config.json`, checkpoints and curves."""

from __future__ import annotations

import contextlib
import importlib.metadata
import json
import platform
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

import unisim
from unilab.config import unstructure
from unilab.distributed.placement import Placement
from unilab.errors import RunError
from unilab.files import require_known_version, write_atomically
from unilab.runs.cfg import RunCfg
from unilab.training.collection.collector import EnvFacts, digest

FORMAT_VERSION = 1

_LOCK = ".lock"
_RECORD_KEYS = ("config", "devices", "fingerprints")


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self._record_path = self.path / "run_config.json"

    def checkpoint_path(self, iteration: int) -> Path:
        return self.path / "checkpoints" / f"iteration_{iteration:06d}.safetensors"

    def checkpoints(self) -> list[Path]:
        """Oldest first."""
        found = {
            int(match[1]): path
            for path in self.path.glob("checkpoints/*")
            if (match := re.fullmatch(r"iteration_(\d+)\.safetensors", path.name))
        }
        return [found[iteration] for iteration in sorted(found)]

    def latest_checkpoint(self) -> Path:
        if not (found := self.checkpoints()):
            raise RunError(f"The run '{self.path}' has no checkpoint. Train again in a new folder.")
        return found[-1]

    def has_record(self) -> bool:
        return self._record_path.is_file()

    def read_record(self) -> dict[str, Any]:
        """The contents of `run_config.json`."""
        path = self._record_path
        if not self.has_record():
            runs = sorted(str(p.parent) for p in self.path.glob("*/run_config.json"))
            runs += sorted(str(p.parent) for p in self.path.parent.glob("*/run_config.json"))
            hint = unisim.suggest(self.path, runs) if runs else "Give one that 'unilab train' made."
            raise RunError(f"'{self.path}' is not a run folder: it has no run_config.json. {hint}")
        try:
            record = json.loads(path.read_bytes())
        except (ValueError, OSError) as error:
            raise RunError(f"'{path}' is cut off or damaged: {error}.") from None
        version = record.get("format_version") if isinstance(record, dict) else None
        require_known_version(version, FORMAT_VERSION, path)
        for key in _RECORD_KEYS:
            if not isinstance(record.get(key), dict):
                raise RunError(f"'{path}' is damaged: it has no '{key}'.")
        return dict(record)

    def write_record(self, record: dict[str, Any]) -> None:
        write_atomically(self._record_path, json.dumps(record, indent=2).encode() + b"\n")

    def require_unused(self) -> None:
        if self.path.is_file() or {*self.path.glob("*")} - {self.path / _LOCK, *self._drafts()}:
            resume = f", or go on with 'unilab train --resume {self.path}'"
            raise RunError(
                f"The run folder '{self.path}' is already in use. Choose another"
                f" training.run_dir{resume if self.has_record() else ''}."
            )

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other trainers out. The system drops the lock if this process is killed."""
        lock = filelock.FileLock(self.path / _LOCK, blocking=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise RunError(
                f"The run folder '{self.path}' is already in use by another process. Stop that one."
            ) from None
        except OSError as error:
            raise RunError(f"Cannot write to '{self.path}': {error.strerror}.") from None
        try:
            for draft in self._drafts():
                draft.unlink()
            yield
        finally:
            lock.release()

    @contextlib.contextmanager
    def created(self) -> Iterator[None]:
        """Claims a new folder. A run that fails with nothing worth keeping leaves it free."""
        self.require_unused()
        existed = self.path.exists()
        with self.locked():
            self.require_unused()
            try:
                yield
            except BaseException:
                if not any(self.path.rglob("*.safetensors")):
                    for path in (self._record_path, *self.path.glob("events.out.tfevents.*")):
                        path.unlink(missing_ok=True)
                    if not existed:
                        shutil.rmtree(self.path, ignore_errors=True)
                raise

    def _drafts(self) -> list[Path]:
        """What a trainer was writing when it was killed."""
        names = (".run_config", ".diverged", "checkpoints/.iteration_*")
        return [path for name in names for path in self.path.glob(f"{name}.*.partial.*")]


def describe_run(cfg: RunCfg, placement: Placement, env: EnvFacts) -> dict[str, Any]:
    """The record of a run, for `run_config.json`."""
    config, sim = unstructure(cfg), cfg.env.sim
    backend = unisim.get_profile(sim.backend, sim.python)
    packages = ("unilab", "unisim-core", "torch", "rsl-rl-lib", "mujoco")
    collector = str(placement.collector)
    return {
        "format_version": FORMAT_VERSION,
        "task": cfg.task,
        "backend": backend.name,
        "algo": cfg.algo.name,
        "seed": env.seed,
        "devices": {
            "learner": {"configured": cfg.training.device, "resolved": str(placement.learner)},
            "collector": {
                "configured": cfg.training.collector_tensor_device,
                "resolved": collector,
            },
            "sim": {"configured": cfg.env.sim.device, "resolved": env.device},
        },
        "threads": {"physics": env.num_threads, "torch": cfg.training.torch_threads},
        "versions": {
            "python": platform.python_version(),
            **{name: importlib.metadata.version(name) for name in packages},
            **backend.versions(),  # From a worker's own interpreter, if there is one.
        },
        "fingerprints": {"env": digest(config["env"]), "model": env.model_fingerprint},
        "config": config,
    }
