"""The value of every field at the default state, for each environment."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from unisim.backend.fields import (
    ALL_MODEL_FIELDS,
    SENSOR_PREFIX,
    read_mujoco_data,
    read_mujoco_model,
)

if TYPE_CHECKING:
    from unisim.scene.compose import ComposedScene


class Defaults:
    """Defaults from plain MuJoCo, so that they are known before any engine is loaded."""

    def __init__(self, scene: ComposedScene, device: torch.device) -> None:
        self._scene, self._device = scene, device
        self._exact: dict[str, np.ndarray] = {}
        self._tensors: dict[str, Tensor] = {}

    def exact(self, field: str) -> np.ndarray:
        """`(num_envs, ...)` in float64, read-only."""
        if field not in self._exact:
            self._exact[field] = self._scene.per_row(lambda model: self._read(field, model))
        return self._exact[field]

    def tensor(self, field: str) -> Tensor:
        """`(num_envs, ...)` in float32. Environments may share memory: never edit it."""
        if field not in self._tensors:
            self._tensors[field] = self.to_tensor(self.exact(field))
        return self._tensors[field]

    def to_tensor(self, rows: np.ndarray) -> Tensor:
        """A result of `ComposedScene.per_row` on the backend's device."""
        distinct = rows[:1] if rows.strides[0] == 0 else rows
        with torch.inference_mode(False):
            values = torch.from_numpy(distinct.astype(np.float32)).to(self._device)
            return values.expand(rows.shape)

    def _read(self, field: str, model: Any) -> np.ndarray:
        if field in ALL_MODEL_FIELDS:
            return read_mujoco_model(field, model)
        data = self._scene.default_data(model)
        if field.startswith(SENSOR_PREFIX):
            return np.array(data.sensor(field.removeprefix(SENSOR_PREFIX)).data)
        return np.array(read_mujoco_data(field, lambda n: getattr(data, n), model.body_rootid))
