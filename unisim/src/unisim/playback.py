"""Draws any backend's published state with the scene's visual model, with or without a screen."""

from __future__ import annotations

import contextlib
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import mujoco
import numpy as np

from unisim.backend.base import SimBackend
from unisim.canvas import Canvas, light_up
from unisim.canvas import find_gl_backend as find_gl_backend
from unisim.errors import InvalidRequestError
from unisim.markers import Ghost, Markers

_VISIBLE_GROUPS = 3
_COLLIDING, _FADED_OPACITY = (0.95, 0.55, 0.1, 1.0), 0.2
_CAPTION_LIMIT = 200
_EVERYTHING = mujoco.mjtCatBit.mjCAT_ALL.value


class Playback:
    """Follows one environment of a backend.

    Attributes:
        model: The environment's model with its visual parts.
        data: Posed by `sync`.
    """

    def __init__(self, backend: SimBackend[Any], row: int = 0) -> None:
        self._backend, self._variant = backend, -1
        self._canvas: Canvas | None = None
        self._scene: Any = None
        self.select(row)

    def select(self, env_idx: int) -> None:
        """Follows another environment. If that has other variants, `model` and `data` are new."""
        self._backend.get_playback_state(env_idx)
        self._row, variant = env_idx, int(self._backend.scene.row_model[env_idx])
        if variant != self._variant:
            self.close()
            self._load(variant)
        self.sync()

    def sync(self) -> None:
        """Poses `data` as the environment is now."""
        for field, values in self._backend.get_playback_state(self._row).items():
            getattr(self.data, field)[...] = values.numpy()
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_comPos(self.model, self.data)
        mujoco.mj_camlight(self.model, self.data)

    def visible_geoms(self) -> Iterator[int]:
        """The geoms of `model` that MuJoCo shows by default."""
        return (i for i in range(self.model.ngeom) if self.model.geom_group[i] < _VISIBLE_GROUPS)

    def colliding_geoms(self) -> list[int]:
        """The geoms of `model` that collide, apart from the ground."""
        model = self.model
        collides = np.flatnonzero(model.geom_contype | model.geom_conaffinity).tolist()
        return [geom for geom in collides if model.geom(geom).name != "terrain"]

    def pose_ghost(self, ghost: Ghost) -> tuple[list[int], mujoco.MjData]:
        """The visible geoms of a ghost's entity, and data that poses them until the next call."""
        entity, data = self._backend.info.entity(ghost.entity), self._ghost_data
        data.qpos, data.mocap_pos = self.data.qpos, self.data.mocap_pos
        data.mocap_quat = self.data.mocap_quat
        data.qpos[np.r_[entity.root_qpos, entity.joint_qpos]] = ghost.qpos.numpy()
        mujoco.mj_kinematics(self.model, data)
        bodies = self.model.geom_bodyid.tolist()
        return [geom for geom in self.visible_geoms() if bodies[geom] in entity.bodies], data

    def render(
        self,
        width: int = 640,
        height: int = 480,
        *,
        follow: str | None = None,
        lookat: tuple[float, float, float] = (0.0, 0.0, 0.0),
        distance: float = 3.0,
        azimuth: float = 90.0,
        elevation: float = -20.0,
        markers: Sequence[Markers] = (),
        ghosts: Sequence[Ghost] = (),
        collisions: bool = False,
        caption: str = "",
    ) -> np.ndarray:
        """The environment as it is now: `(height, width, 3)`, uint8.

        The camera aims at `lookat`, which is relative to the body `follow` if one is named.
        `collisions` shows the shapes that collide, and fades the others. A `caption` has at most
        200 ASCII characters.
        """
        lines = _wrap(caption, width)
        self.sync()
        if self._canvas is None or self._canvas.size != (width, height):
            self.close()
            self._canvas = Canvas(self.model, width, height)
        room = 10_000 + (1 + len(ghosts)) * self.model.ngeom + sum(len(m.pos) for m in markers)
        if self._scene.maxgeom < room:
            self._scene = mujoco.MjvScene(self.model, maxgeom=2 * room)
        camera = mujoco.MjvCamera()
        camera.lookat = np.add(lookat, self.data.body(follow).xpos if follow else 0)
        camera.distance, camera.azimuth, camera.elevation = distance, azimuth, elevation
        with self._restyling():
            if collisions:
                self._show_collisions()
            mujoco.mjv_updateScene(
                self.model, self.data, mujoco.MjvOption(), None, camera, _EVERYTHING, self._scene
            )
        for ghost in ghosts:
            self._add_ghost(ghost)
        for shapes in markers:
            self._add_markers(shapes)
        return self._canvas.draw(self._scene, lines)

    def close(self) -> None:
        if self._canvas is not None:
            self._canvas.close()
            self._canvas = None

    def _load(self, variant: int) -> None:
        spec, _ = self._backend.scene.build(variant, visual=True)
        spec.add_texture(
            name="sky",
            type=mujoco.mjtTexture.mjTEXTURE_SKYBOX,
            builtin=mujoco.mjtBuiltin.mjBUILTIN_GRADIENT,
            rgb1=(0.62, 0.76, 0.92),
            rgb2=(1, 1, 1),
            width=64,
            height=64,
        )
        self.model = spec.compile()
        light_up(self.model)
        self.data, self._ghost_data = mujoco.MjData(self.model), mujoco.MjData(self.model)
        self._scene, self._variant = mujoco.MjvScene(self.model, maxgeom=0), variant

    @contextlib.contextmanager
    def _restyling(self) -> Iterator[None]:
        """Undoes what is done inside to the looks of the model's geoms."""
        model = self.model
        looks = (model.geom_group, model.geom_matid, model.geom_rgba)
        before = [values.copy() for values in looks]
        try:
            yield
        finally:
            for values, old in zip(looks, before, strict=True):
                values[...] = old

    def _show_collisions(self) -> None:
        model, colliding = self.model, self.colliding_geoms()
        faded = [geom for geom in self.visible_geoms() if model.geom(geom).name != "terrain"]
        model.geom_matid[faded + colliding] = -1
        model.geom_rgba[faded] = (0.5, 0.5, 0.5, _FADED_OPACITY)
        model.geom_rgba[colliding], model.geom_group[colliding] = _COLLIDING, 0

    def _add_ghost(self, ghost: Ghost) -> None:
        model, (geoms, data) = self.model, self.pose_ghost(ghost)
        geoms_only = mujoco.MjvOption()
        geoms_only.sitegroup[:] = geoms_only.tendongroup[:] = 0
        with self._restyling():
            model.geom_group[:] = _VISIBLE_GROUPS
            model.geom_group[geoms], model.geom_matid[geoms] = 0, -1
            model.geom_rgba[geoms] = ghost.color
            mujoco.mjv_addGeoms(
                model, data, geoms_only, mujoco.MjvPerturb(), _EVERYTHING, self._scene
            )

    def _add_markers(self, markers: Markers) -> None:
        scene, kind = self._scene, getattr(mujoco.mjtGeom, f"mjGEOM_{markers.kind.upper()}")
        parts = (markers.size, markers.pos, markers.mat.flatten(1))
        for size, pos, mat in zip(*(part.double().numpy() for part in parts), strict=True):
            geom = scene.geoms[scene.ngeom]
            mujoco.mjv_initGeom(geom, kind, size, pos, mat, np.array(markers.color, np.float32))
            # MuJoCo draws an arrow half as long as its size says.
            geom.size = size * (1, 1, 2 if markers.kind == "arrow" else 1)
            geom.category = mujoco.mjtCatBit.mjCAT_DECOR.value  # It casts no shadow.
            scene.ngeom += 1


def _wrap(caption: str, width: int) -> str:
    """The caption in lines that fit an image of this width."""
    if len(caption) > _CAPTION_LIMIT:
        raise InvalidRequestError(
            f"A caption has at most {_CAPTION_LIMIT} characters, and this one has {len(caption)}."
        )
    if not caption.isascii():
        other = next(character for character in caption if not character.isascii())
        raise InvalidRequestError(f"The font of captions has no '{other}'. Keep to ASCII.")
    columns = max(1, width // 10)
    return "\n".join(textwrap.fill(line, columns) for line in caption.splitlines())
