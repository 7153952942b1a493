"""The `superdex` backend."""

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
    DomainRandomizationCapabilities,
    HostBridge,
    SceneCapabilities,
    TensorLifecycleCapabilities,
)
from unisim.backend.superdex.contacts import merge_contacts
from unisim.backend.toolkit import (
    ACTUATOR_FIELDS,
    FORCE_SENSOR_KINDS,
    FeatureUse,
    HostForceSensors,
    free_joint_fields,
    nonlinear_couplings,
    randomizes_all,
    refuse_features,
    refuse_on_free_joints,
    twisting_friction,
)

if TYPE_CHECKING:
    from unisim import ComposedScene, TensorPlatformProfile
    from unisim.backend.toolkit import ContactList

_SCENE = SceneCapabilities(
    fields=frozenset(FORCE_FIELDS),
    sensor_kinds=FORCE_SENSOR_KINDS,
    contact_fields=frozenset(CONTACT_FIELDS),
    contact_reductions=frozenset(CONTACT_REDUCTIONS),
    variants=True,
    height_field=True,
)


class SuperdexBackend(HostBridge):
    """One SuperDex scene for each environment, stepped by a pool of threads."""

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

    def get_tensor_capabilities(self) -> TensorLifecycleCapabilities:
        return dataclasses.replace(
            super().get_tensor_capabilities(), packed_reset_mocap=True, forces_after_reset=False
        )

    def get_dr_capabilities(self) -> DomainRandomizationCapabilities:
        return randomizes_all()

    def get_scene_capabilities(self) -> SceneCapabilities:
        return _SCENE

    def close(self) -> None:
        super().close()
        if engine := self.__dict__.pop("_engine", None):
            engine.close()

    def _load(self) -> None:
        from unisim.backend.superdex.engine import Engine

        self._engine = Engine(self.scene, self.num_threads)
        self._sensors = HostForceSensors(
            self, self._contact_list, self._motion, lambda field: self._read(field, slice(None))
        )

    def _enable(self, field: str) -> None:
        self._sensors.enable(field)

    def _contact_list(self) -> ContactList:
        if self._contacts is None:
            points = [self._engine.rows[row].contacts() for row in range(self.num_envs)]
            self._contacts = merge_contacts(points, self.scene.model.ngeom)
        return self._contacts

    def _motion(self, body: int) -> tuple[np.ndarray, ...]:
        engine, rows = self._engine, slice(None)
        (links, bodies), qacc = engine.poses(rows), engine.qacc(rows)
        qvel = engine.qvel(rows) - qacc * self.scene.model.opt.timestep
        pos, quat = bodies[:, body, :3], bodies[:, body, 3:]
        return quat, *engine.motion.acceleration(body, links, pos, qvel, qacc)

    def _advance(self, substeps: int, last: bool) -> None:
        self._contacts = None
        self._engine.advance(substeps)

    def _failed(self) -> np.ndarray:
        return self._engine.failed

    def _read(self, field: str, rows: Any) -> np.ndarray:
        engine = self._engine
        if field in ("qpos", "qvel", "qacc"):
            return np.asarray(getattr(engine, field)(rows))
        if field in FORCE_FIELDS:
            return np.asarray(engine.fields[field][rows] * engine.stepped[rows, None])
        if field in self._sensors:
            return np.asarray(self._sensors.read(field)[rows] * engine.stepped[rows, None])
        links, bodies = engine.poses(rows)
        if field in ("body_pos", "body_quat"):
            return bodies[..., :3] if field == "body_pos" else bodies[..., 3:]
        linear, angular = engine.motion.velocities(rows, links, bodies[..., :3], engine.qvel(rows))
        return linear if field == "body_lin_vel" else angular

    def _check_writes(self, writes: Mapping[str, Tensor]) -> None:
        refuse_on_free_joints(self, writes)

    def _write(self, field: str, rows: Any, values: np.ndarray) -> None:
        self._sensors.write(field, rows, values)
        (self._engine.servos if field in ACTUATOR_FIELDS else self._engine).write(
            field, rows, values
        )

    def _write_state(self, rows: Any, qpos: np.ndarray, qvel: np.ndarray) -> None:
        self._engine.write_state(rows, qpos, qvel)

    def _restart(self, rows: Any) -> None:
        self._engine.restart(rows)

    def _refresh(self, rows: Any, model_changed: bool) -> None:
        self._engine.apply()

    def _save(self) -> dict[str, Tensor]:
        return {name: torch.from_numpy(array) for name, array in self._engine.save().items()}

    def _restore(self, state: dict[str, Tensor]) -> None:
        self._engine.load({name: values.cpu().numpy() for name, values in state.items()})


def _lacks(m: mujoco.MjModel) -> Iterator[FeatureUse]:
    collides = (m.geom_contype | m.geom_conaffinity) != 0
    yield twisting_friction(m)
    ground = m.geom_type <= mujoco.mjtGeom.mjGEOM_HFIELD.value
    moves = m.body_treeid[m.geom_bodyid] >= 0
    yield "geom", "a plane or height field that moves", collides & ground & moves
    yield "body", "gravcomp", m.body_gravcomp
    carried = m.body_mocapid[m.body_rootid[m.jnt_bodyid]] >= 0
    yield "joint", "a joint in a kinematic entity", carried
    yield from free_joint_fields(m)

    couples = m.eq_type == mujoco.mjtEq.mjEQ_JOINT.value
    yield "equality", "connect or weld", ~couples
    yield nonlinear_couplings(m)
    apart = np.zeros(m.neq, bool)
    for i in np.flatnonzero(couples & (m.eq_obj2id >= 0)):
        apart[i] = np.ptp(m.body_rootid[m.jnt_bodyid[[m.eq_obj1id[i], m.eq_obj2id[i]]]])
    yield "equality", "a coupling between entities", apart
