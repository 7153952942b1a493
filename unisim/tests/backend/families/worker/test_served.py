"""A whole adapter in a worker, against the same adapter in this process."""

import dataclasses
import sys
from pathlib import Path

import mujoco
import numpy as np
import pytest
import torch

import unisim
from unisim.backend.families.host import HostLink
from unisim.backend.families.worker.bridge import WorkerBackend
from unisim.backend.families.worker.remote.client import Memory
from unisim.backend.families.worker.scene_files import SavedScene, write_scene

ARM = """<mujoco><asset><mesh name="tip" file="tip.obj"/></asset><worldbody>
    <body name="base" pos="0 0 0.1234567891"><freejoint/><geom size="0.1"/><site name="s"/>
    <body><joint name="j" axis="0 1 0"/>
    <geom type="mesh" mesh="tip" pos="0.2 0 0" contype="2" conaffinity="0"/></body></body>
    </worldbody><actuator><position joint="j" kp="9" kv="0.5"/></actuator>
    <sensor><gyro name="gyro" site="s"/><accelerometer name="acc" site="s"/></sensor></mujoco>"""
TIP = b"v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
ARM_SPEC = unisim.EntitySpec(
    name="arm",
    source=mujoco.MjSpec.from_string(ARM, assets={"tip.obj": TIP}),
    init_state=unisim.InitialState(joint_pos={"j": 0.1}),
)
SCENE = unisim.SceneSpec(entities=[ARM_SPEC], terrain=unisim.TerrainSpec())


def exercise(backend):
    fields = (*unisim.REQUIRED_FIELDS, "ctrl", "com_lin_vel")
    views = [backend.diverged, *map(backend.get_view, fields)]
    views.append(backend.bind_sensor_data(["arm/acc"], substeps=4).read())
    backend.declare_model_fields(["body_mass"], "reset")
    backend.materialize()
    ctrl = torch.linspace(-1, 1, 12).view(3, 4, 1)
    backend.step(ctrl, 4)
    yield views
    reset = backend.bind_packed_reset()
    reset.begin_episode([1])
    reset.stage("qvel", [2, 1], 0.5, [0, 6])
    reset.randomize("body_mass", [0], 2.0, "scale")
    reset.commit()
    yield views
    backend.step(torch.tensor([[0.3], [torch.nan], [0.1]]), 4)
    yield views
    views.append(backend.get_view("sensor:arm/gyro"))
    yield views
    saved = backend.state_dict()
    backend.set_state_tensor(None, backend.get_default("qpos"), backend.get_default("qvel"))
    backend.load_state_dict(saved)
    yield views
    backend.step(ctrl, 4)
    yield views


def expect_the_same(name, python=sys.executable):
    plain = unisim.create_backend(name, SCENE, 3, device="cpu")
    with plain, unisim.create_backend(name, SCENE, 3, device="cpu", python=python) as served:
        for kind in ("dr", "scene", "play"):
            ask = f"get_{kind}_capabilities"
            assert getattr(served, ask)() == getattr(plain, ask)()
        assert served.get_tensor_capabilities() == dataclasses.replace(
            plain.get_tensor_capabilities(), data_plane=unisim.DataPlane.HOST_BRIDGE
        )
        counts = []
        for views, expected in zip(exercise(served), exercise(plain), strict=True):
            torch.testing.assert_close(views, expected, rtol=0, atol=0)
            counts.append(served._worker.messages)
        assert np.diff(counts)[[0, 1, 4]].tolist() == [1, 1, 1]
        assert served.diverged.tolist() == [False, True, False]
        with pytest.raises(unisim.UnsupportedError, match=f"'{name}' does not support native_vid"):
            served.render(0, 4, 4)


@pytest.mark.slow
def test_mujoco_gives_the_same_bits_with_one_message_for_a_step_or_a_commit():
    expect_the_same("mujoco")


@pytest.mark.slow
def test_views_apart_from_their_mirrors_as_on_a_gpu(monkeypatch):
    def make_link(self, size, device):
        allocate = self._worker.memory.allocate
        return HostLink(size, device, False, lambda n: torch.from_numpy(allocate(4 * n).view("f")))

    monkeypatch.setattr(WorkerBackend, "_make_link", make_link)
    expect_the_same("mujoco")


@pytest.mark.engine(name="mjwarp")
def test_a_device_resident_backend_is_served_too():
    expect_the_same("mjwarp")


@pytest.mark.engine(name="superdex")
def test_superdex_is_reached_by_name_alone():
    with unisim.create_backend("superdex", SCENE, 2) as backend:
        backend.materialize()
        backend.step(torch.zeros(2, 1), 4)
        assert backend.get_view("qvel")[:, 2].tolist() == pytest.approx([-0.196] * 2, abs=0.02)
        assert backend.profile.versions()["superdex-physics"].startswith("1.")


def test_a_saved_scene_has_the_same_numbers_and_builds_again(tmp_path):
    variant = unisim.EntityVariant(source=ARM_SPEC.source, init_state=unisim.InitialState())
    arm = dataclasses.replace(ARM_SPEC, variants=[variant], variant_assignment=[1, 0, 1])
    spec = unisim.SceneSpec(
        entities=[arm],
        terrain=unisim.TerrainSpec(heights=torch.arange(6.0).view(2, 3) / 7),
        sensors=[unisim.ContactSensorSpec(name="c", primary=unisim.ObjectRef("body", "arm/base"))],
        options=unisim.SimOptions(nconmax=9),
    )
    scene = unisim.ComposedScene(spec, 3)
    with Path(tmp_path, "memory").open("w+b") as file:
        memory = Memory(file.fileno())
        description = memory.decode(memory.encode(write_scene(scene, tmp_path)))
    saved = SavedScene(tmp_path, description)
    assert saved.info == scene.info and saved.spec.options == spec.options
    assert np.array_equal(*(s.per_row(lambda model: model.key_qpos) for s in (saved, scene)))
    for name in ("key_qpos", "mesh_vert", "hfield_data", "sensor_dim"):
        again = getattr(saved.build(1)[1], name)
        np.testing.assert_allclose(again, getattr(scene.models[1], name), atol=1e-6)
    with pytest.raises(unisim.UnavailableError, match=r"Install mujoco==0\.1"):
        SavedScene(tmp_path, description | {"mujoco": "0.1"})
