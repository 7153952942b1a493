"""Draws a MuJoCo scene into an array, with or without a screen."""

from __future__ import annotations

import functools
import importlib
import os
import subprocess
import sys

import mujoco
import numpy as np

from unisim.errors import UnavailableError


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


def light_up(model: mujoco.MjModel) -> None:
    """Most robot models bring no light, so the one that follows the camera has to do."""
    model.vis.headlight.ambient, model.vis.headlight.diffuse = (0.4,) * 3, (0.5,) * 3
    model.vis.quality.shadowsize = 1024


class Canvas:
    """An OpenGL context of one size, which holds the meshes and textures of one model."""

    def __init__(self, model: mujoco.MjModel, width: int, height: int) -> None:
        self.size = model.vis.global_.offwidth, model.vis.global_.offheight = width, height
        self._gl = importlib.import_module(f"mujoco.{find_gl_backend()}").GLContext(width, height)
        self._gl.make_current()
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100.value)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN.value, self._context)

    def draw(self, scene: mujoco.MjvScene, caption: str = "") -> np.ndarray:
        """`(height, width, 3)`, uint8."""
        self._gl.make_current()
        width, height = self.size
        viewport = mujoco.MjrRect(0, 0, width, height)
        mujoco.mjr_render(viewport, scene, self._context)
        if caption:
            font, corner = mujoco.mjtFont.mjFONT_NORMAL, mujoco.mjtGridPos.mjGRID_BOTTOMLEFT
            mujoco.mjr_overlay(font, corner, viewport, caption, "", self._context)
        pixels = np.empty((height, width, 3), np.uint8)
        mujoco.mjr_readPixels(pixels, None, viewport, self._context)
        return np.ascontiguousarray(pixels[::-1])

    def close(self) -> None:
        self._gl.make_current()
        self._context.free()
        self._gl.free()
