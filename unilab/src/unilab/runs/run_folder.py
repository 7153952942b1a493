"""A run's folder: `run_config.json`, copies of its files, checkpoints and curves."""

from __future__ import annotations

import contextlib
import importlib.metadata
import json
import platform
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import filelock

import unisim
from unilab.config import unstructure
from unilab.errors import RunError
from unilab.files import replacing, require_known_version, write_atomically
from unilab.runs.cfg import RunCfg
from unilab.runs.devices import Placement
from unilab.runs.edits import sealed
from unilab.runs.fingerprints import digest

if TYPE_CHECKING:
    from unilab.training.collection.collector import EnvFacts

FORMAT_VERSION = 2
"""Version 2 adds `files` and `code`."""

COPIES = "files"
_LOCK = ".lock"
_RECORD_KEYS = {"config": 1, "devices": 1, "fingerprints": 1, "files": 2, "code": 2}
"""Each with the version that brought it."""


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self._record_path = self.path / "run_config.json"
        self.holds_progress = False
        """Whether an iteration has ended here, after which nothing is ever deleted."""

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

    def last_iteration(self) -> int:
        """That of the latest checkpoint, or 0."""
        found = self.checkpoints()
        return int(found[-1].stem.removeprefix("iteration_")) if found else 0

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
        for key, since in _RECORD_KEYS.items():
            if record["format_version"] >= since and not isinstance(record.get(key), dict):
                raise RunError(f"'{path}' is damaged: it has no '{key}'.")
        return dict(record)

    def write_record(self, record: dict[str, Any]) -> None:
        write_atomically(self._record_path, json.dumps(sealed(record), indent=2).encode() + b"\n")

    def read_copies(self) -> dict[str, bytes]:
        """The content of each file under `files`, by its path from there."""
        root = self.path / COPIES
        paths = (path for path in root.rglob("*") if path.is_file())
        return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}

    def write_copies(self, copies: Mapping[str, bytes]) -> None:
        """Undoes `read_copies`."""
        with replacing(self.path / COPIES) as draft:
            draft.mkdir()
            for name, content in copies.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_bytes(content)
            shutil.rmtree(self.path / COPIES, ignore_errors=True)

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
                shutil.rmtree(draft) if draft.is_dir() else draft.unlink()
            yield
        finally:
            lock.release()

    @contextlib.contextmanager
    def created(self) -> Iterator[None]:
        """Claims a new folder. A run that fails before it makes progress leaves it free."""
        self.require_unused()
        existed = self.path.exists()
        with self.locked():
            self.require_unused()
            try:
                yield
            except BaseException:
                if not self.holds_progress and not any(self.path.rglob("*.safetensors")):
                    shutil.rmtree(self.path / COPIES, ignore_errors=True)
                    for path in (self._record_path, *self.path.glob("events.out.tfevents.*")):
                        path.unlink(missing_ok=True)
                    if not existed:
                        (self.path / _LOCK).unlink(missing_ok=True)
                        with contextlib.suppress(OSError):  # A file of the user's keeps it.
                            self.path.rmdir()
                raise

    def _drafts(self) -> list[Path]:
        """What a trainer was writing when it was killed."""
        names = (".run_config", f".{COPIES}", ".diverged", "checkpoints/.iteration_*")
        return [path for name in names for path in self.path.glob(f"{name}.*.partial*")]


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
