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
    """Selects an entity and some of its parts, by name pattern or by id within the entity.

    A manager resolves each one in a term's `params` once. The names become the matches, and the ids
    become a list, or `slice(None)` for all parts in order.
    """

    name: str
    """The name of the entity in the scene."""
    joint_names: Names = None
    """Regular expressions for the joints. `None` selects by `joint_ids`."""
    joint_ids: Ids = field(default_factory=_everything)
    """The ids of the joints. The default is all of them."""
    body_names: Names = None
    """Regular expressions for the bodies. `None` selects by `body_ids`."""
    body_ids: Ids = field(default_factory=_everything)
    """The ids of the bodies. The default is all of them."""
    geom_names: Names = None
    """Regular expressions for the geoms. `None` selects by `geom_ids`."""
    geom_ids: Ids = field(default_factory=_everything)
    """The ids of the geoms. The default is all of them."""
    site_names: Names = None
    """Regular expressions for the sites. `None` selects by `site_ids`."""
    site_ids: Ids = field(default_factory=_everything)
    """The ids of the sites. The default is all of them."""
    actuator_names: Names = None
    """Regular expressions for the actuators. `None` selects by `actuator_ids`."""
    actuator_ids: Ids = field(default_factory=_everything)
    """The ids of the actuators. The default is all of them."""
    preserve_order: bool = False
    """Put the ids in the order of the patterns, and not in the entity's order."""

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
