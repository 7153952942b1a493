import mujoco
import numpy as np
import pytest

import unisim
from unisim.backend.toolkit.features import refuse_features
from unisim.backend.toolkit.force_sensors import HostForceSensors
from unisim.backend.toolkit.servos import Servos
from unisim.backend.toolkit.thread_pool import ThreadPool

ARM = """<mujoco><worldbody><body name="a"><joint name="a" actuatorfrcrange="-2 3"/>
<geom name="a" size=".1" margin="0.01"/><site name="s"/>
<body pos="0 0 1"><joint name="b" type="slide"/><geom size=".1"/></body></body></worldbody>
<actuator><position joint="b" kp="9" kv="2" gear="1.5" ctrlrange="-.4 .5" forcerange="-4 6"/>
<motor joint="a" gear="2"/><velocity joint="a" kv="3"/></actuator>
<sensor><accelerometer name="imu" site="s"/></sensor></mujoco>"""


def backend_of(source):
    scene = unisim.SceneSpec(entities=[unisim.EntitySpec(name="arm", source=source)])
    return unisim.create_backend("mujoco", scene, 20)


def test_servos_give_mujocos_forces():
    scene, rng = backend_of(ARM).scene, np.random.default_rng(0)
    ctrl, qpos, qvel = (rng.uniform(-1, 1, (20, n)) for n in (3, 2, 2))
    servos, data = Servos(scene), mujoco.MjData(scene.model)
    forces = servos.forces(ctrl, qpos, qvel)
    for row in range(20):
        data.ctrl, data.qpos, data.qvel = ctrl[row], qpos[row], qvel[row]
        mujoco.mj_forward(scene.model, data)
        np.testing.assert_allclose(forces[row], data.actuator_force)
        np.testing.assert_allclose(servos.on_joints(forces)[row], data.qfrc_actuator)


def test_a_lacking_feature_is_named_with_its_element_and_file(tmp_path):
    (tmp_path / "arm.xml").write_text(ARM)
    backend = backend_of(tmp_path / "arm.xml")
    with pytest.raises(unisim.UnsupportedError, match="margin or gap .geom 'arm/a' of .*arm.xml"):
        refuse_features(backend)


def test_an_accelerometer_on_the_host_follows_a_rows_gravity():
    still = (np.tile([1.0, 0, 0, 0], (20, 1)), *np.zeros((3, 20, 3)))
    sensors = HostForceSensors(backend_of(ARM), None, lambda body: still, None)
    sensors.enable("sensor:arm/imu")
    sensors.write("gravity", [1], np.array([[0, 0, -2.0]]))
    np.testing.assert_allclose(sensors.read("sensor:arm/imu")[:2, 2], [9.81, 2], rtol=1e-6)


def test_the_pool_takes_each_row_once_and_passes_on_an_error():
    pool, seen = ThreadPool(3), []
    pool.run(seen.append, range(50))
    assert sorted(seen) == list(range(50))
    with pytest.raises(ZeroDivisionError):
        pool.run(lambda row: 1 / (row - 7), range(50))
    pool.close()
