"""Composes a run's config with Hydra, from a task's layers and the user's overrides."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import InterpolationKeyError, OmegaConfBaseException

from unilab.config import structure
from unilab.config.expansion import check_references, literal
from unilab.envs import ManagerBasedRlEnvCfg, list_tasks
from unilab.errors import ConfigError
from unilab.runs.cfg import ALGORITHMS, DistillCfg, RunCfg
from unilab.runs.devices import overlay_device, resolve_placement
from unilab.runs.mistakes import refuse_empty_edits, refuse_unused, warn_of_curricula
from unilab.runs.overrides import Override, leaves, parse_overrides
from unilab.runs.task_files import Layer, read_layers
from unilab.runs.unused import Unused, drop_unused_symmetry, unused_in_training, unused_settings
from unisim import suggest

_DECIDING = (("env", "sim", "backend"), ("env", "sim", "device"), ("training", "device"))
_BASE = {"env": {"seed": 1, "sim": {"backend": "mujoco"}}, "training": {"device": "auto"}}


def load_task(name: str, overrides: Sequence[str] = ()) -> ManagerBasedRlEnvCfg:
    """The config of a task, for `make_manager_based_rl_env`, placed as training would place it.

    Args:
        name: A name from `list_tasks()`, or the path of a YAML file.
        overrides: As on the command line, such as `["env.scene.num_envs=16", "seed=2"]`.
    """
    run = _load(name, overrides, unused_settings)
    run.env.sim.device = str(resolve_placement(run.training, run.env.sim).collector)
    return run.env


def load_run(name: str | None, overrides: Sequence[str] = ()) -> RunCfg:
    """The config of a whole run, for `train`. The override `task=` may stand in for `name`."""
    run = _load(name, overrides, unused_in_training)
    warn_of_curricula(run, parse_overrides(overrides)[1])
    drop_unused_symmetry(run)
    return run


def load_run_for_cluster(overrides: Sequence[str]) -> RunCfg:
    """Like `load_run`, for a machine that has a GPU if the engine needs one."""
    run = _load(None, overrides, unused_in_training, has_gpu=True)
    warn_of_curricula(run, parse_overrides(overrides)[1])
    return run


def override_run(stored: dict[str, Any], overrides: Sequence[str]) -> RunCfg:
    """A stored run's config, with overrides."""
    chosen, edits = parse_overrides(overrides)
    for key in chosen:
        raise ConfigError(f"A stored run's {key} cannot be changed. Leave out '{key}='.")
    if not edits:
        return structure(RunCfg, stored)
    run = structure(RunCfg, _compose([literal(stored)], edits))
    refuse_empty_edits([stored], edits)
    refuse_unused(unused_settings(run), [], edits)
    return run


def _load(
    name: str | None,
    overrides: Sequence[str],
    find_unused: Callable[[RunCfg], Iterable[Unused]],
    has_gpu: bool = False,
) -> RunCfg:
    chosen, edits = parse_overrides(overrides)
    task, algo = chosen.get("task", name), chosen.get("algo", "ppo")
    if not task:
        raise ConfigError(f"Say which task, with task=NAME. {suggest('', list_tasks())}")
    if algo not in ALGORITHMS:
        raise ConfigError(f"There is no algorithm '{algo}'. {suggest(algo, ALGORITHMS)}")
    layers = read_layers(task)
    backend, sim_device, learner = _decide([layer for when, layer in layers if not when], edits)
    facts = {
        "algo": algo,
        "backend": backend,
        "device": overlay_device(str(backend), sim_device, str(learner), has_gpu),
        "terrain": _terrain(task, layers, chosen.get("terrain")),
    }
    presets = read_layers(str(Path(__file__).with_name("presets.yaml")))
    active = [layer for when, layer in (*presets, *layers) if when.items() <= facts.items()]
    if algo == DistillCfg.name:
        active = [*_symmetry_of_ppo(layers, facts), *active]
    label = re.sub(r"^.*[/\\]|\.ya?ml$", "", task, flags=re.I)
    run = structure(RunCfg, {**_compose([_BASE, *active], edits), "task": label})
    refuse_empty_edits(active, edits, dormant=[layer for when, layer in layers if when])
    refuse_unused(find_unused(run), active, edits)
    return run


