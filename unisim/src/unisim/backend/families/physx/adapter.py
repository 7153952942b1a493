"""`PhysxBackend`: the parent's half of a backend on PhysX."""

from __future__ import annotations

import abc
import dataclasses
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from unisim.backend.capabilities import (
    DomainRandomizationCapabilities,
    SceneCapabilities,
    TensorLifecycleCapabilities,
)
from unisim.backend.families.physx.contacts import (
    Contacts,
    TouchSensor,
    contact_slots,
    sensed_pairs,
)
from unisim.backend.families.physx.engine import CONTACT_WIDTH
from unisim.backend.families.physx.kinematics import Kinematics
from unisim.backend.families.physx.limits import lacking_features
from unisim.backend.families.physx.parameters import Parameters
from unisim.backend.families.physx.usd import geom_paths, stage_text
from unisim.backend.families.worker.bridge import WorkerBackend
from unisim.backend.fields import FORCE_FIELDS, SENSOR_PREFIX
from unisim.backend.toolkit import (
    FORCE_SENSOR_KINDS,
    STATE_LIMIT,
    HostForceSensors,
    LastSubstep,
    randomizes_all,
    refuse_features,
    refuse_on_free_joints,
)
from unisim.errors import CapacityError
from unisim.scene.declarations import CONTACT_FIELDS, CONTACT_REDUCTIONS

if TYPE_CHECKING:
    from unisim.backend.profiles import TensorPlatformProfile
    from unisim.scene.compose import ComposedScene

_SCENE = SceneCapabilities(
    fields=frozenset(FORCE_FIELDS),
    sensor_kinds=FORCE_SENSOR_KINDS | {"touch"},
    contact_fields=frozenset(CONTACT_FIELDS),
    contact_reductions=frozenset(CONTACT_REDUCTIONS),
    variants=True,
    height_field=True,
)
_RANDOMIZATION = dataclasses.replace(
    randomizes_all(), inexact=frozenset({"body_inertia", "body_ipos"})
)
_OVERFLOW = re.compile(rb"buffer overflow detected|simulation will miss interactions")
_CONTACTS_PER_ROW, _LEAST_CONTACTS = 256, 2**20


