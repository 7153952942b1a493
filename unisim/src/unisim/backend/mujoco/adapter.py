"""The `mujoco` backend, on `mujoco.batch`."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
from typing import Any

import mujoco
import numpy as np
import torch
from mujoco import batch as mjbatch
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
    CapacityError,
    DomainRandomizationCapabilities,
    HostBridge,
    Rays,
    SceneCapabilities,
    TensorLifecycleCapabilities,
)
from unisim.backend.toolkit import (
    MUJOCO_ARRAYS,
    SENSOR_KINDS,
    cast_in_batch,
    mujoco_model_array,
    point_velocities,
    randomizes_all,
)

_Stage, _Warning = mujoco.mjtStage, mujoco.mjtWarning
_OVERFLOWS = {
    "nconmax": _Warning.mjWARN_CONTACTFULL.value,
    "njmax": _Warning.mjWARN_CNSTRFULL.value,
}
_DIVERGENCES = [
    w.value for w in (_Warning.mjWARN_BADQPOS, _Warning.mjWARN_BADQVEL, _Warning.mjWARN_BADQACC)
]
_NONE, _POS, _VEL, _ACC = (
    getattr(_Stage, f"mjSTAGE_{name}").value for name in ("NONE", "POS", "VEL", "ACC")
)


def _disabling(*parts: str) -> int:
    return sum(getattr(mujoco.mjtDisableBit, f"mjDSBL_{part}").value for part in parts)


_NEEDLESS_FOR_SENSORS = _disabling("CONTACT", "EQUALITY", "FRICTIONLOSS", "ISLAND")
"""No sensor of a position or a velocity depends on these."""
_NEEDLESS_FOR_POSES = _NEEDLESS_FOR_SENSORS | _disabling("CONSTRAINT", "ACTUATION", "SENSOR")

_BEHIND_LINEAR_VELOCITY = ("cvel", "xpos", "subtree_com")
_BODIES_AT_ONCE = 4096
"""So that intermediate results stay in the cache."""

_RANDOMIZATION = randomizes_all(also=STRUCTURE_FIELDS + APPEARANCE_FIELDS)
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


class MujocoBackend(HostBridge):
    """One `mjData` for each thread: one for each environment would outgrow the cache.

    A step leaves poses one substep behind. A second pass, which finds no contacts, brings them up
    to date. It spoils the forces, so those are copied first.
    """

    def get_tensor_capabilities(self) -> TensorLifecycleCapabilities:
        return dataclasses.replace(super().get_tensor_capabilities(), packed_reset_mocap=True)

    def get_dr_capabilities(self) -> DomainRandomizationCapabilities:
        return _RANDOMIZATION

    def get_scene_capabilities(self) -> SceneCapabilities:
        return _SCENE

    def close(self) -> None:
        super().close()
        for name in ("_batch", "_array", "_flags", "_sources"):
            self.__dict__.pop(name, None)

    def _load(self) -> None:
        # Divergence and overflow are reported through the contract, not in a stray log file.
        logging = mujoco.MjLogConfig.get()
        logging.logto_console = logging.logto_file = False
        logging.set()

        model = copy.copy(self.scene.model)
        # MuJoCo computes every sensor at every substep. Each is switched on when it is bound.
        model.sensor_needstage[:] = _NONE
        self._batch = mjbatch.Batch(model, self.num_envs, self.num_threads)
        self._array = functools.cache(self._batch.bind)
        self._flags = self._batch.expand("opt.disableflags")
        self._usual_flags = model.opt.disableflags
        self._errors = np.zeros(self.num_envs, bool)
        self._stage, self._needless = _NONE, _NEEDLESS_FOR_POSES
        self._sources: dict[str, np.ndarray] = {}
        """The live array behind each bound field that needs no arithmetic."""
        self._forces: dict[str, np.ndarray] = {}
        """Copies of the `mjData` arrays that report the last substep."""
        self._recorded_columns: dict[tuple[str, ...], np.ndarray] = {}
        if len(self.scene.models) > 1:
            self._load_variants()
        self._batch.reset(stage=_NONE)
        first_rows = np.unique(self.scene.row_model, return_index=True)[1]
        self._blank_states = self._batch.state[first_rows]

    def _load_variants(self) -> None:
        first, *others = self.scene.models
        for name in sorted(mjbatch.MODEL_FIELDS):
            if name.startswith(("opt.", "key_")) or all(
                np.array_equal(getattr(first, name), getattr(model, name)) for model in others
            ):
                continue
            rows = self._batch.expand(name)
            values = self.scene.per_row(lambda model, name=name: getattr(model, name))  # type: ignore[misc]
            rows[...] = values[:, : rows.shape[1]]

    def _enable(self, field: str) -> None:
        name, stage = MUJOCO_ARRAYS.get(field, field), _POS
        columns: Any = slice(None)
        if field.startswith(SENSOR_PREFIX):
            sensor = self.scene.model.sensor(field.removeprefix(SENSOR_PREFIX))
            name, stage = "sensordata", int(sensor.needstage[0])
            columns = slice(sensor.adr[0], sensor.adr[0] + sensor.dim[0])
            self._batch.expand("sensor_needstage")[:, sensor.id] = stage
        elif field in ("body_lin_vel", "body_ang_vel"):
            name, stage, columns = "cvel", _VEL, slice(3)
        elif field == "tendon_velocity":
            stage = _VEL

        array = self._array(name)
        if field in self._bound.forces:
            array = self._forces.setdefault(name, array.copy())
        elif field not in ("qpos", "qvel"):
            self._stage = max(self._stage, stage)
            if name == "sensordata":
                self._needless = _NEEDLESS_FOR_SENSORS
        if field == "body_lin_vel":
            for behind in _BEHIND_LINEAR_VELOCITY:
                self._array(behind)
        else:
            self._sources[field] = array[..., columns]

    def _take_step(self, controls: np.ndarray, substeps: int) -> None:
        if controls.ndim == 2 and not self._bound.records:
            super()._take_step(controls, substeps)
        else:
            self._roll_out(controls if controls.ndim == 3 else controls[:, None], substeps)
            self._publish_step()

    def _advance(self, substeps: int, last: bool) -> None:
        try:
            self._batch.step(None, substeps)
        except mjbatch.SimulationError as error:
            self._errors[error.ids] = True
        self._finish_step()

    def _roll_out(self, controls: np.ndarray, substeps: int) -> None:
        """Takes all substeps in one call, with a control and the recorded sensors for each."""
        out = {}
        if self._bound.records:
            out["sensordata"] = np.empty((self.num_envs, substeps, self.scene.model.nsensordata))
        try:
            self._batch.rollout(substeps, controls, record=list(out), out=out)
        except mjbatch.SimulationError as error:
            self._errors[error.ids] = True
        if (counts := self._warning_counts()) is not None:
            # Any warning stops an environment short of its last substep.
            self._errors |= counts.any(1)
        for key in self._bound.records:
            with np.errstate(over="ignore", invalid="ignore"):
                self._mirrors[key][...] = out["sensordata"].take(self._columns(key[0]), axis=2)
        self._finish_step()

    def _columns(self, fields: tuple[str, ...]) -> np.ndarray:
        """Where some sensors lie in `sensordata`."""
        if fields not in self._recorded_columns:
            sensors = [self.info.sensors[field.removeprefix(SENSOR_PREFIX)] for field in fields]
            spans = [np.arange(sensor.adr, sensor.adr + sensor.width) for sensor in sensors]
            self._recorded_columns[fields] = np.concatenate(spans)
        return self._recorded_columns[fields]

    def _finish_step(self) -> None:
        self._keep_forces(slice(None))
        try:
            self._update_poses(None)
        except mjbatch.SimulationError as error:
            self._errors[error.ids] = True

    def _keep_forces(self, rows: Any) -> None:
        for name, kept in self._forces.items():
            kept[rows] = self._array(name)[rows]

    def _update_poses(self, ids: np.ndarray | None) -> None:
        if self._stage == _NONE:
            return
        self._flags.fill(self._usual_flags | self._needless)
        try:
            self._batch.forward(ids, self._stage)
        finally:
            self._flags.fill(self._usual_flags)

    def _failed(self) -> np.ndarray | None:
        # MuJoCo resets a diverged environment by itself, so only its warnings tell.
        counts = self._warning_counts()
        if counts is None and not np.count_nonzero(self._errors):
            return None
        return self._errors if counts is None else self._errors | counts[:, _DIVERGENCES].any(1)

    def _warning_counts(self) -> np.ndarray | None:
        warning = self._batch.warning
        return warning[..., 1] if np.count_nonzero(warning) else None

    def _check_capacity(self) -> None:
        counts = self._warning_counts()
        for setting, kind in _OVERFLOWS.items():
            if counts is not None and counts[:, kind].any():
                raise CapacityError(
                    f"Environment {counts[:, kind].argmax()} ran out of room for contacts or"
                    f" constraints, and some were dropped. Raise sim.{setting}, or leave it unset."
                )

    def _read(self, field: str, rows: Any) -> np.ndarray:
        if field == "body_lin_vel":
            return self._read_linear_velocities(rows)
        return self._sources[field][rows]

    def _read_linear_velocities(self, rows: Any) -> np.ndarray:
        # MuJoCo refers each body's velocity to the centre of mass of its whole tree.
        twists, origins, centres = (self._array(name)[rows] for name in _BEHIND_LINEAR_VELOCITY)
        roots, velocities = self.scene.model.body_rootid, np.empty(origins.shape, np.float32)
        step = max(1, _BODIES_AT_ONCE // len(roots))
        for start in range(0, len(origins), step):
            part = slice(start, start + step)
            arms = origins[part] - centres[part].take(roots, axis=1)
            out = velocities[part].reshape(-1, 3)
            point_velocities(twists[part].reshape(-1, 6), arms.reshape(-1, 3), out)
        return velocities

    def _write(self, field: str, rows: Any, values: np.ndarray) -> None:
        batch = self._batch
        if field in INPUT_FIELDS:
            self._array(MUJOCO_ARRAYS.get(field, field))[rows] = values
        elif field == "actuator_kp":
            servos = [a.kind == "position" for a in self.info.actuators]
            gain = batch.expand("actuator_gainprm")
            gain[rows, :, 0] = np.where(servos, values, gain[rows, :, 0])
            batch.expand("actuator_biasprm")[rows, :, 1] = -values
        elif field == "actuator_kd":
            batch.expand("actuator_biasprm")[rows, :, 2] = -values
        else:
            batch.expand("opt.gravity" if field == "gravity" else mujoco_model_array(field))[
                rows
            ] = values

    def _cast_rays(self, rays: Rays) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return cast_in_batch(self._batch, rays)

    def _write_state(self, rows: Any, qpos: np.ndarray, qvel: np.ndarray) -> None:
        self._array("qpos")[rows] = qpos
        self._array("qvel")[rows] = qvel

    def _restart(self, rows: Any) -> None:
        # This is all that `Batch.reset` would change, without waking its threads.
        self._batch.state[rows] = self._blank_states[self.scene.row_model[rows]]
        self._batch.warning[rows] = 0
        self._errors[rows] = False

    def _refresh(self, rows: Any, model_changed: bool) -> None:
        ids = None if isinstance(rows, slice) else rows
        # An environment that fails here fails again in its next step, which reports it.
        with contextlib.suppress(mjbatch.SimulationError):
            if model_changed:
                self._batch.set_const(ids)
            if self._forces:
                self._batch.forward(ids, _ACC)
            else:
                self._update_poses(ids)
        self._keep_forces(rows)

    def _save(self) -> dict[str, Tensor]:
        return {"state": torch.from_numpy(self._batch.state.copy())}

    def _restore(self, state: dict[str, Tensor]) -> None:
        self._batch.state[...] = state["state"].cpu().numpy()
