import dataclasses
import os
import subprocess
import sys
from pathlib import Path

import pytest

from unisim import get_profile

ADAPTERS = Path(__file__).parent / "adapters"

# A profile names its adapter by import path.
sys.path.insert(0, str(ADAPTERS))


@pytest.fixture
def profile_of():
    """The profile of a subclass of the MuJoCo adapter."""

    def make(adapter):
        path = f"{adapter.__module__}:{adapter.__name__}"
        return dataclasses.replace(get_profile("mujoco"), name=adapter.__name__, adapter=path)

    return make


@pytest.fixture
def register(tmp_path, monkeypatch):
    """Registers a backend as an installed package would, for this process and its children."""
    site = tmp_path / "site"
    site.mkdir()

    def add(name, **changes):
        (site / f"{name}_profile.py").write_text(
            "import dataclasses, unisim\n"
            f"PROFILE = dataclasses.replace(unisim.get_profile('mujoco'), name={name!r},"
            f" **{changes!r})\n"
        )
        info = site / f"{name}-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(
            f"[unisim.backends]\n{name} = {name}_profile:PROFILE\n"
        )
        monkeypatch.syspath_prepend(site)
        monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(site), str(ADAPTERS)]))

    return add


@pytest.fixture
def shell(tmp_path):
    """Runs a command line as a user would, with this environment's scripts on the path."""

    def run(command):
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        return subprocess.run(
            command,
            shell=True,
            cwd=tmp_path,
            env=os.environ | {"PATH": path},
            capture_output=True,
            text=True,
        )

    return run
