"""Sensors, each read as `scene[name].data`. Contacts, rays and cameras have their own modules."""

from __future__ import annotations

import abc
import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field
from torch import Tensor

import unisim
from unilab.config import Cfg, NonNegative
from unilab.errors import ConfigError

if TYPE_CHECKING:
    from unilab.scene.cfg import SceneCfg
    from unilab.scene.scene import EntityScene

GeomGroups = Annotated[tuple[Literal[0, 1, 2, 3, 4, 5], ...], Field(min_length=1)]
_MOST_RAYS = 2**27


def require_room_for_rays(num_envs: int, count: int) -> None:
    if num_envs * count > _MOST_RAYS:
        raise ConfigError(
            f"{count:,} rays or pixels in each of {num_envs:,} environments are over the limit of"
            f" {_MOST_RAYS:,} in all. Use fewer of either."
        )


class SceneNames:
    """The names in a scene that is not composed yet, for sensors to match against."""

    def __init__(self, cfg: SceneCfg) -> None:
        self._physical = {name: e.physical_entity or name for name, e in cfg.entities.items()}
        self._names: dict[tuple[str, str], list[str]] = {}
        self._has_terrain = cfg.terrain is not None

    def add(self, entity: str, kind: str, names: Sequence[str]) -> None:
        self._names[entity, kind] = [name for name in names if name]

    def prefix(self, entity: str | None) -> str:
        """What the composed scene puts in front of an entity's names."""
        if entity is not None and entity not in self._physical:
            hint = unisim.suggest(entity, self._physical)
            raise ConfigError(f"The scene has no entity '{entity}'. {hint}")
        return "" if entity is None else f"{self._physical[entity]}/"

    def of(self, entity: str | None, kind: str) -> list[str]:
        """An entity's own names of one kind, or for `None` the whole scene's, prefixed."""
        if entity is not None:
            return self._names[self.prefix(entity)[:-1], kind]
        every = [
            f"{e}/{name}" for (e, k), names in self._names.items() if k == kind for name in names
        ]
        return ["terrain"] * self._has_terrain + every


class Sensor(abc.ABC):
    """The base of sensors, which a `SensorCfg` builds."""

    _stored_state: ClassVar[Mapping[str, str]] = {}

    @property
    @abc.abstractmethod
    def data(self) -> Any:
        """New tensors with the current reading."""

    def update(self, dt: float) -> None:
        """Follows a call to the engine, each of whose substeps took `dt`."""

    def reset(self, mask: Tensor) -> None:
        """Forgets the episodes of the masked environments."""


@dataclass(kw_only=True)
class SensorCfg(Cfg, abc.ABC):
    """The base of sensor configs."""

    name: str
    """The name under which terms find the sensor, as `env.scene[name]`."""

    def declare(self, names: SceneNames) -> Sequence[unisim.SensorSpec | unisim.ContactSensorSpec]:
        """What this sensor needs the engine to compute."""
        return ()

    def declare_cameras(self) -> Sequence[unisim.CameraSpec]:
        """The cameras that this sensor adds to the scene."""
        return ()

    def sees_visual_parts(self, groups: Collection[int]) -> bool:
        """Whether the engine must keep what is only drawn, whose geoms are in these `groups`."""
        return False

    @abc.abstractmethod
    def build(self, scene: EntityScene) -> Sensor: ...


@dataclass
class ObjRef(Cfg):
    """A reference to one element of an entity's model."""

    type: str
    """The MuJoCo type of the element, such as `body`, `site`, `geom` or `joint`."""
    name: str
    """The exact name of the element."""
    entity: str | None = None
    """The entity that has the element. With `None`, write the name as `entity/name`."""

    def resolve(self, names: SceneNames) -> unisim.ObjectRef:
        return unisim.ObjectRef(self.type, names.prefix(self.entity) + self.name)


@dataclass(kw_only=True)
class BuiltinSensorCfg(SensorCfg):
    """One of MuJoCo's kinds of sensor. Its data has the shape `(num_envs, width)`."""

    sensor_type: str
    """MuJoCo's name for the kind of sensor, such as `gyro`, `accelerometer` or `framepos`."""
    obj: ObjRef | None = None
    """The element that the sensor measures, or is mounted on."""
    ref: ObjRef | None = None
    """The frame to measure in. `None` is the world frame."""
    cutoff: NonNegative = 0.0
    """The largest magnitude of a reading. Zero means no limit."""

    def declare(self, names: SceneNames) -> Sequence[unisim.SensorSpec]:
        obj, ref = (None if r is None else r.resolve(names) for r in (self.obj, self.ref))
        kind, cutoff = self.sensor_type, self.cutoff
        return [unisim.SensorSpec(name=self.name, kind=kind, obj=obj, ref=ref, cutoff=cutoff)]

    def build(self, scene: EntityScene) -> Sensor:
        scene.bind_sensor_data([self.name])  # Refuses now what the backend cannot sense.
        return BuiltinSensor(scene, self.name)


class BuiltinSensor(Sensor):
    """One of MuJoCo's kinds of sensor. It costs nothing until it is first read."""

    def __init__(self, scene: EntityScene, name: str) -> None:
        self._scene, self._name = scene, name

    @functools.cached_property
    def _view(self) -> unisim.SensorView:
        return self._scene.bind_sensor_data([self._name])

    @property
    def data(self) -> Tensor:
        """The present reading, as a new `(num_envs, width)` tensor."""
        return self._view.read().clone()
