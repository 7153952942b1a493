"""Colour images of all environments at once, by MuJoCo Warp's ray tracer."""

from __future__ import annotations

import mujoco_warp as mjw
import torch
import warp as wp
from torch import Tensor

from unisim import APPEARANCE_FIELDS, STRUCTURE_FIELDS, Camera, SimBackend
from unisim.backend.families.warp.graphs import Graphs, explaining_memory
from unisim.backend.mjwarp.model import put_scene
from unisim.backend.mjwarp.tensors import TorchViews, pose_geoms
from unisim.backend.toolkit import POSE_FIELDS, model_to_draw, mujoco_model_array


class BatchRenderer:
    """Takes the pictures of one `Camera`, from the backend's published fields.

    It has a model of its own, so it works before the engine loads, and physics never sees looks.
    """

    def __init__(self, backend: SimBackend, camera: Camera) -> None:
        self._backend, self._camera = backend, camera
        self._settings: tuple[bool, bool, frozenset[str]] | None = None

    def take(self, textures: bool, shadows: bool) -> Tensor:
        backend, camera = self._backend, self._camera
        declared = backend.declared_fields.intersection(APPEARANCE_FIELDS + STRUCTURE_FIELDS)
        fields = frozenset({"cam_intrinsic", *declared})
        if self._settings != (textures, shadows, fields):
            self._build(textures, shadows, fields)
            self._settings = (textures, shadows, fields)
        model, data = self._model_views, self._data_views
        for field in POSE_FIELDS:
            data[field].copy_(backend.get_view(field))
        for field in fields:
            model[mujoco_model_array(field)].copy_(backend.get_view(field))
        model["cam_intrinsic"][:, camera.index, ::2] *= self._widening
        self._graphs.run(self._pose)
        pose_geoms(model, data)
        self._graphs.run(self._draw)
        blue_first = self._pixels.view(-1, camera.height, camera.width, 4)
        return blue_first[..., :3].flip(-1)

    def close(self) -> None:
        """Warp frees its arrays with the last reference to them."""

    @torch.inference_mode(False)
    def _build(self, textures: bool, shadows: bool, fields: frozenset[str]) -> None:
        scene, camera = self._backend.scene, self._camera
        self._graphs = Graphs(self._backend.device)
        with wp.ScopedDevice(self._graphs.device), explaining_memory():
            self._model = put_scene(scene, fields)
            self._data = mjw.make_data(scene.model, scene.num_envs, nconmax=0, njmax=0)
            self._context = mjw.create_render_context(
                model_to_draw(scene.model),
                scene.num_envs,
                cam_res=(camera.width, camera.height),
                render_rgb=True,
                render_depth=False,
                render_seg=False,
                use_textures=textures,
                use_shadows=shadows,
                enabled_geom_groups=list(camera.groups),
                cam_active=[camera.index],
                use_precomputed_rays=False,
                render_skybox=True,
            )
            wp.synchronize_device()
        self._context.light_attenuation_is_default &= "light_attenuation" not in fields
        self._model_views, self._data_views = TorchViews(self._model), TorchViews(self._data)
        self._pixels = wp.to_torch(self._context.rgb_data).view(torch.uint8)
        # The engine crops a sensor to the image's shape, where MuJoCo and the depth image stretch
        # it. So the sensor gets that shape, and the lens is widened alike.
        width, height = scene.model.cam_sensorsize[camera.index].tolist()
        self._widening = height * camera.width / (width * camera.height) if width else 1.0
        self._model_views["cam_sensorsize"][camera.index, 0] *= self._widening

    def _pose(self) -> None:
        for stage in (mjw.kinematics, mjw.com_pos, mjw.camlight):
            stage(self._model, self._data)

    def _draw(self) -> None:
        mjw.refit_bvh(self._model, self._data, self._context)
        mjw.render(self._model, self._data, self._context)
