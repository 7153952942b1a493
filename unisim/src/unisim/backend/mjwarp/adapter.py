"""The `mjwarp` backend, on MuJoCo Warp."""

from __future__ import annotations

import dataclasses

import mujoco_warp as mjw
import torch
import warp as wp
from torch import Tensor

from unisim import (
    APPEARANCE_FIELDS,
    CONTACT_FIELDS,
    CONTACT_REDUCTIONS,
    FORCE_FIELDS,
    INPUT_FIELDS,
    SENSOR_PREFIX,
    STRUCTURE_FIELDS,
    TENDON_FIELDS,
    Camera,
    DomainRandomizationCapabilities,
    Rays,
    SceneCapabilities,
    StepCapture,
    TensorLifecycleCapabilities,
)
from unisim.backend.families.warp.base import WarpBackend
from unisim.backend.families.warp.graphs import WarpStepCapture
from unisim.backend.mjwarp.model import put_scene
from unisim.backend.mjwarp.rays import RayCaster
from unisim.backend.mjwarp.renderer import BatchRenderer
from unisim.backend.mjwarp.tensors import TorchViews, pose_geoms
from unisim.backend.toolkit import (
    MUJOCO_ARRAYS,
    SENSOR_KINDS,
    mujoco_model_array,
    randomizes_all,
    read_mujoco_data,
)
from unisim.math import cross

_SCENE = SceneCapabilities(
    fields=frozenset((*FORCE_FIELDS, *TENDON_FIELDS, "site_pos")),
    sensor_kinds=frozenset(SENSOR_KINDS),
    contact_fields=frozenset(CONTACT_FIELDS),
    contact_reductions=frozenset(CONTACT_REDUCTIONS),
    variants=True,
    height_field=True,
    terrain_boxes=True,
    rays=True,
)
_RANDOMIZATION = randomizes_all(also=STRUCTURE_FIELDS + APPEARANCE_FIELDS)
_BEHIND_CONSTANTS = ("body_mass", "body_inertia", "body_ipos", "dof_armature", *STRUCTURE_FIELDS)
"""The model fields from which the engine derives constants."""
_BEHIND_GEOM_POSES = {"body_local_pos", "body_local_quat", "geom_local_pos", "geom_local_quat"}

_KINEMATIC_SENSORS = (
    *("frame", "subtree", "jointpos", "jointvel", "gyro", "velocimeter"),
    *("magnetometer", "rangefinder", "camprojection", "insidesite", "clock"),
)
"""Prefixes of the sensor kinds that need nothing but the poses and velocities of bodies."""

_MEMORY = ("time", "qpos", "qvel", "act", "history", "plastic", "qacc_warmstart")


