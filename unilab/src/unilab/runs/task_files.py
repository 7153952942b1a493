"""Reads a task's YAML file into the layers that Hydra composes."""

from __future__ import annotations

import copy
import difflib
import functools
import warnings
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from unilab.config import refuse_removed_key, unstructure
from unilab.config.base import unknown_key
from unilab.config.expansion import check_aliases, literal
from unilab.envs.registry import find_task
from unilab.errors import ConfigError, UnilabWarning
from unilab.files import read_text
from unilab.runs.cfg import ALGORITHMS
from unisim import list_backends, suggest

Layer = tuple[dict[str, str], dict[str, Any]]
"""The conditions under which a layer applies, and its keys."""

_CONDITIONS = ("algo", "backend", "device", "terrain")
_VALUES = {"algo": tuple(ALGORITHMS), "device": ("cpu", "cuda", "mps")}
_MAX_LAYERS = 100
_SECTIONS = ("env", "algo", "training")

files_read: set[Path] = set()
"""The task files that this process has read. A config does not say where it came from."""


def read_layers(task: str, including: tuple[Path, ...] = ()) -> list[Layer]:
    """The layers of the tasks in its `defaults`, then its own keys, then its overlays."""
    source = find_task(task)
    if not isinstance(source, Path):
        return [({}, {"env": literal(unstructure(source, "env"))})]
    path = (including[-1].parent / source if including else source).resolve()
    if path in including:
        raise ConfigError(f"'{path}' is among its own defaults. Remove it from them.")
    body = _read_yaml(path)
    files_read.add(path)
    _refuse_removed_keys(body, "")
    parents, overlays = body.pop("defaults", None) or [], body.pop("overlays", None) or {}
    if not isinstance(parents, list) or not isinstance(overlays, dict):
        raise ConfigError(f"In '{path}', defaults must be a list of tasks, and overlays a mapping.")
    own = [({}, body), *((_parse_conditions(str(k), path), v or {}) for k, v in overlays.items())]
    for _, layer in own:
        if not isinstance(layer, dict):
            raise ConfigError(f"In '{path}', each overlay must be a mapping, not {layer!r}.")
        for key in layer.keys() - _SECTIONS:
            raise unknown_key(key, key, (*_SECTIONS, "defaults", "overlays"))
    order = parents if "_self_" in parents else [*parents, "_self_"]
    layers: list[Layer] = []
    for name in order:
        layers += own if name == "_self_" else read_layers(str(name), (*including, path))
        if len(layers) + len(including) > _MAX_LAYERS:
            raise ConfigError(
                f"'{path}' takes the task past the limit of {_MAX_LAYERS} files and overlays. Look"
                " for defaults that repeat one another."
            )
    return layers


def _read_yaml(path: Path) -> dict[Any, Any]:
    try:
        # Text that was copied from a web page has no-break spaces, which YAML takes for letters.
        text = read_text(path, "task file").replace("\N{NO-BREAK SPACE}", " ")
        parsed = copy.deepcopy(_parse(text, path))
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        where = f", line {mark.line + 1}" if mark else ""
        start = (
            f" ({error.context}, at line {error.context_mark.line + 1})"
            if error.context_mark
            else ""
        )
        raise ConfigError(f"'{path}'{where}, does not parse: {error.problem}{start}.") from None
    except (yaml.YAMLError, OmegaConfBaseException, AssertionError) as error:
        reason = str(error).splitlines()[0] if str(error) else "it is not a mapping"
        raise ConfigError(f"'{path}' does not parse: {reason}.") from None
    if not isinstance(parsed, dict):
        raise ConfigError(f"'{path}' must hold a mapping, with the key 'env' or 'defaults'.")
    return parsed


@functools.lru_cache(maxsize=64)  # A sweep or a notebook loads the same files again and again.
def _parse(text: str, path: Path) -> Any:
    check_aliases(text, f"'{path}'")
    return OmegaConf.to_container(OmegaConf.create(text))


def _refuse_removed_keys(node: Any, path: str) -> None:
    """Finds them even in overlays that this run does not use."""
    if isinstance(node, dict):
        for key, child in node.items():
            refuse_removed_key(key, f"{path}{key}")
            _refuse_removed_keys(child, f"{path}{key}.")


def _parse_conditions(text: str, path: Path) -> dict[str, str]:
    conditions: dict[str, str] = {}
    for part in text.split(","):
        key, _, value = (word.strip() for word in part.partition("="))
        if key not in _CONDITIONS or not value:
            raise ConfigError(
                f"In '{path}', the overlay '{text}' must be named like 'backend=genesis' or"
                f" 'algo=ppo,device=cuda'. {suggest(key, _CONDITIONS)}"
            )
        if conditions.setdefault(key, value) != value:
            raise ConfigError(
                f"In '{path}', the overlay '{text}' never applies, since a run has one {key}. Write"
                " an overlay for each."
            )
        _check_condition(key, value, f"In '{path}', the overlay '{text}' never applies")
    return conditions


def _check_condition(key: str, value: str, problem: str) -> None:
    if key == "terrain":  # Overlays are what define terrains.
        return
    choices = list_backends() if key == "backend" else _VALUES[key]
    if value in choices:
        return
    message = f"{problem}, since there is no {key} '{value}'. {suggest(value.lower(), choices)}"
    if key != "backend" or difflib.get_close_matches(value.lower(), choices, cutoff=0.8):
        raise ConfigError(message)
    # It may be for an engine whose package is installed elsewhere.
    warnings.warn(message, UnilabWarning, stacklevel=2)
