"""The `genesis` backend."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from unisim import (
    CONTACT_FIELDS,
    CONTACT_REDUCTIONS,
    FORCE_FIELDS,
    MODEL_FIELDS,
    CapacityError,
    DeviceBackend,
    DomainRandomizationCapabilities,
    SceneCapabilities,
    TensorLifecycleCapabilities,
    row_mask,
)
from unisim.backend.genesis import runtime
from unisim.backend.toolkit import (
    FORCE_SENSOR_KINDS,
    STATE_LIMIT,
    ContactList,
    FeatureUse,
    ForceSensors,
    randomizes_all,
    refuse_features,
)

if TYPE_CHECKING:
    from unisim import ComposedScene, TensorPlatformProfile

_INERTIAL_FIELDS = ("body_mass", "body_inertia", "body_ipos", "dof_armature")


def _lacks(m: Any) -> Iterator[FeatureUse]:
    dof = m.jnt_dofadr
    # Genesis has one set of solver parameters for a joint's limit and its friction.
    differ = np.c_[m.jnt_solref, m.jnt_solimp] != np.c_[m.dof_solref, m.dof_solimp][dof]
    both = (m.jnt_limited != 0) & (m.dof_frictionloss[dof] > 0)
    yield "joint", "different solref or solimp for limit and friction", both & differ.any(1)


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
        refuse_features(self, _lacks)
        self._contacts: ContactList | None = None
        self._weights_stale = False

    def get_tensor_capabilities(self) -> TensorLifecycleCapabilities:
        return dataclasses.replace(
            super().get_tensor_capabilities(), packed_reset_mocap=True, forces_after_reset=False
        )

    def get_dr_capabilities(self) -> DomainRandomizationCapabilities:
        return randomizes_all()

    def get_scene_capabilities(self) -> SceneCapabilities:
        # Genesis applies torsional and rolling friction, but does not report them.
        twists = any((model.geom_condim > 3).any() for model in self.scene.models)
        return SceneCapabilities(
            fields=frozenset(FORCE_FIELDS),
            sensor_kinds=FORCE_SENSOR_KINDS,
            contact_fields=frozenset(CONTACT_FIELDS) - ({"torque"} if twists else set()),
            contact_reductions=frozenset(CONTACT_REDUCTIONS),
            variants=True,
            height_field=True,
        )

    def close(self) -> None:
        super().close()
        self._contacts = None
        self.__dict__.pop("_sensors", None)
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
        engine = self._engine
        self._sensors = ForceSensors(
            self, self._contact_list, engine.body_motion, engine.fields.__getitem__
        )
        for field in MODEL_FIELDS:  # Variants may differ in any of them.
            if not field.startswith("actuator"):
                self._write(field, None, self.get_default(field))

    def _enable(self, field: str) -> None:
        self._sensors.enable(field)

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
        # Kept apart, since the environment may be reset before anyone asks. An environment that
        # blew up may touch everything at once, which more room would not mend.
        self._overflowed |= (errors != 0) & ~(failed | self.diverged)
        errors &= ~self._overflow_bits
        return failed

    def _check_capacity(self) -> None:
        if self._overflowed.any():
            row = int(self._overflowed.int().argmax())
            self._overflowed.zero_()
            raise CapacityError(
                f"Environment {row} had more than {self._engine.room} contacts, and some were"
                " dropped. Raise sim.nconmax."
            )

    def _read(self, field: str, rows: Tensor | None) -> Tensor:
        if field in self._sensors:
            # An accelerometer would read gravity before the first step, where forces read zero.
            return self._sensors.read(field) * self._engine.memory["is_warm"].unsqueeze(1)
        return (
            self._engine.body_lin_vel() if field == "body_lin_vel" else self._engine.fields[field]
        )

    def _write(self, field: str, rows: Tensor | None, values: Tensor) -> None:
        # Other environments hold their committed values, so inputs and model fields are copied
        # whole.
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
