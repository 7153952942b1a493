"""The copies that a run keeps of its models and clips, and what it notes of those that it cannot.

`files` in `run_config.json` has an entry for each, under the name that the config gives it. `copy`
is the file to load instead, or `description` the file to compare with. `digests` covers all of the
entry's files. Their paths start at the run's folder `files`.
"""

from __future__ import annotations

import contextlib
import json
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import unisim
from unilab.config.names import name_of
from unilab.envs import ManagerBasedRlEnvCfg
from unilab.errors import ConfigError, RunError, UnilabWarning, blaming
from unilab.files import locate
from unilab.mdp.tracking.command import MotionCommandCfg
from unilab.runs.fingerprints import describe_model, digest, model_changes
from unilab.runs.run_folder import COPIES, RunFolder
from unilab.scene import LearnedMlpActuatorCfg, MeshTerrainCfg
from unilab.scene.cfg import ModelCfg

_FILE_KEYS = ("model_file", "motion_file", "mesh_file", "network_file")
_MOST_CHANGES = 3


@dataclass
class Copies:
    entries: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For `files` in `run_config.json`."""
    contents: dict[str, bytes] = field(default_factory=dict)
    """For `RunFolder.write_copies`."""

    def add(self, source: str, role: str, files: Mapping[str, bytes]) -> None:
        """The first of `files` is the `copy` or the `description`, as `role` says."""
        placed = {f"{len(self.entries)}/{name}": content for name, content in files.items()}
        digests = {name: digest(content) for name, content in placed.items()}
        self.entries[source] = {role: next(iter(placed)), "digests": digests}
        self.contents.update(placed)


def make_copies(env: ManagerBasedRlEnvCfg) -> Copies:
    """Reads every model, clip, terrain mesh and actuator network of a task."""
    copies = Copies()
    for source, (entity, model) in _models(env).items():
        with blaming(f"Entity '{entity}'"):
            copies.add(source, *_copy_model(model))
    for owner, what, source in _plain_files(env):
        if source not in copies.entries:
            path = locate(source)
            try:
                copies.add(source, "copy", {path.name: path.read_bytes()})
            except OSError as error:
                raise ConfigError(
                    f"{owner}: Cannot read the {what} '{path}': {error.strerror}."
                ) from None
    return copies


def warn_of_uncopied_files(env: ManagerBasedRlEnvCfg, copies: Copies) -> None:
    """A run follows a function wherever it is installed, but it finds a file by its path alone."""
    for source, (_, model) in _models(env).items():
        if model.model_file and "copy" not in copies.entries[source]:
            warnings.warn(
                f"The run cannot keep a copy of '{source}', so it will open only while that file"
                " stays where it is. A model can be copied if it is well-formed XML, and names no"
                " files but includes, meshes, height fields, 2D textures and other MJCF models.",
                UnilabWarning,
                stacklevel=2,
            )


def require_unchanged(env: ManagerBasedRlEnvCfg, copies: Copies) -> None:
    """Raises unless the environment that was built since `make_copies` read the same files."""
    for source, entry in make_copies(env).entries.items():
        if "copy" in entry and entry != copies.entries[source]:
            raise RunError(f"'{source}' changed while the run was starting. Start it again.")


def use_copies(config: Any, folder: RunFolder, entries: Mapping[str, Any]) -> Any:
    """A stored `config` with the paths of the run's copies in place of the originals'."""
    root = (folder.path / COPIES).absolute()
    for source, entry in entries.items():
        for name in entry["digests"]:
            if not (root / name).is_file():
                raise RunError(
                    f"The run lacks '{root / name}', which it keeps for '{source}'. Copy or move"
                    f" the whole run folder, with its folder '{COPIES}'."
                )
    paths = {name: root / entry["copy"] for name, entry in entries.items() if "copy" in entry}
    return replace_files(config, paths)


def find_changes(
    env: ManagerBasedRlEnvCfg, folder: RunFolder, entries: Mapping[str, Any]
) -> Iterator[str]:
    """A sentence for each copy that was edited, and each model without a copy that has changed."""
    root, models = folder.path / COPIES, _models(env)
    for source, entry in entries.items():
        edited = [
            n for n, was in entry["digests"].items() if digest((root / n).read_bytes()) != was
        ]
        if edited:
            yield f"'{root / edited[0]}', which the run keeps for '{source}', has been edited."
        elif "description" in entry and source in models:
            before = json.loads((root / entry["description"]).read_bytes())
            if changes := model_changes(before, describe_model(_load(models[source][1]))):
                if rest := changes[_MOST_CHANGES:]:
                    changes[_MOST_CHANGES:] = [f"and {len(rest)} more"]
                yield f"The model '{source}' has changed: {'; '.join(changes)}."


def files_named(config: Any) -> Iterator[str]:
    """The models and clips of a stored config."""
    if isinstance(config, dict | list):
        for key, value in config.items() if isinstance(config, dict) else enumerate(config):
            if key in _FILE_KEYS and isinstance(value, str):
                yield value
            yield from files_named(value)


def replace_files(config: Any, paths: Mapping[str, Path]) -> Any:
    """A stored config in which the models and clips that `paths` names are at those paths."""
    if isinstance(config, list):
        return [replace_files(item, paths) for item in config]
    if not isinstance(config, dict):
        return config
    return {
        key: str(paths.get(value, value))
        if key in _FILE_KEYS and isinstance(value, str)
        else replace_files(value, paths)
        for key, value in config.items()
    }


def _models(env: ManagerBasedRlEnvCfg) -> dict[str, tuple[str, ModelCfg]]:
    """Each model with its entity's name, by its file or by the function that makes it."""
    return {
        str(model.model_file or name_of(model.spec_fn, f"{name}.spec_fn")): (name, model)
        for name, entity in env.scene.physical_entities.items()
        for model in (entity, *entity.variants)
    }


def _plain_files(env: ManagerBasedRlEnvCfg) -> Iterator[tuple[str, str, str]]:
    """The owner, the kind and the name of each file that refers to no other."""
    for name, command in env.commands.items():
        if isinstance(command, MotionCommandCfg):
            yield f"Command '{name}'", "motion", str(command.motion_file)
    tiles = env.scene.terrain and env.scene.terrain.terrain_generator
    for name, tile in tiles.sub_terrains.items() if tiles else ():
        if isinstance(tile, MeshTerrainCfg):
            yield f"The tile '{name}'", "mesh", str(tile.mesh_file)
    for name, entity in env.scene.physical_entities.items():
        for actuator in entity.articulation.actuators if entity.articulation else ():
            if isinstance(actuator, LearnedMlpActuatorCfg):
                yield f"Entity '{name}'", "network", str(actuator.network_file)


def _copy_model(model: ModelCfg) -> tuple[str, dict[str, bytes]]:
    if model.source_path is not None:
        with contextlib.suppress(unisim.UnsupportedError):
            return "copy", unisim.pack_model(model.source_path)
    description = json.dumps(describe_model(_load(model)), indent=1)
    return "description", {"description.json": description.encode()}


def _load(model: ModelCfg) -> Any:
    return unisim.load_model(model.source_path if model.spec_fn is None else model.spec_fn())
