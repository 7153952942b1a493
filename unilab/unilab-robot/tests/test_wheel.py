"""The wheel on the oldest Python that a robot has, with nothing else of UniLab."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rig

UV = Path(sys.executable).parent / "uv"
PROGRAM = """
import json, sys
from unilab_robot import Policy, Readings
policy = Policy(sys.argv[1])
pose = {name: target.position for name, target in policy.start_targets.items()}
readings = Readings(pose, dict.fromkeys(pose, 0.1), (1, 0, 0, 0), (0, 0.2, 0))
print(json.dumps([list(policy(readings, (0.5, 0, 0)).values()) for _ in range(20)]))
"""

pytestmark = pytest.mark.slow


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def python38():
    found = subprocess.run([UV, "python", "find", "--no-project", "3.8"], capture_output=True)
    root = run("pyenv", "root").strip() if shutil.which("pyenv") else Path.home() / ".pyenv"
    candidates = [found.stdout.decode().strip(), *Path(root).glob("versions/3.8*/bin/python")]
    for python in filter(None, candidates):
        return python
    pytest.skip("No Python 3.8 was found. Get one with: uv python install 3.8")


def test_the_wheel_runs_an_export_on_python_38_with_no_torch(python38, tmp_path, monkeypatch):
    expected = json.loads(run(sys.executable, "-c", PROGRAM, rig.G1))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    run(UV, "build", "--wheel", "--python", sys.executable, "-o", tmp_path, rig.HERE.parent)
    monkeypatch.chdir(tmp_path)
    (wheel,), python = tmp_path.glob("*.whl"), tmp_path / "env/bin/python"
    run(UV, "venv", "--no-project", "--python", python38, "env")
    run(UV, "pip", "install", "--python", python, f"{wheel}[unitree]")

    installed = run(UV, "pip", "freeze", "--python", python)
    assert "torch" not in installed and "unisim" not in installed and "mujoco" not in installed
    np.testing.assert_allclose(json.loads(run(python, "-c", PROGRAM, rig.G1)), expected, atol=1e-4)
    words = [python.with_name("unilab-robot"), "sim", rig.G1, "--interface", "lo"]
    assert "extra 'sim'" in subprocess.run(words, capture_output=True, text=True).stderr
    if sys.platform == "linux":
        rig.run_on_loopback("at_the_keyboard.py", tmp_path, python)
