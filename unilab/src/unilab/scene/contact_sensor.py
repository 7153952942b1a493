"""Contact sensors, with air time and history kept at every substep."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

import torch
from torch import Tensor

import unisim
from unilab.config import Cfg, Frames, Size
from unilab.errors import ConfigError
from unilab.scene.drawing import DebugVisualizer
from unilab.scene.patterns import match_names, matches
from unilab.scene.sensors import SceneNames, Sensor, SensorCfg

if TYPE_CHECKING:
    from unilab.scene.scene import EntityScene

ContactField = Literal["found", "force", "torque", "dist", "pos", "normal", "tangent"]


@dataclass
class ContactMatch(Cfg):
    """Selects one side of a contact."""

    mode: Literal["geom", "body", "subtree"]
    """Whether the patterns name geoms, bodies, or bodies with all their descendants."""
    pattern: str | tuple[str, ...]
    """One or more regular expressions for the names."""
    entity: str | None = None
    """The entity to search. With `None`, patterns match names such as `robot/foot` or `terrain`."""
    exclude: tuple[str, ...] = ()
    """Regular expressions for the names to leave out."""

    def resolve(self, names: SceneNames) -> list[unisim.ObjectRef]:
        kind = "geom" if self.mode == "geom" else "body"
        every = names.of(self.entity, kind)
        what = "colliding geom" if kind == "geom" else kind
        chosen = [every[i] for i in match_names(self.pattern, every, what)]
        kept = [name for name in chosen if not any(matches(p, name) for p in self.exclude)]
        if not kept:
            raise ConfigError(f"The patterns {self.exclude} exclude every match of {self.pattern}.")
        return [unisim.ObjectRef(self.mode, names.prefix(self.entity) + name) for name in kept]


@dataclass(kw_only=True)
class ContactSensorCfg(SensorCfg):
    """Reports the contacts between each primary element and the secondary one."""

    primary: ContactMatch
    """The elements whose contacts are reported, such as the feet. Each has its own readings."""
    secondary: ContactMatch | None = None
    """The element that they must touch, such as the terrain. `None` accepts anything."""
    fields: tuple[ContactField, ...] = ("found", "force")
    """The quantities to report. The others are `None` in the sensor's data."""
    reduce: Literal["none", "mindist", "maxforce", "netforce"] = "maxforce"
    """Which contacts to report: the first found, the deepest, the strongest, or their sum.

    Forces are in the world frame for `netforce`. Otherwise they are in the contact's frame, with
    the normal component first.
    """
    num_slots: Size = 1
    """The number of contacts to report for each primary element."""
    secondary_policy: Literal["first", "error"] = "first"
    """Whether to take the first match or to raise, if `secondary` matches several elements."""
    track_air_time: bool = False
    """Track how long each primary element has been in the air, and in contact."""
    history_length: Frames = 0
    """The number of physics steps of force, torque and distance to keep."""

    def validate(self) -> None:
        if self.track_air_time and "found" not in self.fields:
            raise ConfigError("track_air_time needs 'found' among the fields.")

    def declare(self, names: SceneNames) -> Sequence[unisim.ContactSensorSpec]:
        others = [None] if self.secondary is None else self.secondary.resolve(names)
        if len(others) > 1 and self.secondary_policy == "error":
            raise ConfigError(f"The secondary matches {len(others)} elements. Narrow its pattern.")
        return [
            unisim.ContactSensorSpec(
                name=f"{self.name}[{i}]",
                primary=primary,
                secondary=others[0],
                fields=[name for name in unisim.CONTACT_FIELDS if name in self.fields],
                reduce=self.reduce,
                num_slots=self.num_slots,
            )
            for i, primary in enumerate(self.primary.resolve(names))
        ]

    def build(self, scene: EntityScene) -> Sensor:
        return ContactSensor(self, scene)


@dataclass
class ContactData:
    """The readings of a contact sensor. One that its config does not ask for is `None`.

    Each has the shape `(num_envs, primaries x slots)`, with a last dimension of 3 for a vector.
    Times are in seconds, and have the shape `(num_envs, primaries)`.
    """

    found: Tensor | None = None
    """The number of contacts that match. Zero means no contact."""
    force: Tensor | None = None
    """The force that the primary exerts on the secondary, in newtons."""
    torque: Tensor | None = None
    dist: Tensor | None = None
    pos: Tensor | None = None
    normal: Tensor | None = None
    tangent: Tensor | None = None
    current_air_time: Tensor | None = None
    last_air_time: Tensor | None = None
    current_contact_time: Tensor | None = None
    last_contact_time: Tensor | None = None
    force_history: Tensor | None = None
    """`(num_envs, primaries x slots, history, 3)`, newest first."""
    torque_history: Tensor | None = None
    dist_history: Tensor | None = None


