"""Draws any backend's published state with the scene's visual model, with or without a screen."""

from __future__ import annotations

import functools
import importlib
import os
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np

from unisim.backend.base import SimBackend
from unisim.errors import UnavailableError

_VISIBLE_GROUPS = 3


@functools.cache
def find_gl_backend() -> str:
    """The first of MuJoCo's OpenGL modules that works here. `MUJOCO_GL` chooses one."""
    chosen = os.environ.get("MUJOCO_GL", "").lower()
    usual = {"linux": ("egl", "osmesa"), "darwin": ("cgl",)}.get(sys.platform, ("glfw",))
    for name in (chosen,) if chosen else usual:
        # In a process of its own: PyOpenGL binds to the first platform tried, and drivers crash.
        probe = (
            f"from mujoco.{name} import GLContext; c = GLContext(8, 8); c.make_current(); c.free()"
        )
        if not subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode:
            return name
    cause = f"MUJOCO_GL={chosen} does not work" if chosen else "no OpenGL library works"
    raise UnavailableError(
        f"Cannot draw frames: {cause} here. On Debian or Ubuntu, run"
        " 'apt-get install libosmesa6', and leave MUJOCO_GL unset."
    )


class Playback:
    """Follows one environment of a backend.

    Attributes:
        model: The environment's model with its visual parts.
        data: Posed by `sync`.
    """

    def __init__(self, backend: SimBackend[Any], row: int = 0) -> None:
        backend.get_playback_state(row)
        self._backend, self._row = backend, row
        spec, _ = backend.scene.build(int(backend.scene.row_model[row]), visual=True)
        spec.add_texture(
            name="sky",
            type=mujoco.mjtTexture.mjTEXTURE_SKYBOX,
            builtin=mujoco.mjtBuiltin.mjBUILTIN_GRADIENT,
            rgb1=(0.62, 0.76, 0.92),
            rgb2=(1, 1, 1),
            width=64,
            height=64,
        )
        spec.visual.headlight.ambient = (0.4, 0.4, 0.4)
        spec.visual.headlight.diffuse = (0.5, 0.5, 0.5)
        spec.visual.quality.shadowsize = 1024
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)
        self._gl: Any = None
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
    ) -> np.ndarray:
        """The environment as it is now: `(height, width, 3)`, uint8.

        The camera aims at `lookat`, which is relative to the body `follow` if one is named.
        """
        self.sync()
        self._open(width, height)
        camera = mujoco.MjvCamera()
        camera.lookat = np.add(lookat, self.data.body(follow).xpos if follow else 0)
        camera.distance, camera.azimuth, camera.elevation = distance, azimuth, elevation
        everything = mujoco.mjtCatBit.mjCAT_ALL.value
        mujoco.mjv_updateScene(
            self.model, self.data, mujoco.MjvOption(), None, camera, everything, self._scene
        )
        viewport, pixels = (
            mujoco.MjrRect(0, 0, width, height),
            np.empty((height, width, 3), np.uint8),
        )
        mujoco.mjr_render(viewport, self._scene, self._context)
        mujoco.mjr_readPixels(pixels, None, viewport, self._context)
        return np.ascontiguousarray(pixels[::-1])

    def close(self) -> None:
        if self._gl is not None:
            self._gl.make_current()
            self._context.free()
            self._gl.free()
            self._gl = None

    def _open(self, width: int, height: int) -> None:
        size = self.model.vis.global_
        if self._gl is None or (size.offwidth, size.offheight) != (width, height):
            self.close()
            size.offwidth, size.offheight = width, height
            self._gl = importlib.import_module(f"mujoco.{find_gl_backend()}").GLContext(
                width, height
            )
            self._gl.make_current()
            self._scene = mujoco.MjvScene(self.model, maxgeom=10_000)
            self._context = mujoco.MjrContext(self.model, mujoco.mjtFontScale.mjFONTSCALE_100.value)
            mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN.value, self._context)
        self._gl.make_current()
