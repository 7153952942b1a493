"""The lock has a wheel, or a source release, of all that each supported platform needs."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
ENGINES = {"mujoco-warp", "genesis-world", "newton", "motrixsim", "drake"}


@pytest.mark.parametrize(
    ("platform", "left_out"),
    [
        ("x86_64-manylinux_2_35", set()),
        ("aarch64-manylinux_2_35", {"drake"}),
        ("aarch64-apple-darwin", {"drake"}),
    ],
)
@pytest.mark.slow
def test_every_extra_can_be_installed(platform, left_out, tmp_path):
    command = [sys.executable, "-m", "uv", "sync", "--frozen", "--offline", "--dry-run"]
    command += ["--all-extras", "--python", sys.executable, "--python-platform", platform]
    settings = {"UV_PROJECT_ENVIRONMENT": str(tmp_path / "new"), "MACOSX_DEPLOYMENT_TARGET": "15.0"}
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | settings, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert {name for name in ENGINES if f" + {name}==" not in done.stderr} == left_out
