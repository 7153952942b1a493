"""The `newton` backend, on Newton's `SolverMuJoCo`."""

from __future__ import annotations

import dataclasses
from typing import Any

import newton
import numpy as np
import torch
import warp as wp
from torch import Tensor

from unisim import (
    CONTACT_FIELDS,
    CONTACT_REDUCTIONS,
    FORCE_FIELDS,
    REQUIRED_FIELDS,
    SENSOR_PREFIX,
    SceneCapabilities,
    TensorLifecycleCapabilities,
)
from unisim.backend.families.warp.base import WarpBackend
from unisim.backend.newton.fidelity import check_import
from unisim.backend.newton.model import Layout, build_solver
from unisim.backend.newton.sensors import FORCE_SENSOR_KINDS, attach_force_sensors
from unisim.backend.newton.state import StateBridge
from unisim.math import matrix_from_quat

_SCENE = SceneCapabilities(
    fields=frozenset(FORCE_FIELDS),
    sensor_kinds=FORCE_SENSOR_KINDS,
    contact_fields=frozenset(CONTACT_FIELDS),
    contact_reductions=frozenset(CONTACT_REDUCTIONS),
    variants=True,
    height_field=True,
)
_Flags = newton.ModelFlags
_NOTICES = {
    **dict.fromkeys(("body_mass", "body_inertia", "body_ipos"), _Flags.BODY_INERTIAL_PROPERTIES),
    **dict.fromkeys(("dof_damping", "dof_frictionloss"), _Flags.JOINT_DOF_FORCE_PROPERTIES),
    **dict.fromkeys(
        ("actuator_kp", "actuator_kd", "actuator_forcerange"), _Flags.ACTUATOR_PROPERTIES
    ),
    "dof_armature": _Flags.JOINT_DOF_INERTIAL_PROPERTIES,
    "geom_friction": _Flags.SHAPE_PROPERTIES,
    "gravity": _Flags.MODEL_PROPERTIES,
}
"""What the solver must be told when a field is written."""


