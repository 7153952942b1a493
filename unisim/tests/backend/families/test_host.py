"""The crossings of a host bridge, with views and mirrors apart as they are on a GPU."""

import collections

import torch

import unisim
from unisim.backend.families.host import HostBridge, HostLink

ARM = """<mujoco><worldbody><body name="base" pos="0 0 0.12"><freejoint/>
    <geom size="0.1"/><site name="s"/>
    <body><joint name="j" axis="0 1 0"/><geom size="0.05" pos="0.2 0 0"/></body></body></worldbody>
    <actuator><position joint="j" kp="9" kv="0.5"/></actuator>
    <sensor><gyro name="gyro" site="s"/><accelerometer name="acc" site="s"/></sensor></mujoco>"""
SCENE = unisim.SceneSpec(
    entities=[unisim.EntitySpec(name="arm", source=ARM)], terrain=unisim.TerrainSpec()
)
FIELDS = (
    *unisim.REQUIRED_FIELDS,
    *unisim.FORCE_FIELDS,
    "site_pos",
    "com_lin_vel",
    "sensor:arm/gyro",
)


def exercise(backend):
    views = [backend.get_view(field) for field in FIELDS]
    views.append(backend.bind_sensor_data(["arm/acc"], substeps=4).read())
    backend.materialize()
    yield views
    backend.step(torch.linspace(-1, 1, 12).view(3, 4, 1), 4)
    yield views
    reset = backend.bind_packed_reset()
    reset.begin_episode([1])
    reset.stage("qvel", [2, 1], 0.5, [0, 6])
    reset.randomize("body_mass", [0], 2.0, "scale")
    reset.commit()
    yield views


def test_a_step_and_a_reset_each_cross_once_in_each_direction(monkeypatch):
    shared, crossings = unisim.create_backend("mujoco", SCENE, 3), collections.Counter()

    class Counted(HostLink):
        def to_device(self):
            crossings["to device"] += len(self._device_arena.used)
            super().to_device()

        def to_host(self, tensors):
            crossings["to host"] += 1
            return super().to_host(tensors)

    make = staticmethod(lambda size, device: Counted(size, device, shared=False))
    monkeypatch.setattr(HostBridge, "_make_link", make)
    for expected, views in zip(
        exercise(shared), exercise(unisim.create_backend("mujoco", SCENE, 3)), strict=True
    ):
        assert crossings == {"to device": 1, "to host": 1}
        assert all(map(torch.equal, views, expected))
        crossings.clear()


def test_a_view_that_outgrows_the_buffer_moves_no_other():
    backend = unisim.create_backend("mujoco", SCENE, 3)
    backend.materialize()
    qpos = backend.get_view("qpos")
    address, long = qpos.data_ptr(), backend.bind_sensor_data(["arm/acc"], substeps=200).read()
    backend.step(torch.zeros(3, 1), 200)
    assert backend.get_view("qpos").data_ptr() == address and (qpos[:, 2] < 0.11).all()
    assert (
        long.untyped_storage().data_ptr() != qpos.untyped_storage().data_ptr() and long[:, -1].any()
    )


def test_body_velocities_are_right_in_a_batch_that_is_read_in_parts():
    with unisim.create_backend("mujoco", SCENE, 2500) as backend:
        velocities = backend.get_view("body_lin_vel")
        backend.materialize()
        qvel = torch.randn(2500, 7, generator=torch.Generator().manual_seed(0))
        backend.set_state_tensor(None, backend.get_default("qpos"), qvel)
        torch.testing.assert_close(velocities[:, backend.info.entity("arm").bodies[0]], qvel[:, :3])
