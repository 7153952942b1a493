"""Tasks by name: those that ship, those that packages register, and those added in Python."""

from __future__ import annotations

import functools
import importlib.metadata
from pathlib import Path

from unilab.config import structure
from unilab.envs.cfg import ManagerBasedRlEnvCfg
from unilab.errors import ConfigError
from unisim import suggest

ENTRY_POINT_GROUP = "unilab.tasks"

TaskSource = ManagerBasedRlEnvCfg | Path
"""A config, or a task's YAML file."""

_registered: dict[str, TaskSource] = {}


@functools.cache
def _shipped() -> dict[str, Path]:
    return {
        path.stem: path for path in sorted(Path(__file__).parents[1].glob("tasks/*/[!_]*.yaml"))
    }


def _checked(name: str, source: object) -> TaskSource:
    if isinstance(source, ManagerBasedRlEnvCfg):
        return structure(ManagerBasedRlEnvCfg, source, "env")
    if isinstance(source, str | Path):
        return Path(source).absolute()
    raise ConfigError(
        f"Task '{name}' must be a ManagerBasedRlEnvCfg instance or the path of a YAML file, not"
        f" {source!r}. The registry takes configs, never environment classes."
    )


def register_task(name: str, cfg: ManagerBasedRlEnvCfg | str | Path) -> None:
    """Makes a config, or a task's YAML file, known by `name` in this process.

    A second call with the same name replaces the first, so a notebook cell can be run again. The
    name of a task that ships, or that an installed package registers, is refused.
    """
    checked = _checked(name, cfg)
    if name not in _registered and name in list_tasks():
        raise ConfigError(f"An installed task named '{name}' exists already. Choose another name.")
    _registered[name] = checked


def list_tasks() -> tuple[str, ...]:
    """Returns the names of the tasks that ship, that packages add, and that are registered."""
    outside = importlib.metadata.entry_points(group=ENTRY_POINT_GROUP).names
    return tuple(sorted({*_shipped(), *outside, *_registered}))


def find_task(name: str) -> TaskSource:
    """The source of a registered task, or the YAML file that `name` is the path of."""
    if name.lower().endswith((".yaml", ".yml")):
        return Path(name).expanduser()
    found = _registered.get(name) or _shipped().get(name)
    if found is not None:
        return found
    for entry in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP, name=name):
        try:
            source = entry.load()
        except Exception as error:
            raise ConfigError(
                f"Task '{name}' is registered as '{entry.value}', which does not load: {error}"
            ) from error
        return _checked(name, source)
    raise ConfigError(f"There is no task '{name}'. {suggest(name, list_tasks())}")
