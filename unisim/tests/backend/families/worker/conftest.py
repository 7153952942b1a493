import contextlib
import dataclasses
from pathlib import Path

import numpy as np
import pytest

import unisim
from unisim.backend.families.worker.bridge import WorkerBackend
from unisim.backend.registry import make_backend

ENGINE = Path(__file__).with_name("slider_engine.py")
SLIDER = """<mujoco><worldbody><body><joint name="z" type="slide"/><geom size="0.1" mass="2"/>
    </body></worldbody><actuator><motor name="m" joint="z"/></actuator><sensor>
    <actuatorfrc name="push" actuator="m"/><jointactuatorfrc name="pull" joint="z"/></sensor>
    </mujoco>"""
SCENE = unisim.SceneSpec(entities=[unisim.EntitySpec(name="slider", source=SLIDER)])


class Slider(WorkerBackend):
    """Translates the state and one sensor. The engine fills the other sensor itself."""

    _engine = f"{ENGINE}:Engine"

    def get_scene_capabilities(self):
        kinds = frozenset(sensor.kind for sensor in self.info.sensors.values())
        return unisim.SceneCapabilities(fields=frozenset(), sensor_kinds=kinds)

    def _prepare(self, folder):
        (folder / "mass").write_text(str(self.info.bodies[1].mass))
        self.folder = folder
        return {"timestep": self.info.timestep}

    def _loaded(self, reply):
        self.reply = reply

    def _sources(self, field):
        if field == "sensor:slider/pull":
            return {"sensor:slider/push": (1,)}
        return {"state": (2,)} if field in ("qpos", "qvel") else None

    def _translate(self, field, arrays):
        if field == "sensor:slider/pull":
            return arrays["sensor:slider/push"]
        return arrays["state"][:, [("qpos", "qvel").index(field)]] / 100

    def _write_state(self, rows, qpos, qvel):
        self._worker.post("write_state", rows, 100 * np.hstack([qpos, qvel]))


@pytest.fixture
def slider():
    """Makes a backend of three rows on the standalone engine. It is not yet materialized."""
    with contextlib.ExitStack() as stack:

        def make(python=None, engine=None, device="cpu"):
            profile = unisim.get_profile("mujoco", python)
            profile = dataclasses.replace(profile, name="slider", in_process=False, modules=())
            scene = unisim.ComposedScene(SCENE, 3)
            backend = make_backend(
                Slider, scene, profile, unisim.resolve_device(profile, device), 1
            )
            backend._engine = engine or backend._engine
            return stack.enter_context(backend)

        yield make


@pytest.fixture
def engine_file():
    return ENGINE
