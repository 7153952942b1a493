"""The `mujoco` backend, on `mujoco.batch`."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
from typing import Any

import mujoco
import numpy as np
import torch
from mujoco import batch as mjbatch
from torch import Tensor

from unisim.backend.capabilities import (
    DomainRandomizationCapabilities,
    SceneCapabilities,
    TensorLifecycleCapabilities,
    randomizes_all,
)
from unisim.backend.fields import (
    FORCE_FIELDS,
    INPUT_FIELDS,
    MUJOCO_ARRAYS,
    SENSOR_PREFIX,
    read_mujoco_data,
)
from unisim.backend.host import HostBridge
from unisim.errors import CapacityError
from unisim.scene.declarations import CONTACT_FIELDS, CONTACT_REDUCTIONS
from unisim.scene.sensors import SENSOR_KINDS

_Stage, _Warning = mujoco.mjtStage, mujoco.mjtWarning
_OVERFLOWS = {
    "nconmax": _Warning.mjWARN_CONTACTFULL.value,
    "njmax": _Warning.mjWARN_CNSTRFULL.value,
}
_DIVERGENCES = [
    w.value for w in (_Warning.mjWARN_BADQPOS, _Warning.mjWARN_BADQVEL, _Warning.mjWARN_BADQACC)
]

_SCENE = SceneCapabilities(
    fields=frozenset((*FORCE_FIELDS, "site_pos")),
    sensor_kinds=frozenset(SENSOR_KINDS),
    contact_fields=frozenset(CONTACT_FIELDS),
    contact_reductions=frozenset(CONTACT_REDUCTIONS),
    variants=True,
    height_field=True,
)


class MujocoBackend(HostBridge):
    """One `mjData` for each thread: one for each row is slower, since it outgrows the cache."""

    def get_tensor_capabilities(self) -> TensorLifecycleCapabilities:
        return dataclasses.replace(super().get_tensor_capabilities(), packed_reset_mocap=True)

    def get_dr_capabilities(self) -> DomainRandomizationCapabilities:
        return randomizes_all()

    def get_scene_capabilities(self) -> SceneCapabilities:
        return _SCENE

    def close(self) -> None:
        super().close()
        self.__dict__.pop("_batch", None)

    def _load(self) -> None:
        # Divergence and overflow are reported through the contract, not in a stray log file.
        logging = mujoco.MjLogConfig.get()
        logging.logto_console = logging.logto_file = False
        logging.set()

        model = copy.copy(self.scene.model)
        # MuJoCo computes every sensor at every substep. Each is switched on when it is bound.
        model.sensor_needstage[:] = _Stage.mjSTAGE_NONE.value
        self._batch = mjbatch.Batch(model, self.num_envs, self.num_threads)
        self._errors = np.zeros(self.num_envs, bool)
        self._stage = _Stage.mjSTAGE_NONE.value
        if len(self.scene.models) > 1:
            self._load_variants()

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
        if field.startswith(SENSOR_PREFIX):
            sensor = self.scene.model.sensor(field.removeprefix(SENSOR_PREFIX)).id
            stage = self.scene.model.sensor_needstage[sensor]
            self._batch.expand("sensor_needstage")[:, sensor] = stage
        self._read(field, slice(0))  # Binds the arrays behind the field.
        if field not in ("qpos", "qvel") and field not in self._bound.forces:
            self._stage = _Stage.mjSTAGE_VEL.value

    def _advance(self, substeps: int, last: bool) -> None:
        try:
            self._batch.step(None, substeps, self._stage if last else _Stage.mjSTAGE_NONE.value)
        except mjbatch.SimulationError as error:
            self._errors[error.ids] = True

    def _failed(self) -> np.ndarray | None:
        # MuJoCo resets a diverged row by itself, so only its warnings tell.
        counts = self._warning_counts()
        if counts is None and not self._errors.any():
            return None
        return self._errors if counts is None else self._errors | counts[:, _DIVERGENCES].any(1)

    def _warning_counts(self) -> np.ndarray | None:
        warning = self._batch.warning
        return warning[..., 1] if warning.any() else None

    def _check_capacity(self) -> None:
        counts = self._warning_counts()
        for setting, kind in _OVERFLOWS.items():
            if counts is not None and counts[:, kind].any():
                raise CapacityError(
                    f"Row {counts[:, kind].argmax()} ran out of room for contacts or constraints,"
                    f" and some were dropped. Raise sim.{setting}, or leave it unset."
                )

    def _read(self, field: str, rows: Any) -> np.ndarray:
        if field.startswith(SENSOR_PREFIX):
            sensor = self.info.sensors[field.removeprefix(SENSOR_PREFIX)]
            return self._batch.bind("sensordata")[rows, sensor.adr : sensor.adr + sensor.width]
        return read_mujoco_data(
            field, lambda name: self._batch.bind(name)[rows], self.scene.model.body_rootid
        )

    def _write(self, field: str, rows: Any, values: np.ndarray) -> None:
        batch = self._batch
        if field in INPUT_FIELDS:
            batch.bind(MUJOCO_ARRAYS.get(field, field))[rows] = values
        elif field == "actuator_kp":
            servos = [a.kind == "position" for a in self.info.actuators]
            gain = batch.expand("actuator_gainprm")
            gain[rows, :, 0] = np.where(servos, values, gain[rows, :, 0])
            batch.expand("actuator_biasprm")[rows, :, 1] = -values
        elif field == "actuator_kd":
            batch.expand("actuator_biasprm")[rows, :, 2] = -values
        else:
            batch.expand("opt.gravity" if field == "gravity" else field)[rows] = values

    def _write_state(self, rows: Any, qpos: np.ndarray, qvel: np.ndarray) -> None:
        self._batch.bind("qpos")[rows] = qpos
        self._batch.bind("qvel")[rows] = qvel

    def _restart(self, rows: Any) -> None:
        self._batch.reset(rows, stage=_Stage.mjSTAGE_NONE.value)
        self._errors[rows] = False

    def _refresh(self, rows: Any, model_changed: bool) -> None:
        ids = None if isinstance(rows, slice) else rows
        stage = _Stage.mjSTAGE_ACC.value if self._bound.forces else self._stage
        # A row that fails here fails again in its next step, which reports it.
        with contextlib.suppress(mjbatch.SimulationError):
            if model_changed:
                self._batch.set_const(ids)
            if stage != _Stage.mjSTAGE_NONE.value:
                self._batch.forward(ids, stage)

    def _save(self) -> dict[str, Tensor]:
        return {"state": torch.from_numpy(self._batch.state.copy())}

    def _restore(self, state: dict[str, Tensor]) -> None:
        self._batch.state[...] = state["state"].cpu().numpy()
