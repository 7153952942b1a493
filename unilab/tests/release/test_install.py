"""The documented installs, each into an empty environment outside the checkout, with no lock."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import unisim

ROOT = Path(__file__).parents[3]
UV = Path(sys.executable).parent / "uv"
PACKAGES = ("unisim", "unilab", "contracts")
PROJECTS = [
    tomllib.loads((ROOT / name / "pyproject.toml").read_text())["project"] for name in PACKAGES
]
EXTRAS = PROJECTS[0]["optional-dependencies"]

pytestmark = pytest.mark.slow


def run(*command, cwd=None):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def prepare(folder, base, resolution="highest", extras=()):
    """An environment with what our packages ask for, and the Torch of `base`: another is 3 GB."""
    run(base, "-m", "venv", folder / "env")
    source = next(Path(base).parents[1].glob("lib/python*/site-packages"))
    target = next(folder.glob("env/lib/python*/site-packages"))
    for pattern in ("torch", "torch-*", "torchgen", "functorch", "nvidia*", "triton*", "cuda*"):
        for path in source.glob(pattern):
            (target / path.name).symlink_to(path)
    of_torch = importlib.metadata.Distribution.at(next(source.glob("torch-*"))).requires
    needs = [need for project in PROJECTS for need in project["dependencies"]]
    needs += [need for name in extras for need in EXTRAS[name]]
    (folder / "absent.txt").write_text("torch\nunisim-core\n")
    install = (UV, "pip", "install", "--python", "env/bin/python", "--excludes", "absent.txt")
    run(*install, "--resolution", resolution, *needs, cwd=folder)
    run(*install, *(need for need in of_torch if ";" not in need), cwd=folder)
    return folder / "env/bin/python"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, as a repository of its own."""
    copy = tmp_path_factory.mktemp("repository")
    for package in PACKAGES:
        shutil.copytree(
            ROOT / package, copy / package, ignore=shutil.ignore_patterns("__pycache__")
        )
    shutil.copy(ROOT / "pyproject.toml", copy)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    for words in (["init"], ["add", "."], [*identity, "commit", "-m", "Add the packages"]):
        run("git", *words, cwd=copy)
    return copy


def wheels(repository, folder, packages=("unisim", "unilab")):
    for package in packages:
        run(UV, "build", "--wheel", "--python", sys.executable, "-o", folder, repository / package)
    return sorted(folder.glob("*.whl"))


def git_urls(repository, folder):
    return [f"git+{repository.as_uri()}#subdirectory={name}" for name in ("unisim", "unilab")]


@pytest.mark.parametrize("sources", [wheels, git_urls])
def test_an_install_trains_the_default_task(sources, repository, tmp_path):
    python, unilab = prepare(tmp_path, sys.executable), tmp_path / "env/bin/unilab"
    run(python, "-m", "pip", "install", "--no-compile", *sources(repository, tmp_path / "dist"))

    short = ["training.max_iterations=2", "env.episode_length_s=0.2", "training.run_dir=run"]
    run(unilab, "train", "task=go2_joystick", "env.scene.num_envs=16", *short, cwd=tmp_path)
    assert '"iteration": 2' in run(unilab, "eval", "run", "--json", cwd=tmp_path)
    assert (tmp_path / "run/run_config.json").read_text().count("+core") == 2
    (licence,) = tmp_path.glob("env/lib/*/site-packages/unilab/robots/go2/LICENSE")
    assert "Unitree" in licence.read_text()
    shutil.rmtree(tmp_path / "env")


EXERCISE = """
import sys, torch, unilab
for backend in sys.argv[1:]:
    settings = [f"backend={backend}", "sim.device=cpu", "training.device=cpu"]
    cfg = unilab.load_task("go1_walk_flat", [*settings, "env.scene.num_envs=6"])
    with unilab.make_manager_based_rl_env(cfg) as env:
        env.reset()
        for _ in range(10):
            state = env.step(torch.zeros(6, 12))
        height = env.scene["robot"].data.root_link_pos_w[:, 2]
        assert (state.reward > 0).all() and ((height - 0.26).abs() < 0.05).all(), backend
settings = ["training.max_iterations=2", "training.device=cpu", "training.run_dir=run"]
unilab.train(unilab.load_run("cartpole", settings))
unilab.export(unilab.TrainedRun("run"), "export")
unilab.GymnasiumVectorEnv(unilab.load_task("cartpole", settings)).reset()
import unilab.scaffold, unilab.viewer.browser, unisim_contracts.cli
"""


@pytest.mark.engine(name="versions")
@pytest.mark.parametrize("resolution", ["lowest-direct", "highest"])
@pytest.mark.parametrize("worker", [False, True], ids=["here", "in another Python"])
def test_each_extra_steps_at_both_ends_of_its_versions(worker, resolution, repository, tmp_path):
    homes = {name: unisim.get_profile(name).find_python() for name in EXTRAS}
    extras = [name for name, home in homes.items() if (home is not None) == worker]
    if not extras:
        pytest.skip("Every engine runs in this Python.")
    python = prepare(tmp_path, homes[extras[0]] or sys.executable, resolution, extras)
    built = wheels(repository, tmp_path / "dist", PACKAGES)
    run(python, "-m", "pip", "install", "--no-deps", *built)
    run(python, "-c", EXERCISE, "mujoco", *extras, cwd=tmp_path)
    shutil.rmtree(tmp_path / "env")
