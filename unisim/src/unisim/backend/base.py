"""`SimBackend`, the only door to an engine."""

from __future__ import annotations

import abc
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

import torch
from torch import Tensor

from unisim.backend.camera import Camera, ColorRenderer
from unisim.backend.capabilities import (
    When,
)
from unisim.backend.fields import (
    ALL_MODEL_FIELDS,
    APPEARANCE_FIELDS,
    INPUT_FIELDS,
    RANDOMIZED_FIELDS,
    SENSOR_PREFIX,
    STRUCTURE_FIELDS,
)
from unisim.backend.hooks import Array, EngineHooks
from unisim.backend.rays import RayHits
from unisim.backend.runtime.casting import cast_at_default_state, checked_rays
from unisim.backend.runtime.derived import body_state_recipe
from unisim.backend.runtime.jacobian import jacobian_recipe
from unisim.backend.runtime.publication import Publication, find_recipe, reads_forces
from unisim.backend.runtime.reader import BackendReader
from unisim.backend.runtime.reset import PackedReset
from unisim.backend.runtime.rows import Rows, resolve_rows
from unisim.backend.runtime.scene_reset import EntityState, SceneResetRequest, stage_entity_state
from unisim.backend.runtime.staging import Write
from unisim.backend.views import HeightScanner, SensorView
from unisim.errors import InvalidRequestError, suggest
from unisim.scene.declarations import ObjectRef

if TYPE_CHECKING:
    from unisim.backend.capture import StepCapture
    from unisim.backend.profiles import TensorPlatformProfile
    from unisim.scene.compose import ComposedScene

_APPEARANCE = frozenset(APPEARANCE_FIELDS)


