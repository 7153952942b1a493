"""Puts a new environment where a run's curricula were at a checkpoint."""

from __future__ import annotations

import warnings
from collections.abc import Collection
from typing import Any

import torch

from unilab.envs import ManagerBasedRlEnv
from unilab.envs.migration import stored_terrain
from unilab.errors import UnilabWarning
from unilab.runs.overrides import Key, overlap

_FIRST_LEVELS = ("env", "scene", "terrain", "max_init_terrain_level")
_KINDS = ("env", "scene", "terrain", "terrain_generator", "sub_terrains")


class StoredCurricula:
    """The values that curricula had changed, and the terrain levels that they had reached.

    A key that the user has chosen since then wins over both.
    """

    def __init__(self, record: dict[str, Any], checkpoint: dict[str, Any]) -> None:
        self._changes = checkpoint["policy"]["config_changes"]
        self._task, self._is_old = record["config"]["env"], record["format_version"] < 2
        has_curriculum = any(self._task["curriculum"].values())
        self._terrain = stored_terrain(checkpoint["env"]) if has_curriculum else None

    def restore(self, env: ManagerBasedRlEnv, chosen: Collection[Key]) -> None:
        env.load_config_state(_without(self._changes, chosen, ("env",)))
        terrain = env.scene.terrain
        if not self._sets_levels(chosen) or terrain is None or terrain.terrain_origins is None:
            return
        assert self._terrain is not None
        origins, levels, kinds = (self._terrain[key] for key in ("origins", "levels", "types"))
        # The same difficulty, if the user has changed the number of levels.
        stretch = (len(terrain.terrain_origins) - 1) / max(1, len(origins) - 1)
        levels, kinds = (levels * stretch).round().long().to(env.device), kinds.to(env.device)
        same_kinds = not any(overlap(key, _KINDS) for key in chosen)
        env.rng.scope = "Terrain levels of the checkpoint"
        share = env.rng.uniform(0, 1)
        for kind in range(terrain.terrain_origins.shape[1]):
            pool = levels[kinds == kind] if same_kinds and kind in kinds else levels
            sampled = pool[(share * len(pool)).long().clamp(max=len(pool) - 1)]
            here = terrain.terrain_types == kind
            terrain.terrain_levels[here] = sampled[here]
        stay = torch.zeros_like(share, dtype=torch.bool)
        terrain.update_env_origins(None, stay, stay)

    def warn_if_corrected(self, chosen: Collection[Key]) -> None:
        """The release that stored a run of format 1 started its episodes as training began."""
        if self._is_old and self._terrain is not None and self._sets_levels(chosen):
            first = self._task["scene"]["terrain"]["max_init_terrain_level"]
            if first != 0 or self._terrain["levels"].any():
                warnings.warn(
                    "Episodes now start on the terrain levels that this run had reached, so its"
                    " scores differ from those of the release that stored it. For those, add"
                    f" {'.'.join(_FIRST_LEVELS)}={'null' if first is None else first}.",
                    UnilabWarning,
                    stacklevel=3,
                )

    def _sets_levels(self, chosen: Collection[Key]) -> bool:
        return self._terrain is not None and not any(overlap(k, _FIRST_LEVELS) for k in chosen)


def _without(changes: dict[str, Any], chosen: Collection[Key], key: Key) -> dict[str, Any]:
    kept = {}
    for name, value in changes.items():
        here = (*key, str(name))
        if not any(overlap(here, other) for other in chosen):
            kept[name] = value
        elif isinstance(value, dict) and (inner := _without(value, chosen, here)):
            kept[name] = inner
    return kept