class ContactSensor(Sensor):
    """A sensor of contacts, which a `ContactSensorCfg` makes."""

    _stored_state: ClassVar = {
        "history": "_history",
        "current_times": "_current",
        "last_times": "_last",
    }

    def __init__(self, cfg: ContactSensorCfg, scene: EntityScene) -> None:
        self.cfg, self._scene = cfg, scene
        inventory = scene.sim.backend.get_sensor_inventory()
        parts = [sensor for name, sensor in inventory.items() if name.startswith(f"{cfg.name}[")]
        self.primary_names = [part.obj.name.split("/", 1)[-1] for part in parts if part.obj]
        """The names of the primary elements, in the order of their readings."""
        self._names = [part.name for part in parts]
        self._view = scene.bind_sensor_data(self._names)
        self._columns: dict[str, int | slice] = {}
        width = 0
        for name in parts[0].contact_fields:
            size = unisim.CONTACT_FIELDS[name]
            self._columns[name] = width if size == 1 else slice(width, width + size)
            width += size
        rows, slots = scene.num_envs, len(parts) * cfg.num_slots
        self._shape = (slots, width)
        self._history = torch.zeros(rows, slots, cfg.history_length, width, device=scene.device)
        # Time in the air, then in contact: of the phase under way, and of the last one completed.
        self._current = torch.zeros(2, rows, len(parts), device=scene.device)
        self._last = torch.zeros_like(self._current)
        self._substeps: unisim.SensorView | None = None

    def bind_substeps(self, substeps: int) -> None:
        """Has the engine keep each substep's reading, if air time or history needs it."""
        if self.cfg.track_air_time or self.cfg.history_length:
            self._substeps = self._scene.sim.backend.bind_sensor_data(self._names, substeps)

    @property
    def data(self) -> ContactData:
        """The present readings, as new tensors."""
        now = self._view.read().unflatten(1, self._shape)
        data = ContactData(**{name: now[..., at].clone() for name, at in self._columns.items()})
        if self.cfg.track_air_time:
            data.current_air_time, data.current_contact_time = self._current.clone()
            data.last_air_time, data.last_contact_time = self._last.clone()
        for name in ("force", "torque", "dist"):
            if self.cfg.history_length and name in self._columns:
                setattr(data, f"{name}_history", self._history[..., self._columns[name]].clone())
        return data

    def compute_first_contact(self, dt: float, abs_tol: float = 1e-6) -> Tensor:
        """Returns which primaries touched down within the last `dt` seconds."""
        return self._began(1, dt + abs_tol)

    def compute_first_air(self, dt: float, abs_tol: float = 1e-6) -> Tensor:
        """Returns which primaries lifted off within the last `dt` seconds."""
        return self._began(0, dt + abs_tol)

    def debug_vis(self, visualizer: DebugVisualizer) -> None:
        """Draws the force on each primary, at 0.5 m for the weight of the primary entity.

        It needs `reduce="netforce"`, and the fields `force` and `pos`.
        """
        data, index, scene = self.data, visualizer.env_idx, self._scene
        if data.force is None or data.pos is None or self.cfg.reduce != "netforce":
            raise ConfigError("To be drawn, it needs reduce='netforce', and 'force' and 'pos'.")
        masses = scene.sim.backend.get_default("body_mass")[index]
        weight = 9.81 * masses[list(scene.primary_entity.info.bodies)].sum()
        start, length = data.pos[index], -0.5 * data.force[index] / weight
        visualizer.add_arrow(start, start + length, (0.9, 0.1, 0.1), 0.008)

    def _began(self, phase: int, within: float) -> Tensor:
        if not self.cfg.track_air_time:
            raise ConfigError(f"Set track_air_time=True on sensor '{self.cfg.name}'.")
        return (self._current[phase] > 0) & (self._current[phase] < within)

    def update(self, dt: float) -> None:
        if self._substeps is None:
            return
        frames = self._substeps.read().unflatten(2, self._shape)
        if self.cfg.history_length:
            longer = torch.cat([frames.transpose(1, 2).flip(2), self._history], dim=2)
            self._history.copy_(longer[:, :, : self.cfg.history_length])
        if self.cfg.track_air_time:
            touching = frames[:, :, :: self.cfg.num_slots, 0] > 0
            for active in torch.stack([~touching, touching]).unbind(2):
                elapsed = self._current + dt
                torch.where(~active & (self._current > 0), elapsed, self._last, out=self._last)
                torch.mul(elapsed, active, out=self._current)

    def reset(self, mask: Tensor) -> None:
        if self._substeps is not None:
            self._history.masked_fill_(mask.view(-1, 1, 1, 1), 0)
            self._current.masked_fill_(mask.view(-1, 1), 0)
            self._last.masked_fill_(mask.view(-1, 1), 0)
