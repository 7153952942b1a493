"""The wheels work with the lowest versions that they allow, and the newest, with no lock."""

import importlib.metadata
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import unisim

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).parent / "uv"
PROJECTS = [
    tomllib.loads((ROOT / name / "pyproject.toml").read_text())["project"]
    for name in ("unisim", "unilab", "contracts")
]
EXTRAS = PROJECTS[0]["optional-dependencies"]

pytestmark = pytest.mark.engine(name="versions")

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
import unilab.scaffold, unilab.training.viewer, unisim_contracts.cli
"""


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def borrow_torch(python, into):
    """Links the Torch of `python` into a new environment, since another build would be 3 GB."""
    source = next(Path(python).parents[1].glob("lib/python*/site-packages"))
    target = next(into.glob("lib/python*/site-packages"))
    for pattern in ("torch", "torch-*", "torchgen", "functorch", "nvidia*", "triton*", "cuda*"):
        for path in source.glob(pattern):
            (target / path.name).symlink_to(path)
    needs = importlib.metadata.Distribution.at(next(source.glob("torch-*"))).requires
    return [need for need in needs if ";" not in need]


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(
        UV, "build", "--wheel", "--all-packages", "--python", sys.executable, "-o", folder, cwd=ROOT
    )
    return sorted(folder.glob("*.whl"))


@pytest.mark.parametrize("resolution", ["lowest-direct", "highest"])
@pytest.mark.parametrize("worker", [False, True], ids=["here", "in another Python"])
def test_each_extra_steps(worker, resolution, wheels, tmp_path):
    homes = {name: unisim.get_profile(name).find_python() for name in EXTRAS}
    extras = [name for name, home in homes.items() if (home is not None) == worker]
    if not extras:
        pytest.skip("Every engine runs in this Python.")
    base, python = homes[extras[0]] or sys.executable, tmp_path / "env/bin/python"
    run(UV, "venv", "--python", base, tmp_path / "env", cwd=tmp_path)
    wanted = [need for project in PROJECTS for need in project["dependencies"]]
    wanted += [need for name in extras for need in EXTRAS[name]]
    (tmp_path / "borrowed.txt").write_text("torch")
    install = (UV, "pip", "install", "--python", python, "--excludes", "borrowed.txt")
    run(*install, *borrow_torch(base, tmp_path / "env"), cwd=tmp_path)
    run(*install, "--upgrade", "--resolution", resolution, *wanted, *wheels, cwd=tmp_path)
    run(python, "-c", EXERCISE, "mujoco", *extras, cwd=tmp_path)
    shutil.rmtree(tmp_path / "env")