class NewtonBackend(WarpBackend):
    """State, controls and model fields live in Newton's arrays; forces are read from its solver."""

    def get_tensor_capabilities(self) -> TensorLifecycleCapabilities:
        # Newton finds forces only by stepping, and a trial step would follow every step on CUDA.
        return dataclasses.replace(super().get_tensor_capabilities(), forces_after_reset=False)

    def get_scene_capabilities(self) -> SceneCapabilities:
        return _SCENE

    def _build(self) -> None:
        scene = self.scene
        solver = self._solver = build_solver(scene, self._capacity)
        layout = Layout.of(scene, solver)
        check_import(scene, solver, layout)
        attach_force_sensors(scene, solver, layout)
        self._configure(solver.mjw_model, solver.mjw_data)
        model, data = self._model, self._data = solver.model, solver.mjw_data
        self._state, self._control = model.state(), model.control()
        defaults = {field: self._defaults.exact(field) for field in REQUIRED_FIELDS}
        self._bridge = StateBridge(scene, model, self._state, defaults)

        # Newton's mask has a last entry for what belongs to no world.
        self._fresh, self._moved = (wp.zeros(self.num_envs + 1, dtype=bool) for _ in range(2))
        self._fresh_view, self._moved_view = (
            wp.to_torch(a)[:-1] for a in (self._fresh, self._moved)
        )
        self._notices = 0

        self._arrays = self._share_arrays()
        self._forces = {f: wp.to_torch(getattr(data, f)) for f in (*FORCE_FIELDS, "sensordata")}
        self._memory = {
            "joint_q": wp.to_torch(self._state.joint_q),
            "joint_qd": wp.to_torch(self._state.joint_qd),
            "act": wp.to_torch(data.act),
            "qacc_warmstart": wp.to_torch(data.qacc_warmstart),
        }
        kinematic = np.flatnonzero(scene.model.body_mocapid >= 0)
        # Every body has one joint to its parent. A kinematic root is moved by that joint's frame.
        children = model.joint_child.numpy().tolist()
        self._mocap_joints, self._shapes, self._dofs, self._actuators = (
            torch.tensor(ids, dtype=torch.long, device=self.device)
            for ids in (
                [children.index(body - 1) for body in kinematic],
                *(layout.shapes, layout.solver["dof"], layout.solver["actuator"]),
            )
        )
        self._inertia_axes = matrix_from_quat(self.get_model_constant("body_iquat")[:, 1:])
        # Were the importer's tensors kept, the first write to one environment would round every
        # environment's.
        self._write("body_inertia", None, self.get_default("body_inertia"))

    def _share_arrays(self) -> dict[str, Tensor]:
        """Newton's writable arrays, environments first: by field, or else by their own names."""
        model, rows = self._model, self.num_envs
        arrays: dict[str, Any] = {
            "body_wrench": self._state.body_f,
            "body_mass": model.body_mass,
            "body_inertia": model.body_inertia,
            "body_ipos": model.body_com,
            "dof_armature": model.joint_armature,
            "dof_damping": model.joint_damping,
            "dof_frictionloss": model.joint_friction,
            "joint_X_p": model.joint_X_p,
            "mu": model.shape_material_mu,
            "mu_torsional": model.shape_material_mu_torsional,
            "mu_rolling": model.shape_material_mu_rolling,
        }
        if self.info.actuators:
            arrays["ctrl"] = self._control.mujoco.ctrl
            for name in ("actuator_gainprm", "actuator_biasprm", "actuator_forcerange"):
                arrays[name] = getattr(model.mujoco, name)
        views = {
            name: wp.to_torch(array).unflatten(0, (rows, len(array) // rows))
            for name, array in arrays.items()
        }
        return views | {"gravity": wp.to_torch(model.gravity)[:rows]}

    # Hooks.

    def _advance(self, substeps: int, last: bool) -> None:
        for _ in range(substeps):
            self._graphs.run(self._substep)
        if last:
            self._graphs.run(self._pull_state)

    def _read(self, field: str, rows: Tensor | None) -> Tensor:
        if field.startswith(SENSOR_PREFIX):
            sensor = self.info.sensors[field.removeprefix(SENSOR_PREFIX)]
            return self._forces["sensordata"][:, sensor.adr : sensor.adr + sensor.width]
        if field in FORCE_FIELDS:
            order = self._actuators if field == "actuator_force" else self._dofs
            return self._forces[field].index_select(1, order)
        return self._bridge.fields[field]

    def _write(self, field: str, rows: Tensor | None, values: Tensor) -> None:
        if not values.numel():
            return
        arrays = self._arrays
        self._notices |= _NOTICES.get(field, 0)
        if field in ("actuator_kp", "actuator_kd"):
            self._write_gain(field, values, arrays["actuator_gainprm"], arrays["actuator_biasprm"])
        elif field == "geom_friction":
            for i, name in enumerate(("mu", "mu_torsional", "mu_rolling")):
                arrays[name].index_copy_(1, self._shapes, values[..., i])
        elif field == "mocap_pos":
            arrays["joint_X_p"][..., :3].index_copy_(1, self._mocap_joints, values)
        elif field == "mocap_quat":
            xyzw = torch.nn.functional.normalize(values, dim=-1).roll(-1, -1)
            arrays["joint_X_p"][..., 3:].index_copy_(1, self._mocap_joints, xyzw)
        elif field == "body_inertia":
            # Not a matmul, which a trainer may have set to reduced precision.
            axes = self._inertia_axes
            terms = axes[..., :, None, :] * axes[..., None, :, :] * values[:, 1:, None, None, :]
            torch.sum(terms, -1, out=arrays[field])
        else:
            arrays[field].copy_(values[:, 1:] if field.startswith("body_") else values)
        if field == "body_ipos":
            # Newton would keep the velocity of the centre of mass, and so change the origin's.
            self._moved_view |= rows

    def _write_state(self, rows: Tensor, qpos: Tensor, qvel: Tensor) -> None:
        self._moved_view |= rows
        for name, values in (("qpos", qpos), ("qvel", qvel)):
            view = self._bridge.fields[name]
            torch.where(rows[:, None], values, view, out=view)

    def _restart(self, rows: Tensor) -> None:
        super()._restart(rows)
        self._fresh_view.copy_(rows)
        self._graphs.run(self._reset_rows)

    def _refresh(self, rows: Tensor | None, model_changed: bool) -> None:
        if self._notices:
            self._graphs.run(self._notify, self._notices)
            self._notices = 0
        self._graphs.run(self._push_state)

    # The work that is recorded as graphs.

    def _substep(self) -> None:
        bridge = self._bridge
        self._solver.step(self._state, self._state, self._control, None, self.info.timestep)
        self._contain(bridge.default_joint_q, bridge.joint_q, bridge.joint_qd)

    def _pull_state(self) -> None:
        self._bridge.pull_joints()
        self._bridge.pull_bodies()

    def _push_state(self) -> None:
        state = self._state
        self._bridge.push_joints(self._moved)
        self._moved.zero_()
        newton.eval_fk(self._model, state.joint_q, state.joint_qd, state)
        self._bridge.pull_bodies()

    def _reset_rows(self) -> None:
        self._solver.reset(self._state, self._fresh, flags=0)

    def _notify(self, flags: int) -> None:
        self._solver.notify_model_changed(flags)
