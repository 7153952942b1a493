"""Composes a run's config with Hydra, from a task's layers and the user's overrides."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from unilab.config import refuse_removed_key, structure
from unilab.config.base import unknown_key
from unilab.config.expansion import check_references
from unilab.distributed.placement import resolve_learner_device, resolve_placement
from unilab.envs import ManagerBasedRlEnvCfg, list_tasks
from unilab.errors import ConfigError
from unilab.runs.cfg import ALGORITHMS, RunCfg
from unilab.runs.task_files import Layer, read_layers
from unisim import suggest

_SHORTHANDS = {"backend": "env.sim.backend", "seed": "env.seed", "sim": "env.sim"}
_CHOICES = ("task", "algo", "terrain")
_ROOTS = (*_CHOICES, "env", "training", *_SHORTHANDS)
_BASE = {"env": {"seed": 1, "sim": {"backend": "mujoco"}}, "training": {"device": "auto"}}


def load_task(name: str, overrides: Sequence[str] = ()) -> ManagerBasedRlEnvCfg:
    """The config of a task, for `make_manager_based_rl_env`, placed as training would place it.

    Args:
        name: A name from `list_tasks()`, or the path of a YAML file.
        overrides: As on the command line, such as `["env.scene.num_envs=16", "seed=2"]`.
    """
    run = load_run(name, overrides)
    run.env.sim.device = str(resolve_placement(run.training, run.env.sim).collector)
    return run.env


def load_run(name: str | None, overrides: Sequence[str] = ()) -> RunCfg:
    """The config of a whole run, for `train`. The override `task=` may stand in for `name`."""
    chosen, edits = _split(overrides)
    task, algo = chosen.get("task", name), chosen.get("algo", "ppo")
    if not task:
        raise ConfigError(f"Say which task, with task=NAME. {suggest('', list_tasks())}")
    if algo not in ALGORITHMS:
        raise ConfigError(f"There is no algorithm '{algo}'. {suggest(algo, ALGORITHMS)}")
    layers = read_layers(task)
    # Which overlays apply depends on keys that the task and the user may both set.
    deciding = [
        e for e in edits if e.lstrip("+").startswith(("env.sim.backend=", "training.device="))
    ]
    plain = _compose([_BASE, *(layer for when, layer in layers if not when)], deciding)
    facts = {
        "algo": algo,
        "backend": _lookup(plain, "env", "sim", "backend"),
        "device": resolve_learner_device(str(_lookup(plain, "training", "device"))).type,
        "terrain": _terrain(task, layers, chosen.get("terrain")),
    }
    presets = read_layers(str(Path(__file__).with_name("presets.yaml")))
    active = [layer for when, layer in (*presets, *layers) if when.items() <= facts.items()]
    label = re.sub(r"^.*[/\\]|\.ya?ml$", "", task, flags=re.I)
    return structure(RunCfg, {**_compose([_BASE, *active], edits), "task": label})


def override_run(stored: dict[str, Any], overrides: Sequence[str]) -> RunCfg:
    """A stored run's config, with overrides."""
    chosen, edits = _split(overrides)
    for key in chosen:
        raise ConfigError(f"A stored run's {key} cannot be changed. Leave out '{key}='.")
    return structure(RunCfg, _compose([stored], edits) if edits else stored)


def _terrain(task: str, layers: list[Layer], asked: str | None) -> str:
    """A task with an overlay for some terrain is on flat ground without one."""
    offered = dict.fromkeys(when["terrain"] for when, _ in layers if "terrain" in when)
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


def _lookup(tree: Any, *keys: str) -> Any:
    for key in keys:
        if not isinstance(tree, dict):
            raise ConfigError(f"'{'.'.join(keys[: keys.index(key)])}' must be a mapping.")
        tree = tree.get(key)
    return tree


def _split(overrides: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """The choices of task, algorithm and terrain, and the other overrides in Hydra's form."""
    if isinstance(overrides, str):
        raise ConfigError(f"Overrides are a list of strings: write [{overrides!r}].")
    chosen, edits = {}, []
    for text in overrides:
        head, equals, value = text.partition("=")
        key = head.lstrip("+~")
        deletes = head.startswith("~")
        root, dot, rest = key.partition(".")
        refuse_removed_key(key.rpartition(".")[2], key)
        if not equals and not deletes:
            raise ConfigError(f"The override '{text}' must have the form key=value.")
        if root not in _ROOTS:
            raise unknown_key(root, key, _ROOTS)
        if root == "terrain" and dot:
            raise ConfigError(f"Unknown key '{key}'. Did you mean 'env.scene.{key}'?")
        if key in _CHOICES:
            chosen[key] = value
            continue
        if key == "training.run_dir" and value != "null" and value[:1] not in "'\"":
            # A path is taken as typed, though Hydra's grammar has no place for some characters.
            value = "'" + re.sub(r"(\\*)('|$)", lambda m: m[1] * 2 + (m[2] and "\\'"), value) + "'"
        # Every key is forced in, since defaults are in the classes. Unknown ones fail there.
        edits.append(
            f"{'~' if deletes else '++'}{_SHORTHANDS.get(root, root)}{dot}{rest}{equals}{value}"
        )
    return chosen, edits


def _compose(layers: list[dict[str, Any]], edits: list[str]) -> dict[str, Any]:
    store, names = ConfigStore.instance(), [f"_unilab_layer_{i}" for i in range(len(layers))]
    inside_hydra = GlobalHydra.instance().is_initialized()
    try:
        for name, layer in zip(names, layers, strict=True):
            store.store(name, layer)
        store.store("_unilab_run", {"defaults": names})
        with (
            contextlib.nullcontext() if inside_hydra else hydra.initialize(None, version_base="1.3")
        ):
            composed = hydra.compose("_unilab_run", edits)
        check_references(OmegaConf.to_container(composed))  # type: ignore[arg-type]
        return dict(OmegaConf.to_container(composed, resolve=True, throw_on_missing=True))  # type: ignore[arg-type]
    except ConfigError:
        raise
    except (HydraException, OmegaConfBaseException, ValueError, TypeError) as error:
        culprit = getattr(error, "override", None)
        reason = " ".join(str(error).split("See https")[0].strip().splitlines()[:2])
        subject = f"The override '{culprit.lstrip('+')}'" if culprit else "The config"
        raise ConfigError(f"{subject} cannot be used: {' '.join(reason.split())}") from None
