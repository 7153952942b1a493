"""Finds and reads runs, and groups those whose configs differ only in the seed."""

from __future__ import annotations

import json
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unilab.errors import ConfigError, RunError
from unilab.runs.fingerprints import digest
from unilab.runs.run_folder import RunFolder
from unilab.training.logs.events import Curves, read_curves

MOST_RUNS = 1000
ABSENT = "absent"
_DEEPEST = 4
_INCIDENTAL = {
    "training.run_dir",
    "training.save_interval",
    "training.max_diverged_fraction",
    "training.torch_threads",
    "training.logger",
    "training.wandb_project",
    "training.episode_window",
    "training.video_interval",
    "training.video_seconds",
    "algo.matrix_path",
    "env.seed",
    "env.viewer",
    "env.expected_warnings",
    "env.sim.num_threads",
    "env.sim.python",
}
"""Keys that change a result no more than a seed does."""


@dataclass(frozen=True, eq=False)
class Run:
    path: Path
    seed: int
    config: dict[str, Any]
    """Without the incidental keys, and with digests of its models, its clips and its own code."""
    curves: Curves
    saved_iteration: int
    max_iterations: int
    samples_per_iteration: int

    @property
    def is_finished(self) -> bool:
        return self.saved_iteration >= self.max_iterations

    @property
    def iteration(self) -> int:
        """The last one that it has logged or saved."""
        return max([self.saved_iteration, *map(max, self.curves.values())])

    def final(self, tag: str) -> float | None:
        """The mean of a curve over the last tenth of the iterations, or else its last point."""
        if not (points := self.curves.get(tag)):
            return None
        start = 0.9 * self.iteration
        last = [value for step, value in points.items() if step > start]
        return statistics.fmean(last or [points[max(points)]])


@dataclass(frozen=True)
class Group:
    name: str
    runs: list[Run]

    @property
    def counted(self) -> list[Run]:
        """A run that is unfinished would lower the score of those that are."""
        return [run for run in self.runs if run.is_finished] or self.runs


def find_runs(names: Sequence[str]) -> list[Path]:
    """Each name is a run, or a folder that holds runs. A run that is named twice counts once."""
    found: dict[Path, Path] = {}
    paths = [Path(name).expanduser() for name in names]
    for path in paths:
        inside = list(_runs_under(path, _DEEPEST))
        # The pattern SWEEP/* also matches the sweep's own files.
        is_beside_runs = len(paths) > 1 and (
            path.is_file() or (path.is_dir() and path.name == "logs")
        )
        if not inside and not is_beside_runs:
            RunFolder(path).read_record()  # Raises, and suggests a run.
        found |= {run.resolve(): run for run in inside}
        if len(found) > MOST_RUNS:
            raise ConfigError(f"'{path}' takes this past {MOST_RUNS:,} runs. Compare fewer.")
    if not found:
        raise ConfigError("None of these is a run. Give folders that 'unilab train' wrote.")
    return list(found.values())


def read_run(path: Path) -> Run:
    """It imports none of the modules that the run names."""
    folder = RunFolder(path)
    record = folder.read_record()
    try:
        config = _essential(record["config"], record.get("files", {}))
        config |= {"ranks": len(record.get("ranks") or [None]), "code": record.get("code", {})}
        samples = int(config["env"]["scene"]["num_envs"]) * int(config["algo"]["num_steps_per_env"])
        seed, total = int(record["seed"]), int(config["training"]["max_iterations"])
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise RunError(f"The run_config.json of '{path}' is damaged ({error!r}).") from None
    curves, saved = read_curves(folder.path), folder.last_iteration()
    return Run(path, seed, config, curves, saved, total, samples * config["ranks"])


def group_runs(runs: Sequence[Run]) -> list[Group]:
    """In the order of their first runs, and named A, B, C and so on."""
    by_config: dict[str, list[Run]] = {}
    for run in runs:
        by_config.setdefault(json.dumps(run.config, sort_keys=True), []).append(run)
    return [Group(_letters(index), members) for index, members in enumerate(by_config.values())]


def differences(values: Sequence[Any], key: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Each key at which some configs differ, with its value in each.

    A section that some lack is one key, with the value `present`, and not one for each of its own.
    """
    trees = [_as_tree(value) for value in values]
    present = [tree for tree in trees if tree is not None]
    if not present or len(present) + sum(v in (ABSENT, None) for v in values) < len(values):
        if any(value != values[0] for value in values):
            yield key, list(values)
        return
    if len(present) < len(trees):
        yield key, [ABSENT if tree is None else "present" for tree in trees]
    for name in dict.fromkeys(name for tree in present for name in tree):
        own = [tree.get(name, ABSENT) for tree in present]
        for inner, found in differences(own, f"{key}.{name}".lstrip(".")):
            yield inner, [ABSENT if tree is None else found.pop(0) for tree in trees]


def _as_tree(value: Any) -> dict[Any, Any] | None:
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        return dict(enumerate(value))
    return value if isinstance(value, dict) else None


def _essential(node: Any, files: dict[str, Any], key: str = "") -> Any:
    """A file stands for its content, since it may have been edited, or moved, between two runs."""
    if isinstance(node, dict):
        keys = {name: f"{key}.{name}".lstrip(".") for name in node}
        return {n: _essential(node[n], files, k) for n, k in keys.items() if k not in _INCIDENTAL}
    if isinstance(node, list):
        return [_essential(item, files, key) for item in node]
    if isinstance(node, str) and node in files:
        return f"{Path(node).name} ({digest([*files[node]['digests'].values()])[:8]})"
    return node


def _runs_under(path: Path, depth: int) -> Iterator[Path]:
    if RunFolder(path).has_record():
        yield path
    elif depth and path.is_dir():
        for inner in sorted(path.glob("[!.]*"), key=_by_numbers):
            yield from _runs_under(inner, depth - 1)


def _by_numbers(path: Path) -> list[Any]:
    """Puts `seed-2` before `seed-10`."""
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?(?:e-[0-9]+)?)", path.name)
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]


def _letters(index: int) -> str:
    return (_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)
