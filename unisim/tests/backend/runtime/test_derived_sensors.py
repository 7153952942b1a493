"""Derived sensors against plain MuJoCo, on a tilted, spinning robot with offset masses."""

import copy
import dataclasses

import mujoco
import numpy as np
import pytest
import torch

from unisim import (
    EntitySpec,
    ObjectRef,
    SceneSpec,
    SensorSpec,
    UnsupportedError,
    create_backend,
    get_profile,
)
from unisim.backend.mujoco.adapter import MujocoBackend
from unisim.backend.runtime.derived_sensors import ACCELERATION_KINDS, AccelerationSensor
from unisim.scene.compose import ComposedScene

ROBOT = """
<mujoco><worldbody><body name="base" pos="0 0 1"><freejoint/>
  <inertial pos=".05 -.03 .02" quat=".8 .2 -.4 .4" mass="2" diaginertia=".03 .02 .015"/>
  <site name="imu" pos=".1 .05 -.02" euler="20 -35 50"/>
  <body name="arm" pos=".2 0 .1" euler="10 20 30"><joint name="elbow" axis="1 2 0" ref="10"/>
    <geom name="arm" type="box" size=".1 .02 .03" pos=".1 0 .02" euler="5 15 25"/>
    <body name="hand" pos=".2 .05 0"><joint name="reach" type="slide" axis="1 0 1"/>
      <geom size=".04" pos="0 .03 0"/><site name="tip" pos=".02 .03 .04" euler="40 10 -70"/>
  </body></body>
  <body name="tail" pos="-.3 0 0"><joint name="wag"/><geom size=".05" pos="-.1 0 0"/></body>
</body></worldbody><actuator>
  <motor name="reach" joint="reach" gear="-3"/>
  <position name="elbow" joint="elbow" kp="7" kv=".3" gear="2"/>
</actuator></mujoco>"""
POST = """<mujoco><worldbody>
  <body><geom size=".1" pos="5 0 0"/><site name="top"/></body></worldbody></mujoco>"""

FRAMES = [
    ObjectRef(kind, f"robot/{name}")
    for kind, name in (("site", "tip"), ("geom", "arm"), ("body", "base"), ("xbody", "hand"))
]
TIP, IMU = FRAMES[0], ObjectRef("site", "robot/imu")
STATE_CASES = [
    *(
        (f"frame{part}", obj, ref, 0.0)
        for part in ("pos", "quat", "xaxis", "yaxis", "zaxis", "linvel", "angvel")
        for obj, ref in zip(FRAMES * 2, [None] * 4 + FRAMES[1:] + [IMU], strict=True)
    ),
    *((kind, TIP, None, cutoff) for kind in ("gyro", "velocimeter") for cutoff in (0.0, 0.4)),
    *(
        (f"joint{part}", ObjectRef("joint", "robot/elbow"), None, 0.0)
        for part in ("pos", "vel", "actfrc")
    ),
    *(
        (f"actuator{part}", ObjectRef("actuator", f"robot/{name}"), None, 0.0)
        for part in ("pos", "vel", "frc")
        for name in ("reach", "elbow")
    ),
    *(
        (f"subtree{part}", ObjectRef("body", f"robot/{name}"), None, 0.0)
        for part in ("com", "linvel", "angmom")
        for name in ("base", "arm")
    ),
]
ACCELERATION_CASES = [
    ("accelerometer", IMU, None, 0.0),
    ("accelerometer", TIP, None, 2.0),
    ("accelerometer", ObjectRef("site", "post/top"), None, 0.0),
    *((kind, obj, None, 0.0) for kind in ("framelinacc", "frameangacc") for obj in FRAMES),
]


class NoSensors(MujocoBackend):
    def get_scene_capabilities(self):
        return dataclasses.replace(super().get_scene_capabilities(), sensor_kinds=frozenset())


def scene(cases):
    return SceneSpec(
        entities=[EntitySpec(name="robot", source=ROBOT), EntitySpec(name="post", source=POST)],
        sensors=[
            SensorSpec(name=f"{kind}_{i}", kind=kind, obj=obj, ref=ref, cutoff=cutoff)
            for i, (kind, obj, ref, cutoff) in enumerate(cases)
        ],
    )


def without_sensors(cases):
    return NoSensors(ComposedScene(scene(cases), 3), get_profile("mujoco"), torch.device("cpu"), 1)


def scramble(backend):
    """Gives each row its own state and masses, and returns MuJoCo's forward pass of each."""
    generator, reset = torch.Generator().manual_seed(0), backend.bind_packed_reset()

    def draw(field):
        return torch.randn(backend.get_default(field).shape, generator=generator)

    qpos = draw("qpos") * 0.3
    qpos[:, 3:7] = torch.nn.functional.normalize(qpos[:, 3:7])
    reset.stage("qpos", None, qpos)
    reset.stage("qvel", None, draw("qvel") * 2)
    reset.stage("ctrl", None, draw("ctrl"))
    reset.randomize("body_mass", None, (draw("body_mass") * 0.3).exp(), "scale")
    reset.randomize("body_ipos", None, draw("body_ipos")[:, 1:5] * 0.02, "add", slice(1, 5))
    reset.commit()
    for row in range(backend.num_envs):
        model = copy.copy(backend.scene.model)
        data = mujoco.MjData(model)
        for field in ("body_mass", "body_ipos"):
            getattr(model, field)[:] = backend.get_view(field)[row]
        mujoco.mj_setConst(model, data)
        for field in ("qpos", "qvel", "ctrl"):
            getattr(data, field)[:] = backend.get_view(field)[row]
        mujoco.mj_forward(model, data)
        yield model, data


def test_sensors_of_state_read_as_in_mujoco():
    backend = without_sensors(STATE_CASES)
    views = {name: backend.bind_sensor_data([name]) for name in backend.get_sensor_names()}
    backend.materialize()
    for row, (_, data) in enumerate(scramble(backend)):
        for name, view in views.items():
            expected = data.sensor(name).data
            np.testing.assert_allclose(view.read()[row], expected, 1e-5, 1e-5, err_msg=name)


def test_acceleration_sensors_read_as_in_mujoco():
    backend = create_backend("mujoco", scene(ACCELERATION_CASES), 3, device="cpu")
    backend.materialize()
    passes = list(scramble(backend))
    for name, info in backend.get_sensor_inventory().items():
        sensor, motion = AccelerationSensor(backend, info), []
        for model, data in passes:
            vel, acc, where = np.zeros(6), np.zeros(6), (mujoco.mjtObj.mjOBJ_XBODY, sensor.body)
            mujoco.mj_objectVelocity(model, data, *where, vel, 0)
            mujoco.mj_objectAcceleration(model, data, *where, acc, 0)
            motion.append(np.r_[data.xquat[sensor.body], vel[:3], acc[3:] - [0, 0, 9.81], acc[:3]])
        reading = sensor.read(*torch.tensor(np.array(motion)).float().split([4, 3, 3, 3], 1))
        expected = [data.sensor(name).data for _, data in passes]
        np.testing.assert_allclose(reading, expected, 1e-5, 1e-4, err_msg=name)


@pytest.mark.parametrize("kind", [*ACCELERATION_KINDS, "force"])
def test_a_sensor_that_state_does_not_determine_is_refused(kind):
    with pytest.raises(UnsupportedError, match=f"{kind} sensors"):
        without_sensors([(kind, IMU, None, 0.0)]).bind_sensor_data([f"{kind}_0"])
