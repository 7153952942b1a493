import dataclasses

import pytest
import torch

import unisim

BALL = """<mujoco><worldbody><body name="ball"><freejoint/><geom size="0.1"/><site name="s"/></body>
    </worldbody><sensor><gyro name="gyro" site="s"/></sensor></mujoco>"""
SCENE = unisim.SceneSpec(entities=[unisim.EntitySpec(name="ball", source=BALL)])
MUJOCO = unisim.get_profile("mujoco")


def test_a_missing_engine_gives_its_install_command():
    profile = dataclasses.replace(unisim.get_profile("genesis"), modules=("no_such_engine",))
    with pytest.raises(unisim.UnavailableError, match=r"pip install '\./unisim\[genesis\]'"):
        unisim.create_backend(profile, SCENE, 1, device="cpu")


def test_a_debug_device_is_never_chosen_implicitly(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    profile = unisim.get_profile("mjwarp")
    with pytest.raises(unisim.UnavailableError, match=r"sim\.device=cpu"):
        unisim.resolve_device(profile, None)
    assert unisim.resolve_device(profile, "cpu").type == "cpu"


def test_rocm_serves_a_host_bridge_but_not_a_cuda_engine(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.version, "hip", "7.0")
    assert unisim.resolve_device(MUJOCO, "cuda:0") == torch.device("cuda:0")
    with pytest.raises(unisim.UnavailableError, match="no NVIDIA GPU"):
        unisim.resolve_device(unisim.get_profile("mjwarp"), "cuda:0")


@pytest.mark.parametrize(
    "lie", [{"packed": False}, {"data_plane": unisim.DataPlane.DEVICE_RESIDENT}]
)
def test_a_backend_that_contradicts_its_profile_is_refused(lie):
    with pytest.raises(unisim.InvalidRequestError, match="its profile says"):
        unisim.create_backend(dataclasses.replace(MUJOCO, **lie), SCENE, 1)


def test_a_backend_is_materialized_once_and_before_use():
    backend = unisim.create_backend("mujoco", SCENE, 2)
    with pytest.raises(unisim.InvalidRequestError, match="Call materialize"):
        backend.step(torch.zeros(2, 0))
    backend.materialize()
    with pytest.raises(unisim.InvalidRequestError, match="already"):
        backend.materialize()