class SimBackend(BackendReader, EngineHooks[Array]):
    """`num_envs` environments of one scene. Make one with `create_backend`.

    Views are float32 tensors on `device`, with environments first. The backend owns them: each
    keeps its storage for the backend's life, is refilled by every step and commit, and must not be
    edited. They may be bound at any time, and show the default state until `materialize`.

    Adapters subclass `HostBridge` or `DeviceBackend`, not this class.
    """

    def __init__(
        self,
        scene: ComposedScene,
        profile: TensorPlatformProfile,
        device: torch.device,
        num_threads: int,
    ) -> None:
        super().__init__(scene, profile, device, num_threads)
        self.is_materialized = False
        self._bound = Publication()
        self._reset = PackedReset(self, self._commit)
        self._scanners: dict[tuple[Any, ...], HeightScanner] = {}
        self._cameras: list[Camera] = []
        # Published as 0 or 1, so that it crosses from the host with the other fields.
        self._diverged_flags = self._allocate("diverged", torch.zeros(self.num_envs))
        self.diverged = torch.zeros(self.num_envs, dtype=torch.bool, device=device)
        """A mask. A diverged environment reads as the default state until its next episode."""

    def get_entity_default_state(self, entity: str) -> EntityState:
        """A copy of each environment's default state of `entity`."""
        info = self.info.entity(entity)
        pos, quat, lin_vel, ang_vel = (
            self.get_default(f"body_{part}")[:, info.bodies[0]]
            for part in ("pos", "quat", "lin_vel", "ang_vel")
        )
        return EntityState(
            root_pose=torch.cat([pos, quat], dim=-1),
            root_velocity=torch.cat([lin_vel, ang_vel], dim=-1),
            joint_pos=self.get_default("qpos")[:, info.joint_qpos].clone(),
            joint_vel=self.get_default("qvel")[:, info.joint_qvel].clone(),
        )

    # Views.

    def get_view(self, field: str) -> Tensor:
        """The view of a field, such as `qpos`, `body_lin_vel`, `site_pos` or `body_mass`."""
        view = self._bound.views.get(field)
        return self._bind(field) if view is None else view

    def get_joint_state(self, entity: str) -> tuple[Tensor, Tensor]:
        """Views of the positions and velocities of an entity's hinges and slides."""
        info = self.info.entity(entity)
        return self.get_view("qpos")[:, info.joint_qpos], self.get_view("qvel")[:, info.joint_qvel]

    def get_body_state(self, entity: str, frame: Literal["world", "base"] = "world") -> Tensor:
        """A view `(num_envs, bodies, 13)` of position, quaternion, linear and angular velocity.

        In the `base` frame, poses are relative to the entity's root, and velocities are the
        world's, written in the root's axes.
        """
        if frame not in ("world", "base"):
            raise InvalidRequestError(f"The frame must be 'world' or 'base', not '{frame}'.")
        key, bodies = f"{frame}:{entity}", self.info.entity(entity).bodies
        if key not in self._bound.views:
            with torch.inference_mode(False):
                self._bound.add_derived(key, body_state_recipe(self, bodies, frame == "base"))
        return self._bound.views[key]

    def get_root_state(self, entity: str) -> Tensor:
        """A view `(num_envs, 13)` of the root body, in the world frame."""
        return self.get_body_state(entity)[:, 0]

    @torch.inference_mode(False)
    def get_jacobian(self, frame: ObjectRef) -> Tensor:
        """A view `(num_envs, 6, nv)` that takes `qvel` to the velocity of a body, site or geom.

        Its rows are the linear velocity of the frame's origin, and then the angular velocity, both
        in the world frame.
        """
        key = f"jacobian:{frame.type}:{frame.name}"
        if key not in self._bound.views:
            self._bound.add_derived(key, jacobian_recipe(self, frame))
        return self._bound.views[key]

    @torch.inference_mode(False)
    def bind_sensor_data(self, names: Sequence[str], substeps: int | None = None) -> SensorView:
        """A view of the named sensors.

        With `substeps`, it holds the reading of each substep of the last step, oldest first,
        and zeros from a new episode until its first step. That needs sensors of forces or
        contacts, and every later step must take that many substeps.
        """
        if isinstance(names, str) or not names:
            raise InvalidRequestError(f"Give a list of one or more sensor names, not {names!r}.")
        widths = tuple(self.info.sensor(name).width for name in names)
        fields = tuple(SENSOR_PREFIX + name for name in names)
        parts, bound = [self.get_view(field) for field in fields], self._bound
        if substeps is None:
            key = "+".join(fields)  # That of one sensor is its field, which is bound by now.
            if key not in bound.views:
                bound.add_derived(key, lambda: torch.cat(parts, dim=-1))
            return SensorView(tuple(names), widths, bound.views[key])
        for name, field in zip(names, fields, strict=True):
            if field not in bound.forces:
                raise self.unsupported(f"a reading of sensor '{name}' for each substep")
        if (fields, substeps) not in bound.records:
            zeros = torch.zeros(self.num_envs, substeps, sum(widths))
            bound.records[fields, substeps] = self._allocate((fields, substeps), zeros)
        return SensorView(tuple(names), widths, bound.records[fields, substeps])

    def bind_height_scanner(
        self,
        frame: ObjectRef | Sequence[ObjectRef],
        offsets: Tensor,
        alignment: Literal["yaw", "world", "base"] = "yaw",
    ) -> HeightScanner:
        """A scanner of the terrain under `offsets` `(P, 2)`, carried by a body, site or geom.

        With a list of frames, each carries the pattern, and scans have a dimension for them.
        """
        terrain, single = self.scene.spec.terrain, isinstance(frame, ObjectRef)
        frames = (frame,) if isinstance(frame, ObjectRef) else tuple(frame)
        if terrain is None:
            raise InvalidRequestError("A height scanner needs a terrain, and the scene has none.")
        for ref in frames:
            self.info.body_of(ref)  # It refuses what cannot be followed.
        if alignment not in ("yaw", "world", "base"):
            hint = suggest(alignment, ("yaw", "world", "base"))
            raise InvalidRequestError(f"Unknown scanner alignment '{alignment}'. {hint}")
        if offsets.ndim != 2 or offsets.shape[1] != 2 or not offsets.isfinite().all():
            raise InvalidRequestError("Scanner offsets must be finite, with shape (points, 2).")

        def views(part: str) -> list[Tensor]:
            found = [(ref.type, self.info.index(ref.type, ref.name)) for ref in frames]
            return [self.get_view(f"{kind}_{part}")[:, index] for kind, index in found]

        key = (frames, single, alignment, *offsets.flatten().tolist())
        if key not in self._scanners:
            turns = alignment != "world" and bool(offsets.any())
            self._scanners[key] = HeightScanner(
                terrain, views("pos"), views("quat") if turns else [], offsets, alignment, single
            )
        return self._scanners[key]

    def cast_rays(
        self,
        origins: Tensor,
        directions: Tensor,
        groups: Sequence[int] | None = None,
        excluded_bodies: Sequence[int] | None = None,
    ) -> RayHits:
        """Where rays first meet a geom, in the state that is published now.

        Args:
            origins: `(num_envs, rays, 3)`, in the world frame.
            directions: The same shape, of unit length.
            groups: The geom groups that rays see, or `None` for all. They see geoms that are only
                drawn if the scene is `visual`.
            excluded_bodies: For each ray, a body whose geoms it passes through, or -1.
        """
        if not self.get_scene_capabilities().rays:
            raise self.unsupported("rays that see bodies")
        rays = checked_rays(self, origins, directions, groups, excluded_bodies)
        hits = self._cast_rays(rays) if self.is_materialized else cast_at_default_state(self, rays)
        distance, geom, normal = (torch.asarray(x, device=self.device, copy=True) for x in hits)
        return RayHits(distance.float(), geom.long(), normal.float())

    def bind_camera(
        self, name: str, width: int, height: int, groups: Sequence[int] = (0, 1, 2)
    ) -> Camera:
        """One of the scene's cameras, which sees the geoms of `groups`. The scene is `visual`."""
        camera = Camera(self, self.cast_rays, self._color_renderer, name, width, height, groups)
        self._cameras.append(camera)
        return camera

    def _color_renderer(self, camera: Camera) -> ColorRenderer:
        """MuJoCo's, which draws one image at a time. An engine that draws batches overrides this.

        It may be called before `_load`.
        """
        from unisim.backend.photography import Photographer

        return Photographer(self, camera)

    # Life cycle.

    def declare_model_fields(self, fields: Iterable[str], when: When) -> None:
        """Says that `fields` will be written at `when`, to be refused now and not mid-run."""
        for field in fields:
            if field not in RANDOMIZED_FIELDS:
                hint = suggest(field, RANDOMIZED_FIELDS)
                raise InvalidRequestError(f"No model field is '{field}'. {hint}")
            if not self.get_dr_capabilities().allows(field, when):
                raise self.unsupported(f"a change of '{field}' at {when}")
            if field in APPEARANCE_FIELDS and not self.scene.spec.visual:
                raise InvalidRequestError(f"Only a camera sees '{field}'. Give the scene one.")
            if self.is_materialized and field in set(STRUCTURE_FIELDS) - self.declared_fields:
                raise InvalidRequestError(f"Declare '{field}' before materialize().")
            self.declared_fields.add(field)

    def materialize(self) -> None:
        """Loads the engine and puts every environment in its default state. Call it once."""
        if self.is_materialized:
            raise InvalidRequestError("materialize() was already called on this backend.")
        for field in ("qpos", "qvel", "ctrl"):
            self.get_view(field)
        self._load()
        for field in self._bound.native:
            self._enable(field)
        self.is_materialized = True
        self._reset.begin_episode(None)
        self._reset.commit()

    def step(self, ctrl: Tensor, substeps: int = 1) -> None:
        """Takes `substeps` physics steps, then publishes once.

        Args:
            ctrl: `(num_envs, nu)`, or `(num_envs, substeps, nu)` for a control at each substep.
            substeps: One or more.
        """
        self._require_materialized("step")
        if self._reset.pending:
            raise InvalidRequestError("A reset is staged: commit or discard it before stepping.")
        nu = len(self.info.actuators)
        if substeps < 1 or ctrl.shape not in ((self.num_envs, nu), (self.num_envs, substeps, nu)):
            raise InvalidRequestError(
                f"Controls for {substeps} substeps must have shape {(self.num_envs, nu)} or"
                f" {(self.num_envs, substeps, nu)}, not {tuple(ctrl.shape)}."
            )
        for _, recorded in self._bound.records:
            if recorded != substeps:
                raise InvalidRequestError(
                    f"Sensors are bound for steps of {recorded} substeps, not {substeps}."
                )
        held = self.get_view("ctrl")
        ctrl = ctrl.detach() if ctrl.requires_grad else ctrl
        if ctrl.dtype != held.dtype or ctrl.device != held.device:
            ctrl = ctrl.to(held)
        controls = self._accept_controls(ctrl, held)
        self.has_stepped = True
        self._take_step(controls, substeps)
        self._finish_publication()

    def check_health(self) -> None:
        """Raises any error that was put off to avoid waiting for the device. Call it regularly."""
        self._reset.raise_deferred()
        if self.is_materialized:
            self._check_capacity()

    def close(self) -> None:
        """Frees the engine. The backend cannot be used afterwards."""
        while self._cameras:
            self._cameras.pop().close()
        self.is_materialized = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    # Resets.

    def bind_packed_reset(self) -> PackedReset:
        """The backend's one composer of reset transactions."""
        if not self.get_tensor_capabilities().packed_reset:
            raise self.unsupported("packed_reset")
        return self._reset

    def set_state_tensor(self, rows: Rows, qpos: Tensor, qvel: Tensor) -> None:
        """Starts a new episode on `rows`, from the given state."""
        if not self.get_tensor_capabilities().selected_reset:
            raise self.unsupported("selected_reset")
        self._reset.begin_episode(rows)
        self._reset.stage("qpos", rows, qpos)
        self._reset.stage("qvel", rows, qvel)
        self._reset.commit()

    def reset_scene(self, request: SceneResetRequest) -> None:
        """Commits `request`. It teleports: wrenches and the solver's warm start carry on."""
        reset = self.bind_packed_reset()
        entities = {name: self.info.entity(name) for name in request.entities}
        mask, _ = resolve_rows(request.rows, self.num_envs, self.device)
        for name, entity in entities.items():
            stage_entity_state(reset, entity, request.rows, request.entities[name])
            if request.restore_default_controls:
                columns = slice(entity.actuators.start, entity.actuators.stop)
                reset.stage("ctrl", mask, self.get_default("ctrl")[:, columns], columns)
        reset.commit()

    # Checkpoints.

    def state_dict(self) -> dict[str, Any]:
        """Copies of all that the backend's views and future depend on."""
        self._require_materialized("state_dict")
        bound = self._bound
        for field in sorted(self.declared_fields.intersection(ALL_MODEL_FIELDS)):
            self.get_view(field)
        unwritten = set(STRUCTURE_FIELDS) - self.declared_fields
        held = (f for f in bound.views if f in INPUT_FIELDS + ALL_MODEL_FIELDS)
        stored = (*bound.native, *(field for field in held if field not in unwritten))
        return {
            "engine": self._save(),
            "fields": {field: bound.views[field].clone() for field in stored},
            "diverged": self._diverged_flags.clone(),
            "records": [record.clone() for record in bound.records.values()],
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Continues from a `state_dict` of the same scene, environments and backend."""
        self._require_materialized("load_state_dict")
        self._check_saved(state)
        fields, reset, bound = state["fields"], self._reset, self._bound
        reset.discard()
        reset.begin_episode(None)
        for field in ("qpos", "qvel", *INPUT_FIELDS, *ALL_MODEL_FIELDS):
            if field in bound.views:
                reset.restore(field, fields.get(field, self.get_default(field)))
        reset.commit()
        self._restore(state["engine"])
        self._overwrite("diverged", state["diverged"])
        for field in bound.native.keys() & fields.keys():
            self._overwrite(field, fields[field])
        for key, record in zip(bound.records, state["records"], strict=True):
            self._overwrite(key, record)
        self._finish_publication()

    # Optional capture and playback.

    def bind_step_capture(self) -> StepCapture:
        """What a caller needs to replay steps and commits, with its own work, as one graph."""
        raise self.unsupported("step_capture")

    def get_playback_state(self, row: int) -> dict[str, Tensor]:
        """Copies of one environment's `qpos`, `mocap_pos` and `mocap_quat`, on the CPU."""
        if not self.get_play_capabilities().state_playback:
            raise self.unsupported("state_playback")
        resolve_rows([row], self.num_envs, self.device)
        fields = ("qpos", "mocap_pos", "mocap_quat")
        return {field: self.get_view(field)[row].to("cpu", copy=True) for field in fields}

    def render(self, row: int, width: int, height: int) -> Tensor:
        """One environment as the engine draws it: `(height, width, 3)`, uint8."""
        raise self.unsupported("native_video")

    def open_viewer(self) -> None:
        """Opens the engine's own window."""
        raise self.unsupported("native_viewer")

    # Shared machinery.

    def _require_materialized(self, what: str) -> None:
        if not self.is_materialized:
            raise InvalidRequestError(f"Call materialize() before {what}(), and close() after it.")

    def _check_saved(self, state: Mapping[str, Any]) -> None:
        """Raises unless `state` is whole and fits. It may lack a field that was bound later."""
        _check_keys("The saved backend state", state, ("engine", "fields", "diverged", "records"))
        _check_keys(f"The saved state of engine '{self.name}'", state["engine"], self._save())
        fields, records = state["fields"], self._bound.records
        randomized = self.declared_fields.intersection(ALL_MODEL_FIELDS, self._bound.views)
        required = ("qpos", "qvel", "ctrl", *randomized)
        _check_keys("The saved backend state", fields, {*fields, *required})
        if len(state["records"]) != len(records):
            raise InvalidRequestError(
                f"The saved state has {len(state['records'])} sensors with a reading for each"
                f" substep, but {len(records)} are bound. Bind the same ones before loading it."
            )
        pairs = [(field, values, self.get_view(field)) for field, values in fields.items()]
        pairs.append(("diverged", state["diverged"], self._diverged_flags))
        for (key, record), values in zip(records.items(), state["records"], strict=True):
            pairs.append(("+".join(key[0]), values, record))
        for name, values, view in pairs:
            if values.shape != view.shape:
                raise InvalidRequestError(
                    f"The saved '{name}' has shape {tuple(values.shape)}, but this scene's has"
                    f" {tuple(view.shape)}."
                )

    @torch.inference_mode(False)
    def _bind(self, field: str) -> Tensor:
        bound = self._bound
        if field in INPUT_FIELDS or field in ALL_MODEL_FIELDS:
            bound.views[field] = self.get_default(field).clone(
                memory_format=torch.contiguous_format
            )
            return bound.views[field]
        recipe = find_recipe(self, field)
        if recipe is not None:
            return bound.add_derived(field, recipe)
        view = bound.views[field] = bound.native[field] = self._allocate(
            field, self.get_default(field)
        )
        if reads_forces(self, field):
            bound.forces.add(field)
        if self.is_materialized:
            self._enable(field)
            self._publish_late(field)
        return view

    def _take_step(self, controls: Any, substeps: int) -> None:
        if controls.ndim == 2:
            self._write("ctrl", self._all_rows, controls)
        if controls.ndim == 2 and not self._bound.records:
            self._advance(substeps, True)
        else:
            for substep in range(substeps):
                if controls.ndim == 3:
                    self._write("ctrl", self._all_rows, controls[:, substep])
                self._advance(1, substep == substeps - 1)
                self._record(substep)
        self._publish_step()

    def _commit(self, writes: dict[str, Write], fresh: Tensor | None) -> None:
        self._check_writes({field: write.values for field, write in writes.items()})
        self._require_materialized("commit")
        if physical := {f: write for f, write in writes.items() if f not in _APPEARANCE}:
            self._commit_writes(physical, fresh)
        for field, write in writes.items():
            if field not in self._bound.native:
                write.publish(self._bound.views[field])
        self._finish_publication()

    def _finish_publication(self) -> None:
        torch.ne(self._diverged_flags, 0, out=self.diverged)
        self._bound.derive()

    def _stale_forces(self) -> set[str]:
        """The bound fields that a commit cannot refresh."""
        forces = self._bound.forces
        return set() if not forces or self.get_tensor_capabilities().forces_after_reset else forces

    # What differs between the two data planes.

    _all_rows: Any

    @abc.abstractmethod
    def _allocate(self, key: Any, initial: Tensor) -> Tensor:
        """A new view that the data plane will fill."""

    @abc.abstractmethod
    def _overwrite(self, key: Any, values: Tensor) -> None:
        """Replaces the contents of a view from `_allocate`."""

    @abc.abstractmethod
    def _accept_controls(self, ctrl: Tensor, held: Tensor) -> Any:
        """Flags environments with unsound controls, and returns sound ones for the engine."""

    @abc.abstractmethod
    def _record(self, substep: int) -> None:
        """Reads the recorded sensors after one substep."""

    @abc.abstractmethod
    def _publish_step(self) -> None:
        """Flags the environments that diverged, and fills every native view."""

    @abc.abstractmethod
    def _publish_late(self, field: str) -> None:
        """Fills one newly bound view, and no other."""

    @abc.abstractmethod
    def _commit_writes(self, writes: dict[str, Write], fresh: Tensor | None) -> None:
        """Hands a checked transaction to the engine, and refills its environments' native views."""


def _check_keys(what: str, saved: Iterable[str], expected: Iterable[str]) -> None:
    missing, unknown = set(expected) - set(saved), set(saved) - set(expected)
    if missing or unknown:
        fault = f"lacks {sorted(missing)}" if missing else f"has the unknown {sorted(unknown)}"
        raise InvalidRequestError(
            f"{what} {fault}. It is damaged, or from another backend: load another checkpoint."
        )
