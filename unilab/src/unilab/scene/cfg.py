"""What a scene holds."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from unilab.config import Cfg, Finite, NonNegative, Positive, Probability, RowCount
from unilab.errors import ConfigError
from unilab.files import anchor, locate
from unilab.scene.actuator_cfg import ActuatorCfg
from unilab.scene.sensors import SensorCfg
from unilab.scene.terrain import TerrainCfg
from unisim import suggest

Condim = Literal[1, 3, 4, 6]
Friction = tuple[NonNegative, ...]
Solref = tuple[Positive, Positive]
Solimp = tuple[Probability, Probability, Positive]


@dataclass(kw_only=True)
class ModelCfg(Cfg):
    """The source of a model. Give either `model_file` or `spec_fn`."""

    model_file: str | Path | None = None
    """An MJCF or URDF file: a path, or `package://my_package/robot.xml` if it is installed."""
    spec_fn: Callable[[], Any] | None = None
    """A function that returns the model as a `mujoco.MjSpec`."""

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
    """Sets which geoms of an entity collide, and their contact parameters.

    Each parameter is one value, or values by pattern, of which a geom takes the first that matches.
    The patterns of `contype`, `conaffinity`, `condim` and `priority` must cover every geom.
    """

    geom_names_expr: tuple[str, ...]
    """Regular expressions for the names of the geoms that these settings apply to."""
    contype: int | dict[str, int] = 1
    """A bit mask.

    Two geoms collide if one's `contype` shares a bit with the other's `conaffinity`.
    """
    conaffinity: int | dict[str, int] = 1
    """The bit mask of the values of `contype` that these geoms collide with."""
    condim: Condim | dict[str, Condim] = 3
    """1 has no friction, 3 has sliding friction, 4 adds torsional friction, and 6 adds rolling."""
    priority: int | dict[str, int] = 0
    """When two geoms with different priorities touch, only the higher one's friction is used."""
    friction: Friction | dict[str, Friction] | None = None
    """The coefficients of sliding, and optionally of torsional and rolling friction.

    `None` keeps the model's.
    """
    disable_other_geoms: bool = True
    """If true, geoms that match no pattern collide with nothing."""
    solref: Solref | dict[str, Solref] | None = None
    """The contact's time constant in seconds, and its damping ratio. `None` keeps the model's.

    MuJoCo raises a time constant to at least two physics steps.
    """
    solimp: Solimp | dict[str, Solimp] | None = None
    """The contact's impedance at first touch and at depth, and that depth in metres.

    Nearer to 1 is harder. `None` keeps the model's.
    """
    margin: NonNegative | dict[str, NonNegative] | None = None
    """MuJoCo's `margin`, in metres, by which contacts begin early. `None` keeps the model's."""
    gap: NonNegative | dict[str, NonNegative] | None = None
    """MuJoCo's `gap`, in metres, within which contacts give no force. `None` keeps the model's."""


@dataclass(kw_only=True)
class EntityArticulationInfoCfg(Cfg):
    """The actuators and soft joint limits of an entity."""

    actuators: tuple[ActuatorCfg, ...] = ()
    """The actuator configs. A joint may match only one of them."""
    soft_joint_pos_limit_factor: Probability = 1.0
    """The fraction of each joint's range, about its middle, that is within the soft limits."""


@dataclass(kw_only=True)
class InitialStateCfg(Cfg):
    """An entity's default state.

    `None` takes the value of the model's first keyframe, if it has one.
    """

    pos: tuple[Finite, Finite, Finite] | None = None
    """The position of the root, in metres, relative to the environment's origin."""
    rot: tuple[Finite, Finite, Finite, Finite] | None = None
    """The orientation of the root, as a `wxyz` quaternion."""
    lin_vel: tuple[Finite, Finite, Finite] = (0.0, 0.0, 0.0)
    """The linear velocity of the root in the world frame, in m/s."""
    ang_vel: tuple[Finite, Finite, Finite] = (0.0, 0.0, 0.0)
    """The angular velocity of the root in the world frame, in rad/s."""
    joint_pos: dict[str, Finite] | None = None
    """The joint positions by name pattern, in radians or metres."""
    joint_vel: dict[str, Finite] | None = None
    """The joint velocities by name pattern, in rad/s or m/s."""
    enforce_limits: bool = True
    """Refuse a `joint_pos` outside its joint's range, and move a model's own default into it.

    If false, both are kept, with a warning. Runs of the first release open in that way.
    """


@dataclass(kw_only=True)
class EntityVariantCfg(ModelCfg):
    """Another model of an entity, with the same names and structure but other sizes or masses."""

    init_state: InitialStateCfg | None = None
    """The default state of this variant. `None` takes the entity's."""


@dataclass(kw_only=True)
class EntityCfg(ModelCfg):
    """A robot or an object. With `physical_entity`, it is a second name for another entity."""

    init_state: InitialStateCfg = field(default_factory=InitialStateCfg)
    """The default state, from which reset events start."""
    articulation: EntityArticulationInfoCfg | None = None
    """The actuators and soft joint limits. An entity that actions drive needs this."""
    collisions: tuple[CollisionCfg, ...] = ()
    """Collision settings for groups of geoms. If there are none, the model keeps its own."""
    collides: bool = True
    """If false, the entity collides with nothing."""
    kinematic: bool = False
    """If true, the entity ignores forces, and goes where `write_mocap_pose_to_sim` puts it."""
    variants: tuple[EntityVariantCfg, ...] = ()
    """Other models of the entity, numbered from 1. Variant 0 is the entity's own model."""
    variant_assignment: tuple[int, ...] | None = None
    """The variant of each environment. `None` assigns the variants in turn."""
    physical_entity: str | None = None
    """Makes this a logical entity, which is another name for the entity that is named here."""
    root_body: str | None = None
    """The name of the root body, which a logical entity must give. It is checked at the start."""
    fixed_base: bool = False
    """Bolt the root down at `init_state.pos`, as for an arm. If false, the model decides."""

    InitialStateCfg = InitialStateCfg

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
    """The contents of each environment, and the number of environments."""

    num_envs: RowCount = 1
    """The number of environments, which are copies of the scene that step together."""
    env_spacing: NonNegative = 0.0
    """The distance between the origins of environments, in metres.

    Environments never collide with each other, so it may be zero.
    """
    terrain: TerrainCfg | None = None
    """The ground. `None` leaves the scene without any."""
    entities: dict[str, EntityCfg] = field(default_factory=dict)
    """The robots and objects, by name."""
    sensors: tuple[SensorCfg, ...] = ()
    """The sensors to add to those of the models. A term reads one as `env.scene[name].data`."""
    primary_entity: str | None = None
    """The entity that cameras follow and exports describe. `None` takes the first one."""
    extent: Positive | None = None
    """Accepted in mjlab's configs, and not read. `viewer.distance` sets the camera."""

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
            raise ConfigError("A generated terrain sets the origins itself. Set env_spacing to 0.")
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
    """Sets the number of environments, and repeats or cuts each `variant_assignment` to fit."""
    scene.num_envs = num_envs
    for entity in scene.entities.values():
        if given := entity.variant_assignment:
            entity.variant_assignment = tuple(given[i % len(given)] for i in range(num_envs))
