"""The commit and the uncommitted changes of each repository that holds a part of a task."""

from __future__ import annotations

import shutil
import subprocess
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import unilab
from unilab.errors import UnilabWarning
from unilab.files import locate
from unilab.runs.copies import files_named
from unilab.runs.task_files import files_read

_DIFF = ("diff", "--no-color", "--no-ext-diff", "--src-prefix=a/", "--dst-prefix=b/")


@dataclass(frozen=True)
class Repository:
    root: Path
    commit: str | None
    """`None` before the first commit."""
    diff: bytes
    """From that commit, for `git apply`. Of untracked files, it holds only the task's own."""


def describe_repositories(record: dict[str, Any]) -> list[Repository]:
    """For a run that this process has begun. A checkout of UniLab itself comes last."""
    if not shutil.which("git"):
        message = "git is not installed, so the task's commit and diff are not logged."
        warnings.warn(message, UnilabWarning, stacklevel=2)
        return []
    files: dict[Path, list[Path]] = {}
    for path in sorted({path.resolve() for path in _task_files(record) if path.is_file()}):
        # This leaves out what git ignores, such as a package in the project's virtual environment.
        if _git(path.parent, "ls-files", "--cached", "--others", "--exclude-standard", "--", path):
            root = _git(path.parent, "rev-parse", "--show-toplevel").decode().removesuffix("\n")
            files.setdefault(Path(root), []).append(path)
    roots = sorted(files, key=Path(unilab.__file__).resolve().is_relative_to)
    return [_describe(root, files[root]) for root in roots]


def _task_files(record: dict[str, Any]) -> Iterator[Path]:
    yield from files_read
    yield from map(locate, files_named(record["config"]))
    for name in ("__main__.", *record["code"]):
        if path := getattr(sys.modules.get(name.rpartition(".")[0]), "__file__", None):
            yield Path(path)


def _describe(root: Path, files: list[Path]) -> Repository:
    commit = _git(root, "rev-parse", "--verify", "--quiet", "HEAD").decode().strip()
    diff = _git(root, *_DIFF, commit) if commit else b""
    for path in (path.relative_to(root) for path in files):
        if not commit or not _git(root, "ls-files", "--", path):
            diff += _git(root, *_DIFF, "--no-index", "--", "/dev/null", path)
    return Repository(root, commit or None, diff)


def _git(folder: Path, *words: str | Path) -> bytes:
    """What it prints, which is nothing outside a repository."""
    command = ["git", "--literal-pathspecs", "--no-optional-locks", *words]
    return subprocess.run(command, cwd=folder, capture_output=True).stdout
