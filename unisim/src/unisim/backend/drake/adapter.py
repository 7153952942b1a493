"""The `drake` backend."""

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
    INPUT_FIELDS,
    MODEL_FIELDS,
    SENSOR_PREFIX,
    DomainRandomizationCapabilities,
    HostBridge,
    SceneCapabilities,
    TensorLifecycleCapabilities,
)
from unisim.backend.drake.contacts import gather
from unisim.backend.drake.engine import Engine
from unisim.backend.drake.state import quat_from_matrix
from unisim.backend.toolkit import (
    FORCE_SENSOR_KINDS,
    ContactList,
    FeatureUse,
    HostForceSensors,
    free_joint_fields,
    nonlinear_couplings,
    randomizes_all,
    refuse_features,
    refuse_on_free_joints,
    shared_force_ranges,
    twisting_friction,
)

if TYPE_CHECKING:
    from unisim import ComposedScene, TensorPlatformProfile

_ALL = slice(None)
_NOT_ON_FREE_JOINTS = ("dof_armature", "dof_frictionloss")
_SCENE = SceneCapabilities(
    fields=frozenset(FORCE_FIELDS),
    sensor_kinds=FORCE_SENSOR_KINDS,
    contact_fields=frozenset(CONTACT_FIELDS),
    contact_reductions=frozenset(CONTACT_REDUCTIONS),
    variants=True,
    height_field=True,
)


class DrakeBackend(HostBridge):
    """A discrete `MultibodyPlant` with the SAP solver, and one `Simulator` for each environment."""

    def __init__(
        self,
        scene: ComposedScene,
        profile: TensorPlatformProfile,
        device: torch.device,
        num_threads: int,
    ) -> None:
        super().__init__(scene, profile, device, num_threads)
        refuse_features(self, _lacks)
        self._free = [joint for joint in self.info.joints if joint.kind == "free"]
        self._contacts: dict[bool, ContactList] = {}
        self._detailed = False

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
        self.__dict__.pop("_sensors", None)
        if engine := self.__dict__.pop("_engine", None):
            engine.pool.close()

    def _load(self) -> None:
        fields = {f: self._defaults.exact(f).copy() for f in (*INPUT_FIELDS, *MODEL_FIELDS)}
        self._engine = Engine(self.scene, fields, self.num_threads)
        self._sensors = HostForceSensors(
            self, self._contact_list, self._engine.motion, lambda field: self._read(field, _ALL)
        )

    def _enable(self, field: str) -> None:
        self._sensors.enable(field)
        self._engine.reads_poses |= field in ("body_pos", "body_quat")
        self._engine.reads_velocities |= field in ("body_lin_vel", "body_ang_vel")

    def _advance(self, substeps: int, last: bool) -> None:
        self._contacts.clear()
        self._engine.advance(substeps, last)

    def _failed(self) -> np.ndarray:
        return self._engine.failed

    def _read(self, field: str, rows: Any) -> np.ndarray:
        engine, layout = self._engine, self._engine.layout
        if field in self._sensors:
            sensor = self.info.sensor(field.removeprefix(SENSOR_PREFIX))
            self._detailed = sensor.contact_reduce != "netforce"
            return self._sensors.read(field)[rows] * engine.stepped[rows, None]
        match field:
            case "qpos":
                return layout.qpos(engine.state[rows])
            case "qvel":
                return layout.rates(engine.state[rows])
            case "body_pos":
                return engine.poses[rows, :, :, 3]
            case "body_quat":
                return self._body_quat(rows)
            case "body_ang_vel":
                return engine.velocities[rows, :, :3]
            case "body_lin_vel":
                return engine.velocities[rows, :, 3:]
            case "qacc":
                rates = engine.output("generalized_acceleration", self.info.nv, rows)
                return layout.rates(engine.state[rows], rates)
        efforts = engine.efforts(rows)
        if field == "qfrc_actuator":
            return engine.drives.on_joints(efforts, self.info.nv)
        return np.asarray(efforts / engine.drives.servos.gear[rows])

    def _body_quat(self, rows: Any) -> np.ndarray:
        quat = quat_from_matrix(self._engine.poses[rows, :, :, :3])
        qpos = self._read("qpos", rows)
        for joint in self._free:  # A root keeps the sign that it has in `qpos`.
            own = qpos[:, joint.qpos_adr + 3 : joint.qpos_adr + 7]
            quat[:, joint.body] *= np.sign((quat[:, joint.body] * own).sum(1, keepdims=True))
        return quat

    def _contact_list(self) -> ContactList:
        engine, detailed = self._engine, self._detailed
        if detailed not in self._contacts:
            self._contacts[detailed] = gather(engine.simulations, engine.stepped, detailed)
        return self._contacts[detailed]

    def _check_writes(self, writes: Mapping[str, Tensor]) -> None:
        refuse_on_free_joints(self, writes, _NOT_ON_FREE_JOINTS)
        for joint in self._free if "dof_damping" in writes else ():
            spin = slice(joint.qvel_adr + 3, joint.qvel_adr + 6)
            if writes["dof_damping"][:, spin].diff().any():
                raise self.unsupported(f"'dof_damping' that differs by axis on '{joint.name}'")

    def _write(self, field: str, rows: Any, values: np.ndarray) -> None:
        self._sensors.write(field, rows, values)
        self._engine.write(field, rows, values)

    def _write_state(self, rows: Any, qpos: np.ndarray, qvel: np.ndarray) -> None:
        self._engine.write_state(rows, self._engine.layout.state(qpos, qvel))

    def _restart(self, rows: Any) -> None:
        self._engine.restart(rows)

    def _refresh(self, rows: Any, model_changed: bool) -> None:
        self._engine.refresh(rows)

    def _save(self) -> dict[str, Tensor]:
        engine = self._engine
        centres = np.stack([simulation.centres for simulation in engine.simulations])
        arrays = {"state": engine.state, "failed": engine.failed, "centres": centres}
        return {name: torch.tensor(array) for name, array in arrays.items()}

    def _restore(self, state: dict[str, Tensor]) -> None:
        engine, saved = self._engine, {name: t.cpu().numpy() for name, t in state.items()}
        engine.failed[:] = saved["failed"]
        engine.write_state(_ALL, saved["state"])
        for simulation, centres in zip(engine.simulations, saved["centres"], strict=True):
            simulation.place_patches(centres)
        engine.refresh(_ALL)


