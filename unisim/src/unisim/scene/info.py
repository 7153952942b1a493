"""Names, orders, limits and defaults of a composed scene. Variant 0 supplies the numbers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from unisim.errors import InvalidRequestError, suggest
from unisim.scene.declarations import ObjectRef


@dataclass(frozen=True, kw_only=True)
class NameInfo:
    """An element of which only the name is listed. It is empty if the model gives none."""

    name: str


@dataclass(frozen=True, kw_only=True)
class BodyInfo:
    name: str
    parent: int
    mass: float


@dataclass(frozen=True, kw_only=True)
class FrameInfo:
    """A geom or a site."""

    name: str
    body: int


@dataclass(frozen=True, kw_only=True)
class JointInfo:
    name: str
    kind: Literal["free", "hinge", "slide"]
    body: int
    qpos_adr: int
    qvel_adr: int
    limits: tuple[float, float]
    """Infinite where the joint has none."""
    default_pos: tuple[float, ...]


@dataclass(frozen=True, kw_only=True)
class ActuatorInfo:
    name: str
    kind: Literal["position", "velocity", "motor", "other"]
    joint: int | None
    """`None` if it drives a tendon, site or body."""
    gear: float
    stiffness: float
    damping: float
    ctrl_range: tuple[float, float]
    force_range: tuple[float, float]
    default_ctrl: float
    tendon: int | None = None
    site: int | None = None


@dataclass(frozen=True, kw_only=True)
class SensorInfo:
    name: str
    kind: str
    adr: int
    """Where it starts in MuJoCo's `sensordata`."""
    width: int
    obj: ObjectRef | None
    ref: ObjectRef | None
    cutoff: float
    reads_forces: bool
    """It reports the last substep, not the state after it."""
    contact_fields: tuple[str, ...] = ()
    contact_reduce: str | None = None
    contact_slots: int = 0


@dataclass(frozen=True, kw_only=True)
class EntityInfo:
    """Where an entity lies in the scene's lists and in `qpos` and `qvel`."""

    name: str
    mobility: Literal["floating", "fixed", "kinematic"]
    bodies: range
    """The root comes first."""
    joints: range
    """Hinges and slides: never the free joint."""
    geoms: range
    sites: range
    actuators: range
    root_qpos: slice
    """Empty unless the entity floats, as is `root_qvel`."""
    root_qvel: slice
    joint_qpos: slice
    joint_qvel: slice
    mocap: int | None
    tendons: range = range(0)
    pairs: range = range(0)
    cameras: range = range(0)
    lights: range = range(0)
    materials: range = range(0)
    textures: range = range(0)


@dataclass(frozen=True, kw_only=True)
class SceneInfo:
    """The order of every list here is the order of every tensor, on every backend."""

    nq: int
    nv: int
    timestep: float
    bodies: tuple[BodyInfo, ...]
    """Body 0 is the world."""
    joints: tuple[JointInfo, ...]
    geoms: tuple[FrameInfo, ...]
    """Those that collide or that something refers to. Others are in a `visual` scene alone."""
    sites: tuple[FrameInfo, ...]
    actuators: tuple[ActuatorInfo, ...]
    sensors: Mapping[str, SensorInfo]
    entities: Mapping[str, EntityInfo]
    tendons: tuple[NameInfo, ...] = ()
    pairs: tuple[NameInfo, ...] = ()
    """The explicit pairs of colliding geoms."""
    cameras: tuple[NameInfo, ...] = ()
    """These and the lists below are whole only in a `visual` scene."""
    lights: tuple[NameInfo, ...] = ()
    materials: tuple[NameInfo, ...] = ()
    textures: tuple[NameInfo, ...] = ()

    def entity(self, name: str) -> EntityInfo:
        if name not in self.entities:
            hint = suggest(name, self.entities)
            raise InvalidRequestError(f"The scene has no entity '{name}'. {hint}")
        return self.entities[name]

    def sensor(self, name: str) -> SensorInfo:
        if name not in self.sensors:
            hint = suggest(name, self.sensors)
            raise InvalidRequestError(f"The scene has no sensor '{name}'. {hint}")
        return self.sensors[name]

    def index(self, kind: str, name: str) -> int:
        """The position of a named element in the list of its `kind`, such as `body` or `site`."""
        names = [item.name for item in getattr(self, "bodies" if kind == "body" else kind + "s")]
        if name not in names:
            hint = suggest(name, filter(None, names))
            raise InvalidRequestError(f"The scene has no {kind} '{name}'. {hint}")
        return names.index(name)

    def body_of(self, frame: ObjectRef) -> int:
        """The position in `bodies` of a body, or of the one that carries a site or geom."""
        if frame.type not in ("body", "site", "geom"):
            raise InvalidRequestError(
                f"'{frame.name}' is a {frame.type}, and only a body, site or geom can be followed."
            )
        index = self.index(frame.type, frame.name)
        return index if frame.type == "body" else int(getattr(self, f"{frame.type}s")[index].body)
