"""A standalone engine behind `WorkerBackend`, held to MuJoCo on the same scene."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import unisim

pytestmark = pytest.mark.slow
UV = Path(sys.executable).with_name("uv")


def exercise(backend):
    views = [backend.get_view("qpos"), backend.get_view("qvel")]
    views.append(backend.bind_sensor_data(["slider/pull", "slider/push"], substeps=4).read())
    backend.materialize()
    yield views
    backend.step(torch.linspace(-30, 30, 12).view(3, 4, 1), 4)
    yield views
    reset = backend.bind_packed_reset()
    reset.begin_episode([1])
    reset.stage("qvel", [2], 0.5)
    reset.commit()
    yield views
    backend.step(torch.tensor([[1.0], [2.0], [3.0]]), 4)
    yield views


def expect_mujoco(backend):
    plain = unisim.create_backend("mujoco", backend.scene.spec, 3)
    for views, expected in zip(exercise(backend), exercise(plain), strict=True):
        torch.testing.assert_close(views, expected)


def find_python38():
    def output(*command):
        if shutil.which(command[0]) is None:
            return ""
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()

    found = [shutil.which("python3.8"), output(UV, "python", "find", "3.8")]
    found += Path(output("pyenv", "root") or Path.home() / ".pyenv").glob(
        "versions/3.8*/bin/python"
    )
    return next((p for p in found if p and output(p, "-V").startswith("Python 3.8.")), None)


def test_steps_records_and_resets_match_mujoco(slider):
    expect_mujoco(slider())


def test_the_client_needs_only_python_38_and_numpy(slider, tmp_path):
    base, python = find_python38(), tmp_path / "bin" / "python"
    if base is None:
        pytest.skip("No Python 3.8 was found. Get one with: uv python install 3.8")
    subprocess.run([UV, "venv", "-q", "--no-project", "--python", base, tmp_path], check=True)
    with pytest.raises(unisim.WorkerError, match="No module named 'numpy'"):
        slider(python).materialize()
    subprocess.run([UV, "pip", "install", "-q", "--python", python, "numpy"], check=True)
    backend = slider(python)
    expect_mujoco(backend)
    assert (backend.reply["python"], backend.reply["loaded"]) == ([3, 8], [])


def test_a_step_and_a_commit_are_one_message_each(slider):
    backend = slider()
    counts = [backend._worker.messages for _ in exercise(backend)]
    assert counts == list(range(counts[0], counts[0] + 4))


def test_a_row_that_the_engine_reports_is_flagged_and_hidden(slider):
    backend = slider()
    backend.materialize()
    backend.set_state_tensor([1], torch.tensor([[2000.0]]), torch.zeros(1, 1))
    backend.step(torch.zeros(3, 1))
    assert backend.diverged.tolist() == [False, True, False]
    assert backend.get_view("qpos")[1] == 0 > backend.get_view("qpos")[0]


def test_a_checkpoint_resumes_in_another_worker(slider):
    first, second, ctrl = slider(), slider(), torch.tensor([[1.0], [2.0], [3.0]])
    first.materialize()
    second.materialize()
    first.step(ctrl, 7)
    saved = first.state_dict()
    first.step(ctrl, 7)
    second.load_state_dict(saved)
    second.step(ctrl, 7)
    assert torch.equal(
        first.state_dict()["engine"]["state"], second.state_dict()["engine"]["state"]
    )
    assert not torch.equal(saved["engine"]["state"], first.state_dict()["engine"]["state"])


def test_the_engine_is_told_the_gpu_of_this_process(slider, monkeypatch):
    backend = slider()
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 1)
    backend.materialize()
    assert backend.reply["device"] == "cuda:1"
