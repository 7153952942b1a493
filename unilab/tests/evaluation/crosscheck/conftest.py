import importlib
from pathlib import Path

import pytest
import torch

import unilab
import unisim
from unilab.errors import RunError
from unilab.evaluation.crosscheck.trial import play


@pytest.fixture
def engines(tmp_path, monkeypatch):
    """Registers the odd engines, for this process and those that a crosscheck starts."""
    monkeypatch.syspath_prepend(Path(__file__).parent)
    names = importlib.import_module("odd_engines").NAMES
    info = tmp_path / "site" / "odd_engines-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: odd-engines\nVersion: 1\n")
    lines = "".join(f"{name} = odd_engines:{name}\n" for name in names)
    (info / "entry_points.txt").write_text(f"[unisim.backends]\n{lines}")
    monkeypatch.syspath_prepend(info.parent)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)

    def only(*listed):
        monkeypatch.setattr(unisim, "list_backends", lambda: ("mujoco", *listed))

    return only


@pytest.fixture
def in_process(engines, monkeypatch):
    """Saves the seconds that a process takes to start."""

    def play_here(trial, backend, progress):
        if backend == "aborts":
            raise RunError("Its process was ended by SIGABRT.")
        return play(trial, backend, progress)

    monkeypatch.setattr("unilab.evaluation.crosscheck.play_apart", play_here)
    return engines


@pytest.fixture
def balancer(cartpole_run):
    """Opens the cart-pole run, with a linear controller that balances in place of its network."""

    def open_run(*overrides, run_dir=cartpole_run):
        run = unilab.TrainedRun(run_dir, ["sim.num_threads=1", *overrides])
        run.actor = Balancer()
        return run

    return open_run


class Balancer(torch.nn.Module):
    def forward(self, obs):
        return obs["actor"] @ torch.tensor([[0.1], [3.5], [0.2], [0.8]])


@pytest.fixture(scope="session")
def untrained(tmp_path_factory):
    """Gives a run of any task, after one tiny iteration."""

    def make(task):
        folder = tmp_path_factory.mktemp("runs") / task
        small = ["env.scene.num_envs=4", "algo.num_steps_per_env=2", "training.max_iterations=1"]
        unilab.train(unilab.load_run(task, [*small, f"training.run_dir={folder}"]))
        return unilab.TrainedRun(folder, ["sim.num_threads=1"])

    return make
