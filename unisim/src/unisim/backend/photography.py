"""Colour images of every environment, by MuJoCo's renderer, from a backend's published fields."""

from __future__ import annotations

import copy

import mujoco
import numpy as np
import torch
from torch import Tensor

from unisim.backend.camera import NEAR, Camera
from unisim.backend.fields import APPEARANCE_FIELDS, STRUCTURE_FIELDS, mujoco_model_array
from unisim.backend.runtime.reader import BackendReader
from unisim.canvas import Canvas, light_up

_FAR = 100.0
POSE_FIELDS = ("qpos", "mocap_pos", "mocap_quat")
"""The state that an image depends on."""


def model_to_draw(model: mujoco.MjModel) -> mujoco.MjModel:
    """A copy, with the headlight and the clipping planes that every camera has."""
    model = copy.copy(model)
    light_up(model)
    model.vis.map.znear, model.vis.map.zfar = NEAR / model.stat.extent, _FAR / model.stat.extent
    return model


class Photographer:
    """Takes the pictures of one `Camera`."""

    def __init__(self, backend: BackendReader, camera: Camera) -> None:
        self._backend, self._size = backend, (camera.width, camera.height)
        self._camera, self._options = mujoco.MjvCamera(), mujoco.MjvOption()
        self._camera.type, self._camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, camera.index
        self._options.geomgroup[:] = np.isin(range(mujoco.mjNGROUP), camera.groups)
        self._options.sitegroup[:] = self._options.tendongroup[:] = 0
        self._studios = [_Studio(model, *self._size) for model in backend.scene.models]

    def take(self, textures: bool, shadows: bool) -> Tensor:
        backend, (width, height) = self._backend, self._size
        state = {field: backend.get_view(field).cpu().numpy() for field in POSE_FIELDS}
        looks = {
            mujoco_model_array(field): backend.get_view(field).cpu().numpy()
            for field in backend.declared_fields.intersection(APPEARANCE_FIELDS + STRUCTURE_FIELDS)
        }
        images = np.empty((backend.num_envs, height, width, 3), np.uint8)
        for row, variant in enumerate(backend.scene.row_model):
            studio = self._studios[variant]
            model, data, scene = studio.model, studio.data, studio.scene
            for target, arrays in ((data, state), (model, looks)):
                for name, values in arrays.items():
                    getattr(target, name)[...] = values[row]
            mujoco.mj_fwdKinematics(model, data)
            self._options.flags[mujoco.mjtVisFlag.mjVIS_TEXTURE] = textures
            everything = mujoco.mjtCatBit.mjCAT_ALL.value
            mujoco.mjv_updateScene(
                model, data, self._options, None, self._camera, everything, scene
            )
            scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = shadows
            images[row] = studio.canvas.draw(scene)
        return torch.from_numpy(images).to(backend.device)

    def close(self) -> None:
        for studio in self._studios:
            studio.canvas.close()


class _Studio:
    """A copy of one variant's model, to pose and to draw."""

    def __init__(self, model: mujoco.MjModel, width: int, height: int) -> None:
        self.model = model = model_to_draw(model)
        # A geom that lay on its body's origin may have been moved.
        model.geom_sameframe[:] = 0
        self.data, self.scene = mujoco.MjData(model), mujoco.MjvScene(model, model.ngeom + 1000)
        self.canvas = Canvas(model, width, height)
