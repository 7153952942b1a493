"""Composes a declared scene into MuJoCo models: one for each mix of variants in use."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import mujoco
import numpy as np
import torch
from torch import Tensor

from unisim.errors import InvalidRequestError, suggest
from unisim.scene.declarations import CameraSpec, EntitySpec, SceneSpec, SimOptions
from unisim.scene.describe import describe
from unisim.scene.entities import label, prepare_entity
from unisim.scene.info import SceneInfo
from unisim.scene.loading import one_line
from unisim.scene.sensors import add_sensor
from unisim.scene.terrain import add_terrain


class ComposedScene:
    """The source of every name, order, limit and default. Adapters build their scene from it.

    Attributes:
        spec: The declaration.
        models: One for each mix of variants, with no visual parts unless `spec.visual`. They share
            names and structure, and each has the keyframe `default`. Never edit them.
        row_model: `(num_envs,)`, the index in `models` of each environment.
        info: Metadata, with the numbers of `models[0]`.
    """

    def __init__(self, spec: SceneSpec, num_envs: int) -> None:
        if num_envs < 1:
            raise InvalidRequestError(f"A scene needs at least one environment, not {num_envs}.")
        names = [entity.name for entity in spec.entities]
        if not names or len(set(names)) < len(names) or any(not n or "/" in n for n in names):
            raise InvalidRequestError(
                f"A scene needs entities with distinct names that have no '/', but got {names}."
            )
        self.spec, self.num_envs = spec, num_envs
        table = np.stack([_assignment(entity, num_envs) for entity in spec.entities], axis=1)
        mixes, row_model = np.unique(table, axis=0, return_inverse=True)
        self._mixes: list[list[int]] = mixes.tolist()
        self.row_model: np.ndarray = row_model.reshape(-1)
        self.models = tuple(self.build(i)[1] for i in range(len(mixes)))
        self.info: SceneInfo = describe(self.model, names)
        if not self.model.nv:
            raise InvalidRequestError("Nothing in the scene can move: no entity has a joint.")
        for other in self.models[1:]:
            _check_same_structure(self.model, other)

    @property
    def model(self) -> mujoco.MjModel:
        """The first of `models`, and the only one unless entities have variants."""
        return self.models[0]

    def per_row(self, read: Callable[[mujoco.MjModel], np.ndarray]) -> np.ndarray:
        """`read` of each environment's model, as a read-only array `(num_envs, ...)`."""
        values = np.stack([np.asarray(read(model)) for model in self.models])
        if (values == values[0]).all():
            return np.broadcast_to(values[0], (self.num_envs, *values.shape[1:]))
        return values[self.row_model]

    def default_data(self, model: mujoco.MjModel) -> mujoco.MjData:
        """Plain MuJoCo's forward pass at the default state of one of `models`."""
        return self._default_data[self.models.index(model)]

    def site_jacobian(self, site: str, qpos: Tensor) -> tuple[Tensor, Tensor]:
        """The position of a site of `model` at `qpos`, and its Jacobian, in float64 on the CPU.

        The position is from the root of the site's entity. The Jacobian is `(6, nv)`: linear and
        then angular velocity. Both are along that root's axes. With `qpos` of the shape
        `(poses, nq)`, both have a first dimension for the poses.
        """
        # One `MjData` for all: thousands, among small results, leave gigabytes of holes in a heap.
        model, data = self.model, mujoco.MjData(self.model)
        index, poses = model.site(site).id, qpos.reshape(-1, model.nq).tolist()
        root = data.body(model.body_rootid[model.site_bodyid[index]])
        positions, jacobians = np.zeros((len(poses), 3)), np.zeros((len(poses), 2, 3, model.nv))
        for pose, position, jacobian in zip(poses, positions, jacobians, strict=True):
            data.qpos = pose
            mujoco.mj_fwdKinematics(model, data)
            mujoco.mj_jacSite(model, data, jacobian[0], jacobian[1], index)
            to_root = root.xmat.reshape(3, 3).T
            position[:] = to_root @ (data.site_xpos[index] - root.xpos)
            jacobian[:] = to_root @ jacobian
        return (
            torch.from_numpy(positions).view(*qpos.shape[:-1], 3),
            torch.from_numpy(jacobians).view(*qpos.shape[:-1], 6, model.nv),
        )

    @functools.cached_property
    def _default_data(self) -> list[mujoco.MjData]:
        datas = [mujoco.MjData(model) for model in self.models]
        for model, data in zip(self.models, datas, strict=True):
            mujoco.mj_resetDataKeyframe(model, data, 0)
            mujoco.mj_forward(model, data)
        return datas

    def build(self, index: int = 0, visual: bool = False) -> tuple[mujoco.MjSpec, mujoco.MjModel]:
        """A new spec and model like `models[index]`, with the visual parts if asked."""
        spec = mujoco.MjSpec()
        spec.modelname = "scene"
        entities = [
            prepare_entity(entity, variant, self.spec.terrain is not None)
            for entity, variant in zip(self.spec.entities, self._mixes[index], strict=True)
        ]
        _set_options(spec, self.spec.options)
        if self.spec.terrain is not None:
            add_terrain(spec, self.spec.terrain)
        for entity in entities:
            _set_options(entity.spec, self.spec.options)
            spec.attach(entity.spec, prefix=f"{entity.name}/", frame=spec.worldbody.add_frame())
        for sensor in self.spec.sensors:
            add_sensor(spec, sensor)
        for camera in self.spec.cameras:
            _add_camera(spec, camera)
        key = spec.add_key(name="default")
        try:
            if not (visual or self.spec.visual):
                _strip(spec)
            model = spec.compile()
        except ValueError as error:
            blamed = (e for e in self.spec.entities if f"'{e.name}/" in str(error))
            culprit = next((f"Entity {label(entity)}" for entity in blamed), "The scene")
            raise InvalidRequestError(f"{culprit} does not compile: {one_line(error)}") from None
        # Contacts are reported with the forces that they gave, so all belong to the last substep.
        contacts = model.sensor_type == mujoco.mjtSensor.mjSENS_CONTACT.value
        model.sensor_needstage[contacts] = mujoco.mjtStage.mjSTAGE_ACC.value
        info = describe(model, [entity.name for entity in entities])
        for entity in entities:
            entity.write_defaults(model, info)
        key.qpos, key.qvel, key.ctrl = model.key_qpos[0], model.key_qvel[0], model.key_ctrl[0]
        return spec, model

    def write_mjcf(
        self,
        folder: Path,
        index: int = 0,
        visual: bool = False,
        ctrl: Sequence[float] | None = None,
    ) -> Path:
        """Writes `model.xml` and its assets into `folder`. `ctrl` replaces the keyframe's."""
        spec, _ = self.build(index, visual)
        if ctrl is not None:
            spec.key("default").ctrl = ctrl
        text = spec.to_xml()
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in spec.assets.items():
            if name in text:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
        path = folder / "model.xml"
        path.write_text(text, encoding="utf-8")
        return path


