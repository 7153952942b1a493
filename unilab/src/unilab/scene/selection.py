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

COMMON_KINDS = ("joint", "body", "geom", "site", "actuator")
RARE_KINDS = ("tendon", "pair", "camera", "light", "material", "texture")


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
    tendon_names: Names = None
    """Regular expressions for the tendons. `None` selects by `tendon_ids`."""
    tendon_ids: Ids = field(default_factory=_everything)
    """The ids of the tendons. The default is all of them."""
    pair_names: Names = None
    """Regular expressions for the explicit contact pairs. `None` selects by `pair_ids`."""
    pair_ids: Ids = field(default_factory=_everything)
    """The ids of the explicit contact pairs. The default is all of them."""
    camera_names: Names = None
    """Regular expressions for the cameras. `None` selects by `camera_ids`."""
    camera_ids: Ids = field(default_factory=_everything)
    """The ids of the cameras. The default is all of them."""
    light_names: Names = None
    """Regular expressions for the lights. `None` selects by `light_ids`."""
    light_ids: Ids = field(default_factory=_everything)
    """The ids of the lights. The default is all of them."""
    material_names: Names = None
    """Regular expressions for the materials. `None` selects by `material_ids`."""
    material_ids: Ids = field(default_factory=_everything)
    """The ids of the materials. The default is all of them."""
    texture_names: Names = None
    """Regular expressions for the textures. `None` selects by `texture_ids`."""
    texture_ids: Ids = field(default_factory=_everything)
    """The ids of the textures. The default is all of them."""

    def resolve(self, scene: EntityScene) -> None:
        """Fills in ids from names, or names from ids."""
        entity = scene.entity(self.name)
        for kind in (*COMMON_KINDS, *RARE_KINDS):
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
