import dataclasses
import platform
import sys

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


def test_too_many_rows_are_refused_before_any_memory_is_taken():
    with pytest.raises(unisim.InvalidRequestError, match="at most 1,048,576 environments"):
        unisim.create_backend("mujoco", SCENE, 10**12)


def test_an_engine_that_is_not_here_is_sought_in_its_workers_interpreter(tmp_path, monkeypatch):
    site, made = tmp_path / "site", tmp_path / "workers" / "far-away" / "bin" / "python"
    for path, text in (
        (site / "far_engine.py", "raise SystemExit"),
        (site / "far-7.dist-info" / "METADATA", "Name: far\nVersion: 7\n"),
        (tmp_path / "named", f'#!/bin/sh\nexec "{sys.executable}" "$@"\n'),
        (made, f'#!/bin/sh\nPYTHONPATH="{site}" exec "{sys.executable}" "$@"\n'),
    ):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
    far = dataclasses.replace(
        MUJOCO, name="far-away", modules=("far_engine",), distributions=("far",)
    )
    assert far.find_python() is None and not far.is_installed()

    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert far.find_python() == made and far.is_installed()
    assert far.versions() == {"worker_python": platform.python_version(), "far": "7"}

    monkeypatch.setenv("UNISIM_FAR_AWAY_PYTHON", str(tmp_path / "named"))
    with pytest.raises(unisim.UnavailableError, match="not installed for '.*named'.*Install it"):
        unisim.create_backend(far, SCENE, 1)
    assert dataclasses.replace(far, python=str(made)).is_installed()
    assert dataclasses.replace(far, modules=("mujoco",)).find_python() is None


@pytest.mark.parametrize("python", ["no/such/python", "/bin/false", ""])
def test_an_interpreter_that_is_no_python_is_refused(python):
    assert not unisim.get_profile("mujoco", python).is_installed()
    with pytest.raises(unisim.UnavailableError, match=r"does not run as Python 3\.8 or later"):
        unisim.create_backend("mujoco", SCENE, 1, python=python)
