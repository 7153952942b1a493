"""What a scene is made of. Plain data: nothing here loads an engine."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias

from torch import Tensor

if TYPE_CHECKING:
    import mujoco

Vec3: TypeAlias = tuple[float, float, float]
Quat: TypeAlias = tuple[float, float, float, float]
ModelSource: TypeAlias = "Path | str | mujoco.MjSpec"
"""An MJCF or URDF file, such text, or a spec. A spec is copied, never edited."""

CONTACT_FIELDS = {
    "found": 1,
    "force": 3,
    "torque": 3,
    "dist": 1,
    "pos": 3,
    "normal": 3,
    "tangent": 3,
}
"""Widths of the fields of one contact slot, in the order in which a slot holds them."""

CONTACT_REDUCTIONS = ("none", "mindist", "maxforce", "netforce")


@dataclass(frozen=True, kw_only=True)
class InitialState:
    """An entity's default state. What is left out comes from its first keyframe, or its model."""

    pos: Vec3 | None = None
    rot: Quat | None = None
    lin_vel: Vec3 = (0.0, 0.0, 0.0)
    """Of the root's origin, in the world frame."""
    ang_vel: Vec3 = (0.0, 0.0, 0.0)
    """In the world frame."""
    joint_pos: Mapping[str, float] = field(default_factory=dict)
    """By exact, unprefixed name, as are `joint_vel` and `ctrl`."""
    joint_vel: Mapping[str, float] = field(default_factory=dict)
    ctrl: Mapping[str, float] = field(default_factory=dict)
    """A position servo that has no value here or in a keyframe holds the default pose."""


@dataclass(frozen=True, kw_only=True)
class EntityVariant:
    """Another model of an entity, with the same names and structure but other numbers."""

    source: ModelSource
    init_state: InitialState | None = None
    """`None` takes the entity's."""


@dataclass(frozen=True, kw_only=True)
class EntitySpec:
    """One tree of bodies. It floats if its root has a free joint, and is fixed otherwise."""

    name: str
    """Prefixes every name in the entity's model, as `name/`."""
    source: ModelSource
    init_state: InitialState = field(default_factory=InitialState)
    kinematic: bool = False
    """Ignore forces, and go wherever a mocap pose is written. The model must be rigid."""
    collides: bool = True
    variants: Sequence[EntityVariant] = ()
    """Variants 1 and up. Variant 0 is `source`."""
    variant_assignment: Sequence[int] | None = None
    """The variant of each environment. `None` deals them out in turn."""
    origin: str = ""
    """The file that errors name, where `source` is a spec that came from one."""

    def __post_init__(self) -> None:
        if isinstance(self.source, Path | str) and not str(self.source).lstrip().startswith("<"):
            object.__setattr__(self, "origin", str(self.source))


@dataclass(frozen=True)
class ObjectRef:
    """An element of the composed scene, such as `ObjectRef("site", "robot/imu")`."""

    type: str
    """A MuJoCo object type. For contacts: `geom`, `body` or `subtree`."""
    name: str


@dataclass(frozen=True, kw_only=True)
class SensorSpec:
    """A sensor with the meaning that MuJoCo gives to `kind`, such as `gyro` or `framepos`."""

    name: str
    kind: str
    obj: ObjectRef | None = None
    ref: ObjectRef | None = None
    cutoff: float = 0.0


@dataclass(frozen=True, kw_only=True)
class ContactSensorSpec:
    """Contacts of the last substep between `primary` and `secondary` (anything, if `None`).

    The normal points from primary to secondary, and the force is what primary exerts on
    secondary: in the world frame for `netforce`, else in the contact's (normal first).
    """

    name: str
    primary: ObjectRef
    secondary: ObjectRef | None = None
    fields: Sequence[str] = ("found", "force")
    """Keys of `CONTACT_FIELDS`, in that order."""
    reduce: str = "netforce"
    num_slots: int = 1


@dataclass(frozen=True, kw_only=True)
class CameraSpec:
    """A camera that looks along its negative z axis, with its y axis up in the image."""

    name: str
    body: str = "world"
    """The body that carries it, such as `robot/hand`. `pos` and `quat` are in that body's frame."""
    pos: Vec3 = (0.0, 0.0, 0.0)
    quat: Quat = (1.0, 0.0, 0.0, 0.0)
    fovy: float = 45.0
    """The vertical field of view in degrees, or if `orthographic` the image's height in metres."""
    orthographic: bool = False


@dataclass(frozen=True, kw_only=True, eq=False)
class TerrainSpec:
    """The ground: a body and a geom, both named `terrain`."""

    heights: Tensor | None = None
    """`(ny, nx)` in metres, on a grid centred on the origin. `None` is an endless plane."""
    size: tuple[float, float] = (20.0, 20.0)
    """The grid's extent along x and y, in metres."""
    friction: float = 1.0
    boxes: Tensor | None = None
    """`(count, 10)`: the centre, the quaternion and the half sizes of each box on that ground.

    They are geoms of the body `terrain`.
    """


@dataclass(frozen=True, kw_only=True)
class SimOptions:
    """Integration and solver settings, with MuJoCo's meanings. They override any model's own."""

    timestep: float = 0.005
    gravity: Vec3 = (0.0, 0.0, -9.81)
    integrator: Literal["implicitfast", "euler"] = "implicitfast"
    iterations: int = 10
    ls_iterations: int = 20
    cone: Literal["pyramidal", "elliptic"] = "pyramidal"
    impratio: float = 1.0
    nconmax: int | None = None
    """Room for contacts in each environment. Running out raises `CapacityError`."""
    njmax: int | None = None
    """Room for constraint rows in each environment."""
    nccdmax: int | None = None
    """Room in each environment for pairs of geoms that need the general convex collider."""


@dataclass(frozen=True, kw_only=True)
class SceneSpec:
    """Everything in one environment. Environments never touch one another."""

    entities: Sequence[EntitySpec]
    terrain: TerrainSpec | None = None
    sensors: Sequence[SensorSpec | ContactSensorSpec] = ()
    options: SimOptions = field(default_factory=SimOptions)
    visual: bool = False
    """Keep the cameras, lights and geoms that are only drawn, for rays and cameras to use."""
    cameras: Sequence[CameraSpec] = ()
    """Cameras to add to those of the models."""
