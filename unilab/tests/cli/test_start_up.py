import subprocess
import sys

import pytest

PROGRAM = """
import sys, torch
marker = torch.compiler.allow_in_graph
from unilab.cli import main
assert main() == 0
assert torch.compiler.allow_in_graph is marker
print("Loaded:", sorted({"torch._dynamo", "sympy"} & sys.modules.keys()))
"""


@pytest.mark.slow
def test_the_default_training_never_imports_the_compiler(tmp_path):
    settings = ["task=go2_joystick", "env.scene.num_envs=8", "training.max_iterations=1"]
    settings += ["training.device=cpu", f"training.run_dir={tmp_path}"]
    command = [sys.executable, "-c", PROGRAM, "train", *settings]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "Loaded: []" in done.stdout, done.stdout + done.stderr
