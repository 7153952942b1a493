"""Shows a simulated robot in MuJoCo's own viewer."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator
from pathlib import Path

import mujoco

from unilab_robot.errors import RobotError
from unilab_robot.simulation.body import Body


@contextlib.contextmanager
def window_on(body: Body, folder: Path) -> Iterator[None]:
    """The viewer has a model and a thread of its own, so that physics never waits for a frame."""
    if not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise RobotError("--window needs a screen, and this session has none. Leave it out.")
    from mujoco import viewer

    model = mujoco.MjModel.from_xml_path(str(folder / "model.xml"))
    data, ended = mujoco.MjData(model), threading.Event()

    def draw() -> None:
        while handle.is_running() and not ended.wait(1 / 30):
            with handle.lock():
                data.qpos[:] = body.data.qpos
                mujoco.mj_forward(model, data)
                handle.cam.lookat[:2] = body.position[:2]
            handle.sync()

    with viewer.launch_passive(model, data, show_left_ui=False, show_right_ui=False) as handle:
        handle.cam.lookat[2], handle.cam.distance = (
            body.standing_height,
            1 + 3 * body.standing_height,
        )
        thread = threading.Thread(target=draw)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()