class MjwarpBackend(WarpBackend):
    """A substep is taken in two halves, so that a commit's forward pass serves as the first.

    The engine cannot run on some environments alone, and on CUDA a commit follows every step.
    """

    def get_scene_capabilities(self) -> SceneCapabilities:
        return _SCENE

    def get_dr_capabilities(self) -> DomainRandomizationCapabilities:
        return _RANDOMIZATION

    def get_tensor_capabilities(self) -> TensorLifecycleCapabilities:
        return dataclasses.replace(super().get_tensor_capabilities(), step_capture=True)

    def bind_step_capture(self) -> StepCapture:
        self._require_materialized("bind_step_capture")
        return WarpStepCapture(self._graphs, self._kind_of_step)

    def _kind_of_step(self) -> tuple[int, ...]:
        """All that the host decides a step's work by. Views and fields are only ever added."""
        bound, restarted = self._bound, self._reset._episode_fields
        return len(bound.views), len(bound.records), len(restarted), self._first_half_done

    def _build(self) -> None:
        scene, room = self.scene, self._capacity
        model = self._model = put_scene(scene, self.declared_fields.intersection(STRUCTURE_FIELDS))
        data = self._data = mjw.make_data(
            scene.model, self.num_envs, nconmax=room.nconmax, njmax=room.njmax
        )
        self._configure(model, data)
        # The engine never poses a static geom, so each environment would keep the first variant's.
        for name in ("geom_xpos", "geom_xquat"):
            poses = scene.per_row(lambda m, name=name: getattr(scene.default_data(m), name))  # type: ignore[misc]
            getattr(data, name).assign(poses.astype("float32"))
        # The same data, with room for the sensors of the state after a step.
        self._after = dataclasses.replace(data, sensordata=wp.zeros_like(data.sensordata))
        self._safe_qpos = wp.array(self._defaults.exact("qpos").astype("float32"), dtype=float)
        self._rows = wp.zeros(self.num_envs, dtype=bool)

        self._rows_view, self._sensors_after = map(
            wp.to_torch, (self._rows, self._after.sensordata)
        )
        self._data_views, self._model_views = TorchViews(data), TorchViews(model)
        self._model_views["gravity"] = wp.to_torch(model.opt.gravity)
        self._memory = {name: self._data_views[name] for name in _MEMORY}
        self._roots = torch.tensor(scene.model.body_rootid, dtype=torch.long, device=self.device)
        self._rays = RayCaster(scene.model, model, data, self._graphs)
        self._kinematics_suffice = not scene.model.ntendon and all(
            sensor.reads_forces or sensor.kind.startswith(_KINEMATIC_SENSORS)
            for sensor in self.info.sensors.values()
        )
        self._first_half_done = False
        # Were MuJoCo's own constants kept, the first write to one environment would round every
        # environment's.
        self._constants_stale = True

    # Hooks.

    def _advance(self, substeps: int, last: bool) -> None:
        for _ in range(substeps):
            if not self._first_half_done:
                self._graphs.run(self._first_half)
            self._graphs.run(self._second_half)
            self._first_half_done = False
        if last:
            self._graphs.run(self._update_kinematics)

    def _read(self, field: str, rows: Tensor | None) -> Tensor:
        views = self._data_views
        if field.startswith(SENSOR_PREFIX):
            sensor = self.info.sensors[field.removeprefix(SENSOR_PREFIX)]
            readings = views["sensordata"] if sensor.reads_forces else self._sensors_after
            return readings[:, sensor.adr : sensor.adr + sensor.width]
        values: Tensor = read_mujoco_data(field, views.__getitem__, self._roots, cross)
        return values

    def _write(self, field: str, rows: Tensor | None, values: Tensor) -> None:
        views = self._model_views
        if field in INPUT_FIELDS:
            self._data_views[MUJOCO_ARRAYS.get(field, field)].copy_(values)
        elif field in ("actuator_kp", "actuator_kd"):
            self._write_gain(field, values, views["actuator_gainprm"], views["actuator_biasprm"])
        else:
            views[mujoco_model_array(field)].copy_(values)
            self._constants_stale |= field in _BEHIND_CONSTANTS

    def _cast_rays(self, rays: Rays) -> tuple[Tensor, Tensor, Tensor]:
        return self._rays.cast(rays)

    def _color_renderer(self, camera: Camera) -> BatchRenderer:
        return BatchRenderer(self, camera)

    def _write_state(self, rows: Tensor, qpos: Tensor, qvel: Tensor) -> None:
        for name, values in (("qpos", qpos), ("qvel", qvel)):
            view = self._data_views[name]
            torch.where(rows[:, None], values, view, out=view)

    def _restart(self, rows: Tensor) -> None:
        super()._restart(rows)
        self._rows_view.copy_(rows)
        self._graphs.run(self._reset_rows)

    def _refresh(self, rows: Tensor | None, model_changed: bool) -> None:
        if self._constants_stale:
            self._graphs.run(self._set_constants)
            self._constants_stale = False
            if self.declared_fields & _BEHIND_GEOM_POSES:
                pose_geoms(self._model_views, self._data_views)
        self._first_half_done = bool(self._bound.forces)
        if self._first_half_done:
            self._graphs.run(self._first_half)
            self._find_forces_of(rows)
        else:
            self._graphs.run(self._update_kinematics)

    def _find_forces_of(self, rows: Tensor | None) -> None:
        # The solver passes over an environment with no constraints, so those of other environments
        # are hidden.
        counts = self._data_views["nefc"]
        true_counts = counts.clone()
        if rows is not None:
            counts.mul_(rows)
        self._graphs.run(self._find_forces)
        counts.copy_(true_counts)

    def _restore(self, state: dict[str, Tensor]) -> None:
        super()._restore(state)
        if self._first_half_done:  # As after any commit, which a captured step relies on.
            self._graphs.run(self._first_half)

    # The work that is recorded as graphs.

    def _first_half(self) -> None:
        mjw.step1(self._model, self._data)

    def _second_half(self) -> None:
        # Touch sensors add to what a commit's forward pass left.
        self._data.sensordata.zero_()
        mjw.step2(self._model, self._data)
        self._contain(self._safe_qpos, self._data.qpos, self._data.qvel)

    def _find_forces(self) -> None:
        """The second half without the integration, which alone moves the warm start."""
        model, data = self._model, self._data
        wp.copy(self._after.sensordata, data.sensordata)
        for stage in (mjw.fwd_actuation, mjw.fwd_acceleration, mjw.solve, mjw.sensor_acc):
            stage(model, data)

    def _update_kinematics(self) -> None:
        stages = (mjw.fwd_kinematics, mjw.com_vel, mjw.sensor_pos, mjw.sensor_vel)
        for stage in stages if self._kinematics_suffice else (mjw.step1,):
            stage(self._model, self._after)

    def _reset_rows(self) -> None:
        mjw.reset_data(self._model, self._data, self._rows)

    def _set_constants(self) -> None:
        mjw.set_const(self._model, self._data, restore=False)