class PhysxBackend(WorkerBackend):
    """A subclass writes the scene in its engine's format, and names the file of its `World`."""

    _engine = f"{Path(__file__).with_name('engine.py')}:Engine"
    _idle_seconds = 60.0
    """It waits for a GPU, which costs no processor time."""
    _world: Path

    def __init__(
        self,
        scene: ComposedScene,
        profile: TensorPlatformProfile,
        device: torch.device,
        num_threads: int,
    ) -> None:
        super().__init__(scene, profile, device, num_threads)
        refuse_features(self, partial(lacking_features, scene))
        self._parameters = Parameters(scene)
        fields, servos = self._parameters.fields, self._parameters.servos
        last = LastSubstep(self._around, fields["ctrl"], servos, self.info.timestep)
        self._forces = last.forces
        self._sensors = HostForceSensors(self, lambda: self._contact_list, last.motion, last.forces)
        self._sensed = sensed_pairs(self)
        self._slots = contact_slots(scene, self._sensed)
        self._touch: dict[str, TouchSensor] = {}
        self._of_contacts: set[str] = set()
        self._table: np.ndarray | None = None
        self._kinematics: dict[str, Kinematics] = {}

    @abc.abstractmethod
    def _export(self, folder: Path, description: dict[str, Any]) -> dict[str, Any]:
        """Writes the scene into `folder`, and returns what its `World` needs besides."""

    def get_tensor_capabilities(self) -> TensorLifecycleCapabilities:
        return dataclasses.replace(
            super().get_tensor_capabilities(),
            packed_reset_mocap=True,
            forces_after_reset=False,
            exact_checkpoints=False,
        )

    def get_dr_capabilities(self) -> DomainRandomizationCapabilities:
        return _RANDOMIZATION

    def get_scene_capabilities(self) -> SceneCapabilities:
        return _SCENE

    def _prepare(self, folder: Path) -> dict[str, Any]:
        options = self.scene.spec.options
        contacts = self.num_envs * (options.nconmax or _CONTACTS_PER_ROW)
        description = self._parameters.describe() | {
            "world": str(self._world),
            "sensed_pairs": self._sensed,
            "contact_slots": self._slots,
            "state_limit": STATE_LIMIT,
            "device": str(self._engine_device()),
            "iterations": min(options.iterations, 255),
            "gravity": list(options.gravity),
            "room": min(max(contacts / _LEAST_CONTACTS, 1), 32),
        }
        return description | self._export(folder, description)

    def _enable(self, field: str) -> None:
        super()._enable(field)
        self._sensors.enable(field)
        if field.startswith(SENSOR_PREFIX):
            sensor = self.info.sensor(field.removeprefix(SENSOR_PREFIX))
            if sensor.kind == "touch":
                self._touch[field] = TouchSensor(self.scene, sensor)
            if sensor.kind in ("touch", "contact"):
                self._of_contacts.add(field)

    # Writing.

    def _check_writes(self, writes: Mapping[str, Tensor]) -> None:
        refuse_on_free_joints(self, writes)

    def _write(self, field: str, rows: Any, values: np.ndarray) -> None:
        self._sensors.write(field, rows, values)
        if field.startswith("mocap_"):
            for state in ("now", "before", "after"):
                self._bodies(state).update(field, values, rows)
        for name, array in self._parameters.write(field, rows, values).items():
            super()._write(name, rows, array)

    # Reading.

    def _sources(self, field: str) -> Mapping[str, tuple[int, ...]] | None:
        nq, nv = self.info.nq, self.info.nv
        if field in self._of_contacts:
            return {"before": (nq + nv,), "contacts": (self._slots, CONTACT_WIDTH), "stepped": (1,)}
        if field in self._bound.forces:
            return {"before": (nq + nv,), "after": (nq + nv,), "stepped": (1,)}
        return None if field in ("qpos", "qvel") else {"qpos": (nq,), "qvel": (nv,)}

    def _translate(self, field: str, arrays: Mapping[str, np.ndarray]) -> np.ndarray:
        if field not in self._bound.forces:
            return self._bodies("now", **arrays).read(field)
        self._substep = {
            when: dict(zip(("qpos", "qvel"), np.hsplit(arrays[when], [self.info.nq]), strict=True))
            for when in arrays.keys() & ("before", "after")
        }
        if field in self._of_contacts and arrays["contacts"] is not self._table:
            self._table, self._contacts = (
                arrays["contacts"],
                self._read_contacts(arrays["contacts"]),
            )
            self._contact_list = self._contacts.as_list()
        if field in self._touch:
            values = self._touch[field].read(self._contacts, partial(self._around, when="before"))
        else:
            values = self._sensors.read(field) if field in self._sensors else self._forces(field)
        return np.where(arrays["stepped"], values, 0)

    def _read_contacts(self, table: np.ndarray) -> Contacts:
        return Contacts(table)

    def _request(self, field: str, out: np.ndarray, rows: Any, substep: int | None) -> None:
        self._table = None  # It is about to be filled again.
        super()._request(field, out, rows, substep)

    def _bodies(self, when: str, **state: np.ndarray) -> Kinematics:
        if when not in self._kinematics:
            self._kinematics[when] = Kinematics(self.scene, self.num_threads)
        for name, values in state.items():
            self._kinematics[when].update(name, values)
        return self._kinematics[when]

    def _around(self, field: str, when: str) -> np.ndarray:
        state = self._substep[when]
        return state[field] if field in state else self._bodies(when, **state).read(field).copy()

    def _collect_step(self) -> np.ndarray | None:
        failed = super()._collect_step()
        if _OVERFLOW.search(self._worker.output):
            raise CapacityError(
                "PhysX ran out of room for contacts on the GPU, and some were dropped. Raise"
                f" sim.nconmax, which is {_CONTACTS_PER_ROW} for each environment if unset."
            )
        return failed


class StageBackend(PhysxBackend):
    """All environments are one USD stage. A subclass names the file of its `Runtime`."""

    _world = Path(__file__).with_name("tensor_world.py")
    _runtime: Path

    def _export(self, folder: Path, description: dict[str, Any]) -> dict[str, Any]:
        path = folder / "scene.usda"
        path.write_text(stage_text(self.scene, self._parameters, description), encoding="utf-8")
        paths = geom_paths(self.scene, self._parameters.trees[0])
        return {"stage": path.name, "runtime": str(self._runtime), "geom_paths": paths}