def _assignment(entity: EntitySpec, num_envs: int) -> np.ndarray:
    count = len(entity.variants) + 1
    if entity.variant_assignment is None:
        return np.arange(num_envs) % count
    given = np.asarray(entity.variant_assignment)
    if (
        given.shape != (num_envs,)
        or given.dtype.kind != "i"
        or not np.isin(given, range(count)).all()
    ):
        raise InvalidRequestError(
            f"The variant assignment of entity '{entity.name}' must hold one whole number from 0"
            f" to {count - 1} for each of the {num_envs} environments."
        )
    return given


def _set_options(spec: mujoco.MjSpec, options: SimOptions) -> None:
    option = spec.option
    option.timestep, option.gravity = options.timestep, options.gravity
    option.integrator = getattr(mujoco.mjtIntegrator, f"mjINT_{options.integrator.upper()}")
    option.cone = getattr(mujoco.mjtCone, f"mjCONE_{options.cone.upper()}")
    option.iterations, option.ls_iterations = options.iterations, options.ls_iterations
    option.impratio = options.impratio
    spec.nconmax, spec.njmax = options.nconmax or -1, options.njmax or -1


def _add_camera(spec: mujoco.MjSpec, camera: CameraSpec) -> None:
    body = spec.body(camera.body)
    if body is None:
        hint = suggest(camera.body, [body.name for body in spec.bodies])
        raise InvalidRequestError(f"Camera '{camera.name}' is on no body '{camera.body}'. {hint}")
    added = body.add_camera(name=camera.name, pos=camera.pos, quat=camera.quat, fovy=camera.fovy)
    if camera.orthographic:
        added.proj = mujoco.mjtProjection.mjPROJ_ORTHOGRAPHIC


def _strip(spec: mujoco.MjSpec) -> None:
    """Drops what only a renderer needs: posing it costs a quarter of a quadruped's step."""
    sensed = {name for sensor in spec.sensors for name in (sensor.objname, sensor.refname)}
    for item in [*spec.lights, *spec.cameras]:
        if not item.name or item.name not in sensed:
            spec.delete(item)
    spec.discard_visual()


def _check_same_structure(first: mujoco.MjModel, other: mujoco.MjModel) -> None:
    for what, field in (
        ("names", "names"),
        ("body trees", "body_parentid"),
        ("joint types", "jnt_type"),
        ("geom types", "geom_type"),
        ("geom placement", "geom_bodyid"),
        ("actuated joints", "actuator_trnid"),
        ("collision meshes", "mesh_vert"),
    ):
        if not np.array_equal(getattr(first, field), getattr(other, field)):
            raise InvalidRequestError(
                f"The variants of an entity differ in their {what}. Variants may differ only in"
                " numbers, such as sizes, masses and gains."
            )
