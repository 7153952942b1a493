"""`scene.terrain`: the ground, and the tile on which each environment starts."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

import torch
from torch import Tensor

import unisim
from unilab.config import Cfg, NonNegative, Steps
from unilab.errors import ConfigError
from unilab.scene.tiles.generator import TerrainGeneratorCfg

if TYPE_CHECKING:
    from unilab.envs import ManagerRng


@dataclass(kw_only=True)
class TerrainCfg(Cfg):
    """The ground: an endless plane, or generated tiles."""

    friction: NonNegative = 1.0
    """The ground's coefficient of sliding friction.

    A contact uses the larger coefficient of its two geoms, unless one of them has a higher
    `priority`.
    """
    terrain_generator: TerrainGeneratorCfg | None = None
    """The tiles to generate, from the task's seed. `None` gives an endless plane."""
    max_init_terrain_level: Steps | None = None
    """Environments start at random levels from 0 to this one. `None` allows every level."""

    @property
    def terrain_type(self) -> str:
        return "plane" if self.terrain_generator is None else "generator"

    def validate(self) -> None:
        levels = 1 if self.terrain_generator is None else self.terrain_generator.num_rows
        if (self.max_init_terrain_level or 0) >= levels:
            raise ConfigError(f"max_init_terrain_level must be {levels - 1} at most.")

    def declare(self, generator: torch.Generator) -> tuple[unisim.TerrainSpec, Tensor | None]:
        """The ground, and the centres of its tiles if it has any."""
        if self.terrain_generator is None:
            return unisim.TerrainSpec(friction=self.friction), None
        ground, centres = self.terrain_generator._lay_out(generator)
        return dataclasses.replace(ground, friction=self.friction), centres


@dataclass(kw_only=True)
class TerrainEntityCfg(TerrainCfg):
    """The same under mjlab's name. Its `max_init_terrain_level` may be beyond the last level."""

    terrain_type: Literal["plane", "generator"] = "plane"
    """`generator` if there is a `terrain_generator`, and otherwise `plane`."""

    def validate(self) -> None:
        if (self.terrain_type == "generator") != (self.terrain_generator is not None):
            raise ConfigError("Give terrain_type='generator' and a terrain_generator, or neither.")


class Terrain:
    """`env.scene.terrain`. On a plane, every environment keeps level 0 and type 0.

    Attributes:
        terrain_origins: `(levels, types, 3)`, the centres of the tiles, or `None` on a plane.
        terrain_levels: Each environment's level.
        terrain_types: Each environment's column, which is its kind of tile in a curriculum.
        flat_patches: By name, `(levels, types, patches, 3)`, the level spots of each tile.
    """

    _stored_state: ClassVar = {
        "origins": "terrain_origins",
        "levels": "terrain_levels",
        "types": "terrain_types",
    }

    def __init__(
        self,
        cfg: TerrainCfg,
        centres: Tensor | None,
        env_origins: Tensor,
        rng: ManagerRng,
        ground: unisim.TerrainSpec | None = None,
    ) -> None:
        self.cfg, self.env_origins, self._rng = cfg, env_origins, rng
        rows, device = len(env_origins), env_origins.device
        self.terrain_origins = None if centres is None else centres.to(device)
        self.terrain_levels, self.terrain_types = torch.zeros(2, rows, device=device).long()
        self.flat_patches: dict[str, Tensor] = {}
        if (tiles := cfg.terrain_generator) is None or centres is None:
            return
        shares = [shape.proportion for shape in tiles.sub_terrains.values()]
        edges = torch.tensor(shares if tiles.curriculum else [1.0] * tiles.num_cols).cumsum(0)
        places = (torch.arange(rows) + 0.5) / rows * edges[-1]
        self.terrain_types.copy_(torch.searchsorted(edges, places))
        last, top, rng.scope = tiles.num_rows - 1, cfg.max_init_terrain_level, "Terrain"
        levels = rng.integers(0, last if top is None else min(top, last))
        self._move(None, levels, self.terrain_types)
        if ground is not None:
            found = tiles._find_patches(ground, centres)
            self.flat_patches = {name: patches.to(device) for name, patches in found.items()}

    def update_env_origins(self, env_ids: unisim.Rows, move_up: Tensor, move_down: Tensor) -> None:
        """Moves environments by one level. One that passes the last goes to a random level."""
        if self.terrain_origins is None:
            return
        count, levels = len(self.terrain_origins), self.terrain_levels
        _, ids = unisim.resolve_rows(env_ids, len(levels), levels.device)
        change = move_up.long() - move_down.long()
        levels = levels + change if ids is None else levels.index_add(0, ids, change)
        levels = torch.where(levels < count, levels.clamp(min=0), self._rng.integers(0, count - 1))
        self._move(env_ids, levels, self.terrain_types)

    def randomize_env_origins(self, env_ids: unisim.Rows) -> None:
        """Moves environments to random tiles."""
        if self.terrain_origins is not None:
            levels, types = (self._rng.integers(0, n - 1) for n in self.terrain_origins.shape[:2])
            self._move(env_ids, levels, types)

    def _move(self, env_ids: unisim.Rows, levels: Tensor, types: Tensor) -> None:
        assert self.terrain_origins is not None
        mask, _ = unisim.resolve_rows(env_ids, len(levels), levels.device)
        torch.where(mask, levels, self.terrain_levels, out=self.terrain_levels)
        torch.where(mask, types, self.terrain_types, out=self.terrain_types)
        self.env_origins.copy_(self.terrain_origins[self.terrain_levels, self.terrain_types])
