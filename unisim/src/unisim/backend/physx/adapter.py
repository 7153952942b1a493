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
    ANY_TIME,
    DomainRandomizationCapabilities,
    SceneCapabilities,
    TensorLifecycleCapabilities,
)
from unisim.backend.features import refuse_features
from unisim.backend.fields import FORCE_FIELDS, MODEL_FIELDS
from unisim.backend.force_sensors import FORCE_SENSOR_KINDS, HostForceSensors
from unisim.backend.physx.kinematics import Kinematics
from unisim.backend.physx.limits import lacking_features
from unisim.backend.physx.parameters import Parameters
from unisim.backend.reset import STATE_LIMIT, Write
from unisim.backend.worker.bridge import WorkerBackend
from unisim.errors import CapacityError

if TYPE_CHECKING:
    from unisim.backend.profiles import TensorPlatformProfile
    from unisim.scene.compose import ComposedScene

_DR = DomainRandomizationCapabilities(
    fields=dict.fromkeys((*MODEL_FIELDS, "push", "body_wrench"), ANY_TIME)
)
_SCENE = SceneCapabilities(
    fields=frozenset(FORCE_FIELDS),
    sensor_kinds=FORCE_SENSOR_KINDS - {"contact"},
    variants=True,
    height_field=True,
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
        free = [joint.qvel_adr for joint in self.info.joints if joint.kind == "free"]
        self._root_dofs = [start + i for start in free for i in range(6)]
        self._sensors = HostForceSensors(self, None, self._motion, self._force_field)
        self._kinematics: dict[str, Kinematics] = {}

    @abc.abstractmethod
    def _export(self, folder: Path, description: dict[str, Any]) -> dict[str, Any]:
        """Writes the scene into `folder`, and returns what its `World` needs besides."""

    def get_tensor_capabilities(self) -> TensorLifecycleCapabilities:
        return dataclasses.replace(
            super().get_tensor_capabilities(), packed_reset_mocap=True, forces_after_reset=False
        )

    def get_dr_capabilities(self) -> DomainRandomizationCapabilities:
        return _DR

    def get_scene_capabilities(self) -> SceneCapabilities:
        return _SCENE

    def _prepare(self, folder: Path) -> dict[str, Any]:
        options = self.scene.spec.options
        contacts = self.num_envs * (options.nconmax or _CONTACTS_PER_ROW)
        description = self._parameters.describe() | {
            "world": str(self._world),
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

    # Writing.

    def _commit(self, writes: dict[str, Write], fresh: Tensor | None) -> None:
        for field, write in writes.items():
            if field.startswith("dof_") and write.values[:, self._root_dofs].any():
                raise self.unsupported(f"'{field}' on a free joint")
        super()._commit(writes, fresh)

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
        if field in self._bound.forces:
            return {"before": (nq + nv,), "after": (nq + nv,), "stepped": (1,)}
        return None if field in ("qpos", "qvel") else {"qpos": (nq,), "qvel": (nv,)}

    def _translate(self, field: str, arrays: Mapping[str, np.ndarray]) -> np.ndarray:
        if field not in self._bound.forces:
            return self._bodies("now", **arrays).read(field)
        self._substep = {
            when: dict(zip(("qpos", "qvel"), np.hsplit(arrays[when], [self.info.nq]), strict=True))
            for when in ("before", "after")
        }
        values = self._sensors.read(field) if field in self._sensors else self._force_field(field)
        return np.where(arrays["stepped"], values, 0)

    def _bodies(self, when: str, **state: np.ndarray) -> Kinematics:
        if when not in self._kinematics:
            self._kinematics[when] = Kinematics(self.scene, self.num_threads)
        for name, values in state.items():
            self._kinematics[when].update(name, values)
        return self._kinematics[when]

    def _force_field(self, field: str) -> np.ndarray:
        (before, after), servos = self._substep.values(), self._parameters.servos
        if field == "qacc":
            return np.asarray((after["qvel"] - before["qvel"]) / self.info.timestep)
        forces = servos.forces(self._parameters.fields["ctrl"], before["qpos"], before["qvel"])
        return forces if field == "actuator_force" else servos.on_joints(forces)

    def _motion(self, body: int) -> list[np.ndarray]:
        """A body's accelerations are its change of velocity over the last substep."""
        before, after = (self._bodies(when, **state) for when, state in self._substep.items())
        return [
            *(before.read(field)[:, body].copy() for field in ("body_quat", "body_ang_vel")),
            *(
                (after.read(field)[:, body] - before.read(field)[:, body]) / self.info.timestep
                for field in ("body_lin_vel", "body_ang_vel")
            ),
        ]

    def _collect_step(self) -> np.ndarray | None:
        failed = super()._collect_step()
        if _OVERFLOW.search(self._worker.output):
            raise CapacityError(
                "PhysX ran out of room for contacts on the GPU, and some were dropped. Raise"
                f" sim.nconmax, which is {_CONTACTS_PER_ROW} for each row if unset."
            )
        return failed
