"""Body state from `qpos` and `qvel`. PhysX's own lags a write until the next step."""

from __future__ import annotations

import copy
from typing import Any

import mujoco
import numpy as np
from mujoco import batch as mjbatch

from unisim.backend.toolkit import STATE_LIMIT, read_mujoco_data
from unisim.scene.compose import ComposedScene

_VARIED = ("body_pos", "body_quat", "jnt_pos", "jnt_axis", "qpos0")


class Kinematics:
    """MuJoCo's forward kinematics, run again only for the environments whose state changed."""

    def __init__(self, scene: ComposedScene, num_threads: int) -> None:
        model, off = copy.copy(scene.model), mujoco.mjtDisableBit
        for part in ("CONSTRAINT", "CONTACT", "SENSOR", "ACTUATION", "SPRING", "DAMPER"):
            model.opt.disableflags |= getattr(off, f"mjDSBL_{part}").value
        self._batch, self._roots = (
            mjbatch.Batch(model, scene.num_envs, num_threads),
            model.body_rootid,
        )
        if len(scene.models) > 1:
            for name in _VARIED:
                self._batch.expand(name)[...] = scene.per_row(lambda m, n=name: getattr(m, n))  # type: ignore[misc]
        for name in ("xpos", "xquat", "cvel", "subtree_com"):
            self._batch.bind(name)
        self._stale = np.ones(scene.num_envs, bool)
        for name in ("mocap_pos", "mocap_quat"):
            self.update(name, scene.per_row(lambda m, n=name: getattr(scene.default_data(m), n)))  # type: ignore[misc]

    def update(self, name: str, values: np.ndarray, rows: Any = slice(None)) -> None:
        """Takes `qpos`, `qvel`, `mocap_pos` or `mocap_quat`."""
        # An environment beyond the limit is about to be flagged, and must only stay finite.
        held, values = self._batch.bind(name), np.clip(values, -STATE_LIMIT, STATE_LIMIT)
        self._stale[rows] |= (held[rows] != values).any(axis=tuple(range(1, held.ndim)))
        held[rows] = values

    def read(self, field: str) -> np.ndarray:
        """`body_pos`, `body_quat`, `body_lin_vel` or `body_ang_vel`, for all environments."""
        if self._stale.any():
            self._batch.forward(np.flatnonzero(self._stale), mujoco.mjtStage.mjSTAGE_VEL.value)
            self._stale[:] = False
        return np.asarray(read_mujoco_data(field, self._batch.bind, self._roots))
