"""Asks an interpreter what it has installed, without importing any of it."""

from __future__ import annotations

import functools
import json
import subprocess
from pathlib import Path

from unisim.errors import UnavailableError

_SURVEY = """\
import sys
sys.path[:] = filter(None, sys.path)
import importlib.metadata, importlib.util, json, platform
modules, distributions = json.loads(sys.argv[1])
versions = {"worker_python": platform.python_version()}
for name in distributions:
    try:
        versions[name] = importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        versions[name] = "unknown"
print("\\n" + json.dumps([all(map(importlib.util.find_spec, modules)), versions]))
"""


@functools.cache
def survey(
    python: Path, modules: tuple[str, ...], distributions: tuple[str, ...]
) -> tuple[bool, dict[str, str]]:
    """Whether `python` finds all of `modules`, and its own version with each distribution's."""
    command = [str(python), "-c", _SURVEY, json.dumps([modules, distributions])]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=20)
    except OSError as error:
        cause = str(error.strerror)
    except subprocess.TimeoutExpired:
        cause = "it gave no answer in 20 s"
    else:
        for line in done.stdout.splitlines():
            if line.startswith((b"[true, {", b"[false, {")):
                found, versions = json.loads(line)
                return found, versions
        output = (done.stdout + done.stderr).decode(errors="replace").strip()
        cause = output[-500:] or f"it printed nothing, and exited with status {done.returncode}"
    raise UnavailableError(f"'{python}' does not run as Python 3.8 or later: {cause.rstrip('.')}.")
