"""What keeps a task's step from being captured as a graph."""

from __future__ import annotations

import inspect
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import torch

import unisim
from unilab.errors import ConfigError
from unilab.fusion.kernels import TURN_OFF
from unilab.rows import takes_mask

if TYPE_CHECKING:
    from unilab.envs import ManagerBasedRlEnv

_LIBRARIES = tuple(
    f"{folder}{os.sep}" for folder in (Path(__file__).parents[1], *unisim.__path__, *torch.__path__)
)


def refuse(term: str, fault: str) -> NoReturn:
    raise ConfigError(f"{term} cannot be captured in a graph: it {fault}, or {TURN_OFF}.")


def refuse_configs(env: ManagerBasedRlEnv) -> None:
    """Raises for what can be told without taking a step."""
    backend = env.sim.backend
    if not backend.get_tensor_capabilities().step_capture:
        raise ConfigError(
            f"env.fusion.mode=graph needs an engine whose step can be captured, and"
            f" '{backend.name}' is not one. Use backend=mjwarp, or {TURN_OFF}."
        )
    if not env.cfg.auto_reset:
        refuse("A step with auto_reset=false", "asks which episodes have ended. Set that to true")
    for name in env.recorder_manager.active_terms:
        refuse(f"Recorder '{name}'", "runs on the host, in the middle of a step. Remove it")
    for name, group in env.observation_manager.groups.items():
        if group.nan_policy in ("warn", "error"):
            refuse(f"Observation group '{name}'", "waits for its nan_policy. Set that to disabled")
    for name, event in env.cfg.events.items():
        if event and event.mode == "interval" and event.is_global_time:
            refuse(f"Event '{name}'", "has a timer on the host. Set is_global_time to false")
        if event and event.mode == "reset" and event.min_step_count_between_reset:
            refuse(f"Event '{name}'", "counts on the host. Set min_step_count_between_reset to 0")
    for label, func in _takers_of_env_ids(env):
        if not takes_mask(func):
            refuse(
                label, "takes env_ids as indices. Have it take a mask, with @unilab.accepts_mask"
            )


def are_built_in(env: ManagerBasedRlEnv) -> bool:
    """Whether all the code that a graph would stand for is ours. Curricula are not counted."""
    return all(_is_built_in(term) for _, term in _terms(env))


def users_numbers(env: ManagerBasedRlEnv) -> dict[tuple[str, str], str]:
    """The numbers among the attributes of the user's own terms, by term and attribute."""
    return {
        (label, name): repr(value)
        for label, term in _terms(env)
        if not _is_built_in(term)
        for name, value in getattr(term, "__dict__", {}).items()
        if isinstance(value, int | float)
    }


def is_library(file: str) -> bool:
    """Whether a source file is ours or Torch's, and not the user's."""
    return file.startswith(_LIBRARIES)


def _is_built_in(term: Any) -> bool:
    module = inspect.getmodule(term if inspect.isroutine(term) else type(term))
    return str(getattr(module, "__file__", "")).startswith(_LIBRARIES[0])


def _terms(env: ManagerBasedRlEnv) -> Iterator[tuple[str, Any]]:
    for name, sensor in env.scene.sensors.items():
        yield f"Sensor '{name}'", sensor
    for entity in env.scene.entities.values():
        yield from ((type(actuator).__name__, actuator) for actuator in entity.drive.actuators)
    for manager in env._managers:
        if manager is not env.curriculum_manager:
            yield from manager.labelled_terms()


def _takers_of_env_ids(env: ManagerBasedRlEnv) -> Iterator[tuple[str, Any]]:
    for manager in env._managers:
        terms = manager.labelled_terms()
        yield from ((label, term.reset) for label, term in terms if hasattr(term, "reset"))
    yield from env.curriculum_manager.labelled_terms()
    for label, term in env.command_manager.labelled_terms():
        yield label, term._resample_command
    for name, event in env.cfg.events.items():
        if event and event.mode in ("reset", "interval"):
            yield f"Event '{name}'", event.func
