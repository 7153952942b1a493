"""`SceneEntityCfg`: how a term's parameter names an entity and some of its parts."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from unilab.config import Cfg
from unilab.errors import ConfigError

if TYPE_CHECKING:
    from unilab.scene.scene import EntityScene

Names = str | tuple[str, ...] | None
Ids = list[int] | slice


def _everything() -> slice:
    return slice(None)


@dataclass
class SceneEntityCfg(Cfg):
    """An entity and a choice of its parts, by pattern or by entity-local id.

    Managers resolve those among a term's `params` once: the names become the matches, and the
    ids a list, or `slice(None)` for all in order.
    """

    name: str
    joint_names: Names = None
    joint_ids: Ids = field(default_factory=_everything)
    body_names: Names = None
    body_ids: Ids = field(default_factory=_everything)
    geom_names: Names = None
    geom_ids: Ids = field(default_factory=_everything)
    site_names: Names = None
    site_ids: Ids = field(default_factory=_everything)
    actuator_names: Names = None
    actuator_ids: Ids = field(default_factory=_everything)
    preserve_order: bool = False
    """Order the ids by pattern, not as the entity does."""

    def resolve(self, scene: EntityScene) -> None:
        """Fills in ids from names, or names from ids."""
        entity = scene.entity(self.name)
        for kind in ("joint", "body", "geom", "site", "actuator"):
            every: tuple[str, ...] = getattr(entity, f"{kind}_names")
            patterns, given = getattr(self, f"{kind}_names"), getattr(self, f"{kind}_ids")
            if patterns is None and given == slice(None):
                continue
            ids = list(range(len(every))[given]) if isinstance(given, slice) else given
            if patterns is not None:
                matched, _ = entity.find(kind, patterns, self.preserve_order)
                if given != slice(None) and matched != ids:
                    raise ConfigError(
                        f"The {kind} names {patterns} of entity '{self.name}' have the ids"
                        f" {matched}, not {ids}. Give the names or the ids, not both."
                    )
                ids = matched
            if not all(0 <= i < len(every) for i in ids):
                raise ConfigError(
                    f"The {kind} ids {ids} are out of range: entity '{self.name}' has {len(every)}."
                )
            setattr(self, f"{kind}_names", tuple(every[i] for i in ids))
            setattr(self, f"{kind}_ids", slice(None) if ids == list(range(len(every))) else ids)
