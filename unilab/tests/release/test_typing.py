"""The public API has types, and importing it is still quick."""

import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.mark.slow
def test_mypy_knows_the_types_of_a_users_program_and_reports_its_mistakes():
    # With the project's settings, an unused `type: ignore` is an error, and lint's cache serves.
    program = HERE / "typed_program.py"
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--warn-unused-ignores", program],
        cwd=HERE.parents[2],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_importing_unilab_loads_no_large_library():
    script = "import sys, unilab; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "unilab" in loaded and not {"torch", "numpy", "mujoco", "pydantic"} & set(loaded)
