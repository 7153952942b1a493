"""The `motrix` backend."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import mujoco
import numpy as np
import torch
from torch import Tensor

from unisim import (
    CONTACT_FIELDS,
    CONTACT_REDUCTIONS,
    FORCE_FIELDS,
    SENSOR_PREFIX,
    DomainRandomizationCapabilities,
    HostBridge,
    SceneCapabilities,
    TensorLifecycleCapabilities,
)
from unisim.backend.motrix.contacts import SensedPairs
from unisim.backend.toolkit import (
    ACCELERATION_KINDS,
    ACTUATION_KINDS,
    ACTUATOR_FIELDS,
    FORCE_SENSOR_KINDS,
    ContactList,
    FeatureUse,
    HostForceSensors,
    LastSubstep,
    Servos,
    free_joint_fields,
    randomizes_all,
    refuse_features,
    refuse_on_free_joints,
    shared_force_ranges,
    twisting_friction,
)

if TYPE_CHECKING:
    from unisim import ComposedScene, TensorPlatformProfile
    from unisim.backend.motrix.batch import Batch

_ALL = slice(None)
_SHARED_BY_ROWS = ("dof_damping", "actuator_forcerange")
_SCENE = SceneCapabilities(
    fields=frozenset((*FORCE_FIELDS, "site_pos")),
    sensor_kinds=FORCE_SENSOR_KINDS | {"touch"},
    contact_fields=frozenset(CONTACT_FIELDS),
    contact_reductions=frozenset(CONTACT_REDUCTIONS),
    variants=True,
    height_field=True,
)
_MOTION = ("body_quat", "body_ang_vel", "body_lin_vel")


def _lacks(m: Any) -> Iterator[FeatureUse]:
    yield from free_joint_fields(m)
    yield shared_force_ranges(m)
    # Newton's solver often stalls on them in float32, with forces that are off by kilonewtons.
    yield twisting_friction(m)
    yield "body", "a kinematic entity of several bodies", m.body_mocapid[m.body_parentid] >= 0
    touched = m.sensor_objid[m.sensor_type == mujoco.mjtSensor.mjSENS_TOUCH.value]
    oval = m.site_type == mujoco.mjtGeom.mjGEOM_ELLIPSOID.value
    yield "site", "a touch sensor in an ellipsoid", oval & np.isin(range(m.nsite), touched)
    yield "actuator", "negative stiffness or damping", m.actuator_biasprm[:, 1:3] > 0


class MotrixBackend(HostBridge):
    """MotrixSim, with one batch for each mix of variants."""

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
        self._batches: list[Batch] = []

    def get_tensor_capabilities(self) -> TensorLifecycleCapabilities:
        return dataclasses.replace(
            super().get_tensor_capabilities(), packed_reset_mocap=True, forces_after_reset=False
        )

    def get_dr_capabilities(self) -> DomainRandomizationCapabilities:
        return randomizes_all(but=_SHARED_BY_ROWS)

    def get_scene_capabilities(self) -> SceneCapabilities:
        return _SCENE

    def close(self) -> None:
        super().close()
        self._batches, self._contacts = [], None
        for name in ("_sensors", "_forces"):
            self.__dict__.pop(name, None)

    def _load(self) -> None:
        from unisim.backend.motrix.batch import Batch
        from unisim.backend.motrix.build import is_panic, start_threads

        start_threads(self.num_threads)
        scene, self._sensed, self._servos = self.scene, SensedPairs(self), Servos(self.scene)
        servos = [actuator.kind == "position" for actuator in self.info.actuators]
        self._place = np.zeros(self.num_envs, np.int64)
        for i, model in enumerate(scene.models):
            rows = np.flatnonzero(scene.row_model == i)
            self._place[rows] = np.arange(len(rows))
            try:
                self._batches.append(Batch(model, len(rows), self._sensed, servos))
            except BaseException as error:
                if not (is_panic(error) or isinstance(error, RuntimeError)):
                    raise
                raise self.unsupported(f"this model, which it cannot load: {error}") from error
        self._ctrl = np.zeros((self.num_envs, len(servos)))
        # Motrix solves for velocities, and keeps no accelerations.
        last = LastSubstep(self._around, self._ctrl, self._servos, self.info.timestep)
        self._forces = last.forces
        self._sensors = HostForceSensors(self, self._contact_list, last.motion, last.forces)
        self._stepped = np.zeros(self.num_envs, bool)

    def _split(self, rows: Any) -> Iterator[tuple[Batch, Any, Any]]:
        """Each batch that has some of `rows`, where they are in it, and where in `rows`."""
        if len(self._batches) == 1:
            yield self._batches[0], rows, _ALL
            return
        for i, batch in enumerate(self._batches):
            part = np.flatnonzero(self.scene.row_model[rows] == i)
            if len(part):
                yield batch, self._place[rows][part], part

    def _enable(self, field: str) -> None:
        self._sensors.enable(field)
        is_sensor = field.startswith(SENSOR_PREFIX)
        kind = self.info.sensor(field.removeprefix(SENSOR_PREFIX)).kind if is_sensor else field
        for batch in self._batches:
            if kind in ACCELERATION_KINDS:
                batch.enable(_MOTION, before=_MOTION)
            elif kind in FORCE_FIELDS or kind in ACTUATION_KINDS:
                batch.enable((), before=("qpos", "qvel"))
            else:
                batch.enable(["pairs" if kind == "contact" else field], before=())

    def _advance(self, substeps: int, last: bool) -> None:
        self._contacts, self._stepped[:] = None, True
        for batch in self._batches:
            batch.advance(substeps)

    def _failed(self) -> np.ndarray:
        failed = np.empty(self.num_envs, bool)
        for batch, _, part in self._split(_ALL):
            failed[part] = batch.failed
        return failed

    def _read(self, field: str, rows: Any) -> np.ndarray:
        if field not in self._bound.forces:
            return self._gather(field, rows)
        if field in self._sensors:
            values = self._sensors.read(field)
        elif field in FORCE_FIELDS:
            values = self._forces(field)
        else:
            touch = self.info.sensor(field.removeprefix(SENSOR_PREFIX))
            values = np.minimum(self._gather(field), touch.cutoff or np.inf)
        return np.where(self._stepped[rows, None], values[rows], 0)

    def _gather(self, field: str, rows: Any = _ALL, when: str = "now") -> np.ndarray:
        parts: list[tuple[Any, np.ndarray]] = [
            (part, getattr(batch, when).read(field, own)) for batch, own, part in self._split(rows)
        ]
        if len(parts) == 1:
            return parts[0][1]
        values = np.empty((len(self._place[rows]), *parts[0][1].shape[1:]), np.float32)
        for part, some in parts:
            values[part] = some
        return values

    def _around(self, field: str, when: str) -> np.ndarray:
        return self._gather(field, when="now" if when == "after" else when)

    def _contact_list(self) -> ContactList:
        if self._contacts is None:
            # An environment that blew up may touch everything at once, which more room would not
            # mend.
            self._contacts = self._sensed.contacts(self._gather("pairs"), ~self._failed())
        return self._contacts

    def _check_writes(self, writes: Mapping[str, Tensor]) -> None:
        # Motrix ignores these without a word, so they are refused before anything changes.
        if "body_inertia" in writes:
            moments = writes["body_inertia"]
            for body in (2 * moments.amax(-1) > moments.sum(-1) * (1 + 1e-6)).nonzero()[:1, 1]:
                raise self.unsupported(
                    f"an inertia of '{self.info.bodies[body].name}' in which one moment exceeds"
                    " the other two together"
                )
        refuse_on_free_joints(self, writes)

    def _write(self, field: str, rows: Any, values: np.ndarray) -> None:
        if field == "ctrl":
            self._ctrl[rows] = values
        elif field in ACTUATOR_FIELDS:
            self._servos.write(field, rows, values)
        self._sensors.write(field, rows, values)
        for batch, own, part in self._split(rows) if values.size else ():
            batch.write(field, own, values[part])

    def _write_state(self, rows: Any, qpos: np.ndarray, qvel: np.ndarray) -> None:
        for batch, own, part in self._split(rows):
            batch.write_state(own, qpos[part], qvel[part])

    def _restart(self, rows: Any) -> None:
        self._stepped[rows] = False
        for batch, own, _ in self._split(rows):
            batch.failed[own] = False

    def _refresh(self, rows: Any, model_changed: bool) -> None:
        for batch, own, _ in self._split(rows):
            batch.refresh(None if isinstance(own, slice) else own)