def _symmetry_of_ppo(layers: list[Layer], facts: dict[str, Any]) -> list[dict[str, Any]]:
    """What the task asks of PPO, so that a student can be told that it goes without."""
    as_ppo = (facts | {"algo": "ppo"}).items()
    found = (dict(leaves(layer)) for when, layer in layers if when.items() <= as_ppo)
    key = ("algo", "symmetry")
    return [{"algo": {"symmetry": values[key]}} for values in found if key in values]


def _terrain(task: str, layers: list[Layer], asked: str | None) -> str:
    """A task with an overlay for some terrain is on flat ground without one."""
    offered = dict.fromkeys(when["terrain"] for when, _ in layers if "terrain" in when)
    for name in offered:
        if name != name.lower() and name.lower() in ("flat", *offered):
            raise ConfigError(
                f"Task '{task}' has an overlay 'terrain={name}'. Did you mean '{name.lower()}'?"
            )
    if asked is None:
        return "flat"
    if not offered:
        raise ConfigError(
            f"Task '{task}' has no overlay for a terrain, so 'terrain={asked}' would change"
            " nothing. Leave it out, or choose a task that has one, such as go2_joystick."
        )
    if asked not in ("flat", *offered):
        hint = suggest(asked, {"flat": None} | offered)
        raise ConfigError(f"Task '{task}' has no terrain '{asked}'. {hint}")
    return asked


def _decide(layers: list[dict[str, Any]], edits: list[Override]) -> list[Any]:
    """The values of the keys that overlays depend on, which the task and the user may both set."""
    layers = [_BASE, *layers]
    deciding = [edit for edit in edits if any(edit.values.get(key) for key in _DECIDING)]
    given = [pair for layer in layers for pair in leaves(layer)]
    values = dict(given + [pair for edit in deciding for pair in edit.values.items()])
    found = [values.get(key) for key in _DECIDING]
    # Composing takes a tenth of a second. Only a reference needs it, or a section that is a value.
    sections = {key[:length] for key in _DECIDING for length in range(1, len(key))}
    if "${" in repr(found) or any(values.get(section, {}) != {} for section in sections):
        composed = _compose(layers, deciding)
        return [_lookup(composed, *key) for key in _DECIDING]
    return found


def _lookup(tree: Any, *keys: str) -> Any:
    for key in keys:
        if not isinstance(tree, dict):
            raise ConfigError(f"'{'.'.join(keys[: keys.index(key)])}' must be a mapping.")
        tree = tree.get(key)
    return tree


def _compose(layers: list[dict[str, Any]], edits: list[Override]) -> dict[str, Any]:
    store, names = ConfigStore.instance(), [f"_unilab_layer_{i}" for i in range(len(layers))]
    inside_hydra = GlobalHydra.instance().is_initialized()
    try:
        for name, layer in zip(names, layers, strict=True):
            store.store(name, layer)
        store.store("_unilab_run", {"defaults": names})
        with (
            contextlib.nullcontext() if inside_hydra else hydra.initialize(None, version_base="1.3")
        ):
            composed = hydra.compose("_unilab_run", [edit.for_hydra for edit in edits])
        check_references(OmegaConf.to_container(composed))  # type: ignore[arg-type]
        return dict(OmegaConf.to_container(composed, resolve=True, throw_on_missing=True))  # type: ignore[arg-type]
    except ConfigError:
        raise
    except (HydraException, OmegaConfBaseException, ValueError, TypeError) as error:
        culprit = getattr(error, "override", None)
        reason = " ".join(str(error).split("See https")[0].strip().splitlines()[:2])
        if isinstance(error, InterpolationKeyError):
            reason = f"{reason}. If '${{' is part of a name, write it as '\\${{'."
        subject = f"The override '{culprit.lstrip('+')}'" if culprit else "The config"
        raise ConfigError(f"{subject} cannot be used: {' '.join(reason.split())}") from None