def _lacks(m: mujoco.MjModel) -> Iterator[FeatureUse]:
    collides = (m.geom_contype | m.geom_conaffinity) != 0
    yield twisting_friction(m)
    carried = m.body_treeid[m.geom_bodyid] >= 0
    carried |= m.body_mocapid[m.body_rootid[m.geom_bodyid]] >= 0
    is_field = m.geom_type == mujoco.mjtGeom.mjGEOM_HFIELD.value
    yield "geom", "a height field that moves", collides & is_field & carried

    yield from free_joint_fields(m, _NOT_ON_FREE_JOINTS)
    yield "joint", "negative stiffness", m.jnt_stiffness < 0
    yield "joint", "negative damping", m.dof_damping[m.jnt_dofadr] < 0
    yield shared_force_ranges(m)

    biased = m.actuator_biastype != 0
    yield "actuator", "negative kp or kv", biased & (m.actuator_biasprm[:, 1:3] > 0).any(1)
    yield "actuator", "a gear of zero", m.actuator_gear[:, 0] == 0

    couples = m.eq_type == mujoco.mjtEq.mjEQ_JOINT.value
    yield nonlinear_couplings(m)
    yield "equality", "a joint held to a constant", couples & (m.eq_obj2id < 0)
    welds = m.eq_type == mujoco.mjtEq.mjEQ_WELD.value
    yield "equality", "a weld with no torquescale", welds & (m.eq_data[:, 10] == 0)
