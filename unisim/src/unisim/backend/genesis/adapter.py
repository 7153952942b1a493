"""The `genesis` backend."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from unisim.backend.capabilities import (
    ANY_TIME,
    DomainRandomizationCapabilities,
    SceneCapabilities,
    TensorLifecycleCapabilities,
)
from unisim.backend.contacts import ContactList, ContactSensor
from unisim.backend.derived_sensors import (
    ACCELERATION_KINDS,
    ACTUATION_KINDS,
    AccelerationSensor,
    actuation_column,
    apply_cutoff,
)
from unisim.backend.device import DeviceBackend
from unisim.backend.fields import FORCE_FIELDS, MODEL_FIELDS, SENSOR_PREFIX
from unisim.backend.genesis import runtime
from unisim.backend.genesis.limits import lacking_features
from unisim.backend.reset import STATE_LIMIT
from unisim.backend.rows import row_mask
from unisim.errors import CapacityError, UnsupportedError
from unisim.scene.declarations import CONTACT_FIELDS, CONTACT_REDUCTIONS

if TYPE_CHECKING:
    from unisim.backend.profiles import TensorPlatformProfile
    from unisim.scene.compose import ComposedScene

_DR = DomainRandomizationCapabilities(
    fields=dict.fromkeys((*MODEL_FIELDS, "push", "body_wrench"), ANY_TIME)
)
_INERTIAL_FIELDS = ("body_mass", "body_inertia", "body_ipos", "dof_armature")


class GenesisBackend(DeviceBackend):
    """Genesis's rigid solver. The CPU and CUDA run the same code."""

    def __init__(
        self,
        scene: ComposedScene,
        profile: TensorPlatformProfile,
        device: torch.device,
        num_threads: int,
    ) -> None:
        super().__init__(scene, profile, device, num_threads)
        lacking = dict.fromkeys(item for model in scene.models for item in lacking_features(model))
        if lacking:
            raise UnsupportedError(
                f"Backend '{self.name}' cannot simulate {'; '.join(lacking)}. Remove that from the"
                " model, or use another backend."
            )
        self._sensors: dict[str, Callable[[], Tensor]] = {}
        self._contacts: ContactList | None = None
        self._weights_stale = False

    def get_tensor_capabilities(self) -> TensorLifecycleCapabilities:
        return dataclasses.replace(
            super().get_tensor_capabilities(), packed_reset_mocap=True, forces_after_reset=False
        )

    def get_dr_capabilities(self) -> DomainRandomizationCapabilities:
        return _DR

    def get_scene_capabilities(self) -> SceneCapabilities:
        # Genesis applies torsional and rolling friction, but does not report them.
        twists = any((model.geom_condim > 3).any() for model in self.scene.models)
        return SceneCapabilities(
            fields=frozenset(FORCE_FIELDS),
            sensor_kinds=frozenset(("contact", *ACCELERATION_KINDS, *ACTUATION_KINDS)),
            contact_fields=frozenset(CONTACT_FIELDS) - ({"torque"} if twists else set()),
            contact_reductions=frozenset(CONTACT_REDUCTIONS),
            variants=True,
            height_field=True,
        )

    def close(self) -> None:
        super().close()
        self._sensors, self._contacts = {}, None
        if engine := self.__dict__.pop("_engine", None):
            engine.scene.destroy()

    def _load(self) -> None:
        with runtime.started(self.device):
            from unisim.backend.genesis.engine import OVERFLOWS, Engine

            self._engine, self._overflow_bits = Engine(self.scene, self.device), OVERFLOWS
            self._overflowed = torch.zeros_like(self.diverged)
            servos = [actuator.kind == "position" for actuator in self.info.actuators]
            self._servos = torch.tensor(servos, dtype=torch.bool, device=self.device)
            self._limited = self.get_model_constant("actuator_forcelimited").unsqueeze(-1) != 0
            mocap = np.flatnonzero(self.scene.model.body_mocapid >= 0)
            self._mocap_bodies = torch.from_numpy(mocap).to(self.device)
        for field in MODEL_FIELDS:  # Variants may differ in any of them.
            if not field.startswith("actuator"):
                self._write(field, None, self.get_default(field))

    def _enable(self, field: str) -> None:
        if not field.startswith(SENSOR_PREFIX):
            return
        sensor, engine = self.info.sensor(field.removeprefix(SENSOR_PREFIX)), self._engine
        if sensor.kind == "contact":
            reducer = ContactSensor(self, sensor)
            self._sensors[field] = lambda: reducer.read(self._contact_list())
        elif sensor.kind in ACTUATION_KINDS:
            column = engine.fields[ACTUATION_KINDS[sensor.kind]][:, actuation_column(self, sensor)]
            self._sensors[field] = lambda: apply_cutoff(sensor, column)
        else:
            meter, stepped = AccelerationSensor(self, sensor), engine.memory["is_warm"].unsqueeze(1)
            self._sensors[field] = lambda: meter.read(*engine.body_motion(meter.body)) * stepped

    def _contact_list(self) -> ContactList:
        if self._contacts is None:
            self._contacts = self._engine.contacts()
        return self._contacts

    def _advance(self, substeps: int, last: bool) -> None:
        runtime.require_default_stream(self.device)
        self._contacts = None
        for _ in range(substeps):
            self._engine.substep()

    def _failed(self) -> Tensor:
        errors = self._engine.memory["errors"]
        slow = (self._engine.fields["qvel"].abs() < STATE_LIMIT).all(1)
        failed = (errors & ~self._overflow_bits != 0) | ~slow
        # Kept apart, since the row may be reset before anyone asks. A row that blew up may touch
        # everything at once, which more room would not mend.
        self._overflowed |= (errors != 0) & ~(failed | self.diverged)
        errors &= ~self._overflow_bits
        return failed

    def _check_capacity(self) -> None:
        if self._overflowed.any():
            row = int(self._overflowed.int().argmax())
            self._overflowed.zero_()
            raise CapacityError(
                f"Row {row} had more than {self._engine.room} contacts, and some were dropped."
                " Raise sim.nconmax."
            )

    def _read(self, field: str, rows: Tensor | None) -> Tensor:
        if field in self._sensors:
            return self._sensors[field]()
        return (
            self._engine.body_lin_vel() if field == "body_lin_vel" else self._engine.fields[field]
        )

    def _write(self, field: str, rows: Tensor | None, values: Tensor) -> None:
        # Other rows hold their committed values, so inputs and model fields are copied whole.
        engine = self._engine
        if field == "mocap_pos":
            engine.fields["body_pos"].index_copy_(1, self._mocap_bodies, values)
        elif field == "mocap_quat":
            unit = torch.nn.functional.normalize(values, dim=-1)
            engine.fields["body_quat"].index_copy_(1, self._mocap_bodies, unit)
        elif field == "actuator_forcerange":
            engine.force_range.copy_(torch.where(self._limited, values, engine.force_range))
        else:
            engine.fields[field].copy_(values)
        if field == "actuator_kp":
            engine.gain.copy_(torch.where(self._servos, values, engine.gain))
        elif field in _INERTIAL_FIELDS:
            self._weights_stale = True

    def _write_state(self, rows: Tensor, qpos: Tensor, qvel: Tensor) -> None:
        for field, values in (("qpos", qpos), ("qvel", qvel)):
            target = self._engine.fields[field]
            target.copy_(torch.where(row_mask(rows, target), values, target))

    def _restart(self, rows: Tensor) -> None:
        self._contacts = None
        for array in self._engine.memory.values():
            array.masked_fill_(row_mask(rows, array), 0)

    def _refresh(self, rows: Tensor | None, model_changed: bool) -> None:
        runtime.require_default_stream(self.device)
        if self._weights_stale:
            self._weights_stale = False
            self._engine.reweigh(rows)
        else:
            self._engine.pose(rows)

    def _save(self) -> dict[str, Tensor]:
        # The next substep finds its contacts afresh, and a count without its list would mislead.
        memory = self._engine.memory
        return {name: array.clone() for name, array in memory.items() if name != "contacts"}

    def _restore(self, state: dict[str, Tensor]) -> None:
        for name, values in state.items():
            self._engine.memory[name].copy_(values)
