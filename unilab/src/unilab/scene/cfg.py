"""What a scene holds."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from unilab.config import Cfg, Finite, NonNegative, Probability, RowCount
from unilab.errors import ConfigError
from unilab.files import anchor, locate
from unilab.scene.actuators import ActuatorCfg
from unilab.scene.sensors import SensorCfg
from unilab.scene.terrain import TerrainCfg
from unisim import suggest


@dataclass(kw_only=True)
class ModelCfg(Cfg):
    """Where a model comes from: one of two ways."""

    model_file: str | Path | None = None
    """An MJCF or URDF file: a path, or `package://my_package/robot.xml` if it is installed."""
    spec_fn: Callable[[], Any] | None = None
    """Returns a `mujoco.MjSpec`."""

    def validate(self) -> None:
        if (self.model_file is None) == (self.spec_fn is None):
            raise ConfigError("Give exactly one of model_file and spec_fn.")
        if self.model_file is not None:
            self.model_file = anchor(self.model_file)

    @property
    def source_path(self) -> Path | None:
        """The file behind `model_file`."""
        return None if self.model_file is None else locate(self.model_file)


@dataclass(kw_only=True)
class CollisionCfg(Cfg):
    """Which geoms collide, and how."""

    geom_names_expr: tuple[str, ...]
    contype: int = 1
    """Two geoms collide if one's `contype` shares a bit with the other's `conaffinity`."""
    conaffinity: int = 1
    condim: Literal[1, 3, 4, 6] = 3
    """1 has no friction, 3 has sliding, 4 adds torsional and 6 rolling."""
    priority: int = 0
    """Where two geoms differ, the higher one's friction holds alone."""
    friction: tuple[NonNegative, ...] | None = None
    """Sliding, then optionally torsional and rolling."""
    disable_other_geoms: bool = True
    """Geoms that match no pattern collide with nothing."""


@dataclass(kw_only=True)
class EntityArticulationInfoCfg(Cfg):
    actuators: tuple[ActuatorCfg, ...] = ()
    soft_joint_pos_limit_factor: Probability = 1.0
    """The share of each joint's range, about its middle, that counts as within soft limits."""


@dataclass(kw_only=True)
class InitialStateCfg(Cfg):
    """The default state. What is `None` comes from the model's first keyframe, or the model."""

    pos: tuple[Finite, Finite, Finite] | None = None
    rot: tuple[Finite, Finite, Finite, Finite] | None = None
    lin_vel: tuple[Finite, Finite, Finite] = (0.0, 0.0, 0.0)
    ang_vel: tuple[Finite, Finite, Finite] = (0.0, 0.0, 0.0)
    joint_pos: dict[str, Finite] | None = None
    """By name pattern, as is `joint_vel`."""
    joint_vel: dict[str, Finite] | None = None


@dataclass(kw_only=True)
class EntityVariantCfg(ModelCfg):
    """Another model of an entity, with the same names and structure but other numbers."""

    init_state: InitialStateCfg | None = None
    """`None` takes the entity's."""


@dataclass(kw_only=True)
class EntityCfg(ModelCfg):
    """A physical entity, which has a model, or a second name for one."""

    InitialStateCfg = InitialStateCfg

    init_state: InitialStateCfg = field(default_factory=InitialStateCfg)  # type: ignore[valid-type]
    articulation: EntityArticulationInfoCfg | None = None
    collisions: tuple[CollisionCfg, ...] = ()
    """Empty keeps the model's own."""
    collides: bool = True
    kinematic: bool = False
    """Ignore forces, and go wherever `write_mocap_pose_to_sim` says."""
    variants: tuple[EntityVariantCfg, ...] = ()
    """Variants 1 and up. Variant 0 is the entity's own model."""
    variant_assignment: tuple[int, ...] | None = None
    """The variant of each row. `None` deals them out in turn."""
    physical_entity: str | None = None
    """Makes this a logical entity: another name for that physical one."""
    root_body: str | None = None
    """The root body's name, which a logical entity must give. It is checked at the start."""

    def validate(self) -> None:
        if self.physical_entity is None:
            super().validate()
        elif self.root_body is None or self != EntityCfg(
            physical_entity=self.physical_entity, root_body=self.root_body
        ):
            raise ConfigError(
                "A logical entity gives physical_entity and root_body, and nothing else."
            )


@dataclass(kw_only=True)
class SceneCfg(Cfg):
    num_envs: RowCount = 1
    """Rows: copies of the scene that step together."""
    env_spacing: NonNegative = 0.0
    """The distance between `env_origins`. Rows never touch, so they may share one."""
    terrain: TerrainCfg | None = None
    """`None` leaves the scene with no ground."""
    entities: dict[str, EntityCfg] = field(default_factory=dict)
    sensors: tuple[SensorCfg, ...] = ()
    primary_entity: str | None = None
    """The entity that cameras follow and exports describe. `None` takes the first."""

    @property
    def physical_entities(self) -> dict[str, EntityCfg]:
        return {name: e for name, e in self.entities.items() if e.physical_entity is None}

    @property
    def source_paths(self) -> tuple[Path, ...]:
        """The model files of every entity and variant."""
        models = (m for e in self.physical_entities.values() for m in (e, *e.variants))
        return tuple(dict.fromkeys(path for m in models if (path := m.source_path) is not None))

    def validate(self) -> None:
        physical = self.physical_entities
        if not physical:
            raise ConfigError("A scene needs at least one entity with a model.")
        if self.env_spacing and self.terrain is not None and self.terrain.terrain_generator:
            raise ConfigError("A generated terrain sets the rows' origins. Set env_spacing to 0.")
        if self.primary_entity is not None and self.primary_entity not in self.entities:
            hint = suggest(self.primary_entity, self.entities)
            raise ConfigError(f"The primary_entity '{self.primary_entity}' does not exist. {hint}")
        for name, entity in self.entities.items():
            if name not in physical and entity.physical_entity not in physical:
                raise ConfigError(
                    f"Entity '{name}' is bound to '{entity.physical_entity}', which is not a"
                    f" physical entity. {suggest(entity.physical_entity, physical)}"
                )
        names = [*self.entities, *(sensor.name for sensor in self.sensors)]
        for name in names:
            if names.count(name) > 1:
                raise ConfigError(f"Two entities or sensors are named '{name}'. Rename one.")
        for path in self.source_paths:
            if not path.is_file():
                raise ConfigError(f"The model file '{path}' does not exist.")


def resize(scene: SceneCfg, num_envs: int) -> None:
    """Sets the number of rows, and repeats or cuts each `variant_assignment` to fit."""
    scene.num_envs = num_envs
    for entity in scene.entities.values():
        if given := entity.variant_assignment:
            entity.variant_assignment = tuple(given[i % len(given)] for i in range(num_envs))
