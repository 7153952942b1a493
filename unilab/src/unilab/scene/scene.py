"""`EntityScene`: `env.scene`, where terms find entities and sensors."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor

from unilab.config.state import load_state, save_state
from unilab.errors import ConfigError, UnilabWarning, blaming
from unilab.scene.cfg import SceneCfg
from unilab.scene.contact_sensor import ContactSensor
from unilab.scene.entity import Entity
from unilab.scene.sensors import BuiltinSensor, Sensor
from unilab.scene.simulation import Simulation
from unilab.scene.terrain import Terrain
from unisim import SensorView, suggest

if TYPE_CHECKING:
    from unilab.envs import ManagerRng


class EntityScene:
    """`env.scene`, which holds the entities, sensors and terrain.

    `scene[name]` is a sensor or an entity. A model's own sensors are named `entity/sensor`.
    `scene.entity(name)` is always an `Entity`, so editors and type checkers know its members.
    """

    _stored_state: ClassVar = {
        "ctrl": "ctrl",
        "env_origins": "env_origins",
        "entities": "_physical",
        "sensors": "_configured",
        "terrain": "terrain",
    }

    def __init__(
        self, cfg: SceneCfg, sim: Simulation, rng: ManagerRng, tiles: Tensor | None
    ) -> None:
        self.cfg, self.sim = cfg, sim
        self.num_envs, self.device = sim.backend.num_envs, sim.backend.device
        self.ctrl = sim.backend.get_default("ctrl").clone(memory_format=torch.contiguous_format)
        """The controls of the next step."""
        self._physical = {
            name: Entity(name, entity, sim, self.ctrl, rng)
            for name, entity in cfg.physical_entities.items()
        }
        self.entities = {name: self._bind(name) for name in cfg.entities}
        """The entities, by name."""
        self.primary_entity = self.entities[cfg.primary_entity or next(iter(cfg.entities))]
        """The entity that cameras follow and exports describe."""
        self.env_origins = self._lay_out_origins()
        """The origin of each environment in the world frame, `(num_envs, 3)`."""
        ground = sim.backend.scene.spec.terrain
        self.terrain = (
            Terrain(cfg.terrain, tiles, self.env_origins, rng, ground) if cfg.terrain else None
        )
        """The level and kind of tile of each environment, or `None` if there is no ground."""
        actuators = [a for entity in self._physical.values() for a in entity.drive.actuators]
        self.needs_substeps = any(actuator.per_substep for actuator in actuators)
        """Whether some actuator runs in Torch between substeps."""
        self._delayed = [d for entity in self._physical.values() for d in entity.drive.delayed]
        self._configured: dict[str, Sensor] = {}
        for sensor in cfg.sensors:
            with blaming(f"Sensor '{sensor.name}'"):
                self._configured[sensor.name] = sensor.build(self)
        own = (name for name in sim.backend.get_sensor_names() if "/" in name)
        self.sensors = {**{name: BuiltinSensor(self, name) for name in own}, **self._configured}
        """The sensors, by name."""

    def __getitem__(self, name: str) -> Any:
        found = self.sensors.get(name) or self.entities.get(name)
        if found is None:
            hint = suggest(name, [*self.entities, *self.sensors])
            raise ConfigError(f"The scene has no entity or sensor '{name}'. {hint}")
        return found

    def entity(self, name: str) -> Entity:
        """Returns the entity of this name."""
        try:
            return self.entities[name]
        except KeyError:
            hint = suggest(name, self.entities)
            raise ConfigError(f"The scene has no entity '{name}'. {hint}") from None

    def bind_sensor_data(self, names: Sequence[str]) -> SensorView:
        """Checks the names of engine sensors once, and gives a stable view of them side by side."""
        return self.sim.backend.bind_sensor_data(names)

    def bind_substeps(self, substeps: int) -> None:
        """Tells sensors how many substeps each call to the engine will take."""
        for name, sensor in self._configured.items():
            if isinstance(sensor, ContactSensor):
                with blaming(f"Sensor '{name}'"):
                    sensor.bind_substeps(substeps)

    def write_data_to_sim(self) -> None:
        for entity in self._physical.values():
            entity.write_data_to_sim()

    def delayed_ctrl(self, substeps: int) -> Tensor:
        """`ctrl`, or if an actuator lags, what reaches the engine in each of the next substeps."""
        if not self._delayed:
            return self.ctrl
        columns, line = self._delayed[0]
        if len(self._delayed) == 1 and line.width == self.ctrl.shape[1] and type(columns) is slice:
            return line(self.ctrl, substeps)
        ctrl = self.ctrl.unsqueeze(1).repeat(1, substeps, 1)
        for columns, line in self._delayed:
            ctrl[..., columns] = line(self.ctrl[:, columns], substeps)
        return ctrl

    def update(self, dt: float) -> None:
        for sensor in self._configured.values():
            sensor.update(dt)

    def reset(self, mask: Tensor) -> None:
        for entity in self._physical.values():
            entity.reset(mask)
        for sensor in self._configured.values():
            sensor.reset(mask)

    def state_dict(self) -> dict[str, Any]:
        return save_state(self)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        load_state(self, state, self.device)

    def _bind(self, name: str) -> Entity:
        cfg = self.cfg.entities[name]
        entity = self._physical[cfg.physical_entity or name]
        root = entity.body_names[0]
        if cfg.root_body not in (None, root):
            relation = "a descendant" if cfg.root_body in entity.body_names else "not a body"
            raise ConfigError(
                f"Entity '{name}' names '{cfg.root_body}' as its root, which is {relation} of"
                f" '{entity.name}'. Set root_body to '{root}'."
            )
        return entity

    def _lay_out_origins(self) -> Tensor:
        spacing = self.cfg.env_spacing
        fixed = [name for name, e in self._physical.items() if e.info.mobility == "fixed"]
        if spacing and fixed:
            warnings.warn(
                f"env_spacing has no effect, since entity '{fixed[0]}' is fixed and cannot move to"
                " each environment's origin. Set it to 0: environments never collide.",
                UnilabWarning,
                stacklevel=1,
            )
            spacing = 0
        side = math.ceil(math.sqrt(self.num_envs))
        row = torch.arange(self.num_envs, device=self.device)
        grid = (torch.stack([row // side, row % side], dim=1) - (side - 1) / 2) * spacing
        return torch.nn.functional.pad(grid, (0, 1))
