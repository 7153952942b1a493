"""Sensors of the last substep, for engines that give only contacts, accelerations and forces."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from unisim.backend.fields import SENSOR_PREFIX, read_mujoco_model
from unisim.backend.runtime.derived_sensors import (
    ACCELERATION_KINDS,
    ACTUATION_KINDS,
    AccelerationSensor,
    actuation_column,
    apply_cutoff,
)
from unisim.backend.runtime.reader import BackendReader
from unisim.backend.toolkit.contacts import ContactList, ContactSensor

if TYPE_CHECKING:
    from unisim.backend.toolkit.servos import Servos

FORCE_SENSOR_KINDS = frozenset(("contact", *ACCELERATION_KINDS, *ACTUATION_KINDS))


class ForceSensors:
    """Reads `FORCE_SENSOR_KINDS`. A source is asked only if a sensor needs it.

    Args:
        backend: Whose sensors they are.
        contacts: The last substep's contacts. It is asked once for each sensor, so cache it.
        motion: Of a body, the arguments of `AccelerationSensor.read`.
        forces: The field `actuator_force` or `qfrc_actuator`.
    """

    def __init__(
        self,
        backend: BackendReader,
        contacts: Callable[[], ContactList],
        motion: Callable[[int], Sequence[Any]],
        forces: Callable[[str], Any],
    ) -> None:
        self._backend, self._device = backend, backend.device
        self._contacts, self._motion, self._forces = contacts, motion, forces
        self._readers: dict[str, Callable[[], Tensor]] = {}

    def __contains__(self, field: str) -> bool:
        return field in self._readers

    def enable(self, field: str) -> None:
        """Prepares to read `field`, if it is a sensor's."""
        if not field.startswith(SENSOR_PREFIX):
            return
        backend = self._backend
        sensor = backend.info.sensor(field.removeprefix(SENSOR_PREFIX))
        if sensor.kind == "contact":
            reducer = ContactSensor(backend, sensor, self._device)
            self._readers[field] = lambda: reducer.read(self._contacts())
        elif sensor.kind in ACTUATION_KINDS:
            source, column = ACTUATION_KINDS[sensor.kind], actuation_column(backend, sensor)
            self._readers[field] = lambda: apply_cutoff(
                sensor, _tensor(self._forces(source)[:, column])
            )
        elif sensor.kind in ACCELERATION_KINDS:
            meter = self._place(AccelerationSensor(backend, sensor))
            self._readers[field] = lambda: meter.read(*map(_tensor, self._motion(meter.body)))

    def read(self, field: str) -> Any:
        return self._readers[field]()

    def _place(self, meter: AccelerationSensor) -> AccelerationSensor:
        return meter


class HostForceSensors(ForceSensors):
    """The same for a `HostBridge`: sources and readings are arrays, and stay on the host."""

    def __init__(self, backend: BackendReader, *sources: Any, **named: Any) -> None:
        super().__init__(backend, *sources, **named)
        self._device = torch.device("cpu")
        self._model = {
            field: backend.scene.per_row(partial(read_mujoco_model, field)).astype(np.float32)
            for field in ("gravity", "body_ipos")
        }

    def write(self, field: str, rows: Any, values: np.ndarray) -> None:
        """Follows the adapter's `_write`, since accelerations depend on two model fields."""
        if field in self._model:
            self._model[field][rows] = values

    def read(self, field: str) -> np.ndarray:
        return np.asarray(super().read(field))

    def _place(self, meter: AccelerationSensor) -> AccelerationSensor:
        meter.move_to_host(*map(torch.from_numpy, self._model.values()))
        return meter


class LastSubstep:
    """Forces and accelerations, for an engine that keeps only the states around its last substep.

    Args:
        state: Gives a state field of every environment, `before` or `after` that substep.
        ctrl: The array in which the adapter keeps the controls.
        servos: Of the environments.
        timestep: Its length.
    """

    def __init__(
        self,
        state: Callable[[str, str], np.ndarray],
        ctrl: np.ndarray,
        servos: Servos,
        timestep: float,
    ) -> None:
        self._state, self._ctrl, self._servos, self._timestep = state, ctrl, servos, timestep

    def forces(self, field: str) -> np.ndarray:
        """One of `FORCE_FIELDS`."""
        if field == "qacc":
            return self._rate("qvel")
        qpos, qvel = (self._state(field, "before") for field in ("qpos", "qvel"))
        forces = self._servos.forces(self._ctrl, qpos, qvel)
        return forces if field == "actuator_force" else self._servos.on_joints(forces)

    def motion(self, body: int) -> list[np.ndarray]:
        state = [self._state(field, "before") for field in ("body_quat", "body_ang_vel")]
        rates = [self._rate(field) for field in ("body_lin_vel", "body_ang_vel")]
        return [values[:, body] for values in (*state, *rates)]

    def _rate(self, field: str) -> np.ndarray:
        change = self._state(field, "after") - self._state(field, "before")
        return np.asarray(change / self._timestep)


def host_contacts(**arrays: np.ndarray) -> ContactList:
    """A `ContactList` from arrays of the same names and shapes."""
    geoms = torch.from_numpy(arrays.pop("geoms"))
    return ContactList(geoms=geoms, **{name: _tensor(array) for name, array in arrays.items()})


def _tensor(values: Any) -> Tensor:
    return torch.as_tensor(values, dtype=torch.float32)
