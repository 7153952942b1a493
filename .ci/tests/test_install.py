"""The documented installs, each into an empty environment outside the checkout, with no lock."""

import importlib.metadata
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).parent / "uv"

pytestmark = pytest.mark.slow


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, as a repository of its own."""
    copy = tmp_path_factory.mktemp("repository")
    for package in ("unisim", "unilab"):
        shutil.copytree(
            ROOT / package, copy / package, ignore=shutil.ignore_patterns("__pycache__")
        )
    shutil.copy(ROOT / "pyproject.toml", copy)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    for words in (["init"], ["add", "."], [*identity, "commit", "-m", "Add the packages"]):
        run("git", *words, cwd=copy)
    return copy


def wheels(repository, folder):
    for package in ("unisim", "unilab"):
        run(UV, "build", "--wheel", "--python", sys.executable, "-o", folder, repository / package)
    return sorted(folder.glob("*.whl"))


def git_urls(repository, folder):
    return [f"git+{repository.as_uri()}#subdirectory={name}" for name in ("unisim", "unilab")]


@pytest.mark.parametrize("sources", [wheels, git_urls])
def test_an_install_trains_cartpole_and_ships_go1(sources, repository, tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "env")
    python, unilab = tmp_path / "env/bin/python", tmp_path / "env/bin/unilab"
    # The same build of Torch as here, since the index's default is 3 GB of CUDA.
    torch = f"torch=={importlib.metadata.version('torch')}"
    pip = (python, "-m", "pip", "install", "--no-compile")
    if subprocess.run([*pip, "--dry-run", "--no-deps", torch], capture_output=True).returncode:
        torch = torch.partition("+")[0]
    run(*pip, torch, *sources(repository, tmp_path / "dist"))

    run(
        unilab,
        "train",
        "task=cartpole",
        "training.max_iterations=3",
        "training.run_dir=a",
        cwd=tmp_path,
    )
    assert '"iteration": 3' in run(unilab, "eval", "a", "--json", cwd=tmp_path)
    run(
        unilab,
        "train",
        "task=go1_walk_flat",
        "training.max_iterations=1",
        "training.run_dir=b",
        cwd=tmp_path,
    )
    assert (tmp_path / "b/run_config.json").read_text().count("+core") == 2
    (licence,) = tmp_path.glob("env/lib/*/site-packages/unilab/robots/go1/LICENSE")
    assert "Unitree" in licence.read_text()
    shutil.rmtree(tmp_path / "env")
