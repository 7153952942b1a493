"""Opens a stored run. Every command and `TrainedRun` come through here."""

from __future__ import annotations

import contextlib
import shlex
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

import unisim
from unilab.envs.rng import derive_seed
from unilab.errors import RunError, UnilabWarning
from unilab.mdp import MotionCommandCfg
from unilab.runs.cfg import RunCfg
from unilab.runs.code import changed_code, importing
from unilab.runs.compose import override_run
from unilab.runs.copies import files_named, find_changes, replace_files, use_copies
from unilab.runs.fingerprints import scene_fingerprint
from unilab.runs.run_folder import RunFolder
from unilab.scene.authoring import declare_scene

_NOT_OVERRIDDEN = "<stored>"


@dataclass(frozen=True)
class StoredRun:
    folder: RunFolder
    record: dict[str, Any]
    """`run_config.json`, as it is stored."""
    cfg: RunCfg
    """With the overrides, and with the paths of the run's own copies of its models and clips."""


def open_stored(
    folder: RunFolder,
    overrides: Sequence[str] = (),
    *,
    resuming: bool = False,
    approved_python: str | None = None,
) -> StoredRun:
    """Reads a run's config, and holds the run to what it was trained with.

    It imports the modules that the config names, and says so. It starts no program.

    Args:
        folder: Wherever the run is now.
        overrides: As on the command line.
        resuming: Refuse a changed model or clip, where other uses only warn of it.
        approved_python: An interpreter that the user has named in some other way than an override.
    """
    record = folder.read_record()
    keeps_copies = record["format_version"] >= 2
    with _reading(folder):
        if keeps_copies:
            config = use_copies(record["config"], folder, record["files"])
        else:
            config = replace_files(record["config"], _find_moved(record["config"], folder))
        stored_sim = config["env"]["sim"]
        config["env"]["sim"] = {**stored_sim, "python": _NOT_OVERRIDDEN}
    with importing() as names:
        cfg = override_run(config, overrides)
    if not keeps_copies:
        _waive_later_refusals(cfg)
    sim = cfg.env.sim
    if sim.python == _NOT_OVERRIDDEN:
        # That interpreter was for the engine that trained.
        sim.python = stored_sim.get("python") if sim.backend == stored_sim.get("backend") else None
        if sim.python not in (None, approved_python):
            _require_own_interpreter(sim.backend, str(sim.python))

    if keeps_copies:
        changes = list(find_changes(cfg.env, folder, record["files"]))
    else:  # A resume checks the scene that it builds.
        changes = [] if resuming else list(_find_scene_change(cfg, record, overrides))
    if changes and resuming:
        raise RunError(f"{' '.join(changes)} Undo that to resume the run, or start a new one.")
    for name in changed_code(record.get("code", {}), names):
        changes.append(f"The code of '{name}' has changed.")
    for change in changes:
        warnings.warn(
            f"{change} The task is not the one that the run began with.",
            UnilabWarning,
            stacklevel=2,
        )
    return StoredRun(folder, record, cfg)


def _waive_later_refusals(cfg: RunCfg) -> None:
    """A run of the first release keeps the default pose and the clip that it was trained with."""
    for entity in cfg.env.scene.physical_entities.values():
        for state in filter(None, [entity.init_state, *(v.init_state for v in entity.variants)]):
            state.enforce_limits = False
    for command in cfg.env.commands.values():
        if isinstance(command, MotionCommandCfg):
            command.require_physical = False


@contextlib.contextmanager
def _reading(folder: RunFolder) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, AttributeError) as error:
        raise RunError(
            f"The run_config.json of '{folder.path}' is damaged ({error!r}). Undo any edit to it."
        ) from None


def _require_own_interpreter(backend: str, python: str) -> None:
    """A run may come from anyone, so only this installation's interpreters start unasked."""
    own = (Path(sys.prefix, "workers", backend, "bin", "python"), Path(sys.executable))
    if unisim.get_profile(backend, python).find_python() not in own:
        raise RunError(
            f"The run would start the program {python!r}, which 'make setup' did not install. Add"
            " the override env.sim.python=null to use the engine that is installed here. If you"
            f" trust that program, add this one: {shlex.quote(f'env.sim.python={python}')}"
        )


def _find_moved(config: Any, folder: RunFolder) -> dict[str, Path]:
    """For a run without copies: where its missing files are, if they moved along with the run."""
    moved = {}
    for name in dict.fromkeys(files_named(config)):
        old = Path(name)
        if not old.is_absolute() or old.exists():
            continue
        tails = (Path(*old.parts[i:]) for i in range(1, len(old.parts)))
        places = (home / tail for tail in tails for home in (folder.path / "_").resolve().parents)
        if new := next((path for path in places if path.is_file()), None):
            warnings.warn(f"'{old}' is gone, so the run uses '{new}'.", UnilabWarning, stacklevel=3)
            moved[name] = new
    return moved


def _find_scene_change(
    cfg: RunCfg, record: dict[str, Any], overrides: Sequence[str]
) -> Iterator[str]:
    """For a run without copies, which stored one fingerprint of its whole scene."""
    keys = (text.partition("=")[0].lstrip("+~") for text in overrides)
    if any(key.startswith("env.scene") and key != "env.scene.num_envs" for key in keys):
        return
    scene = cfg.env.scene
    generator = torch.Generator().manual_seed(derive_seed(record["seed"], "terrain"))
    ground = scene.terrain.declare(generator)[0] if scene.terrain else None
    declared = declare_scene(scene, cfg.env.sim.options(), ground)
    found = scene_fingerprint(unisim.ComposedScene(declared, scene.num_envs).info)
    if found != record["fingerprints"].get("model"):
        models = ", ".join(f"'{path}'" for path in scene.source_paths) or "the scene"
        yield f"The names, masses, limits, gains or default pose have changed in {models}."
