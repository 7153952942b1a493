import os
import signal
import subprocess
import sys
import time

import pytest
import torch

import unilab
from unilab.cli import main
from unilab.config import unstructure
from unilab.experiments.sweep import local
from unilab.experiments.sweep.grid import expand
from unilab.experiments.sweep.plan import make_plan
from unilab.runs.checkpoint import load_checkpoint
from unilab.runs.run_folder import RunFolder
from unilab.training.logs.events import read_curves
from unilab.training.train import difference_from_run

TINY = ["task=cartpole", "env.scene.num_envs=4", "algo.num_steps_per_env=4"]
TINY += ["training.torch_threads=1", "training.device=cpu"]
TERMS = """
import os, time, torch

def mishap(env):
    '''Seed 2 fails. Seed 3 waits in its fourth iteration, for as long as the file is there.'''
    if env.rng.seed == 2:
        raise ZeroDivisionError("by nothing")
    while env.rng.seed == 3 and env.common_step_counter == 14 and os.path.exists("hold"):
        with open("held", "w") as file:
            file.write(str(os.getpid()))
        time.sleep(0.2)
    return torch.zeros(env.num_envs)
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_each_combination_is_a_run_and_the_seed_varies_slowest():
    runs = expand(["task=cartpole", "seed=1,2", "algo.entropy_coef=0.003,0.01"])
    assert list(runs) == [f"entropy_coef-{c}_seed-{s}" for s in (1, 2) for c in (0.003, 0.01)]
    last = ["task=cartpole", "seed=2", "algo.entropy_coef=0.01"]
    assert runs["entropy_coef-0.01_seed-2"] == last


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("seed=range(1,4)", ["1", "2", "3"]),
        ("seed=1, 2", ["1", "2"]),
        ("algo.activation=sort(choice(tanh,elu))", ["elu", "tanh"]),
        ("algo.actor_hidden_dims=[8,8],[16]", ["[8,8]", "[16]"]),
        ("algo.actor_hidden_dims=[8,8]", ["[8,8]"]),
        ("env.rewards.alive=null,{weight:2}", ["null", "{weight:2}"]),
        ("task='my task.yaml',cartpole", ["my task.yaml", "cartpole"]),
        ("task=tâche (1).yaml", ["tâche (1).yaml"]),
        ("backend=glob(mu*)", ["mujoco"]),
    ],
)
def test_values_are_in_hydras_grammar(text, values):
    assert [run[0].partition("=")[2] for run in expand([text]).values()] == values


def test_names_are_safe_distinct_and_the_same_when_the_sweep_grows():
    small = expand(["algo.gamma=0.9,0.99", "algo.lam=0.9,1", "seed=1"])
    assert {*small} < {*expand(["seed=2,1", "algo.lam=1,0.9,0.5", "algo.gamma=0.99,0.9"])}
    names = list(expand([f"task=../a/b,../a_b,../A_b,{'x' * 300}"]))
    assert len({name.lower() for name in names}) == 4
    assert all("/" not in name and len(name) < 200 for name in names)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("-m seed=range(1000000000000)", "over 1,000 runs"),
        ("-m seed=range(40) algo.gamma=range(0,1,0.01)", "over 1,000 runs"),
        ("-m seed=range(3,1)", "gives no value"),
        ("-m seed=range(a)", "cannot be used"),
        ("-m seed=1,1", "has 1 twice"),
        ("-m algo.gamma=0.9,0.8 algo.gamma=0.5", "have the same config"),
        ("-m algo.gamma=interval(0,1)", "takes no interval"),
        ("-m algo.gamma=glob(*)", "glob is only for"),
        ("-m algo.gama=0.9,0.8", "Did you mean 'gamma'"),
        ("-m training.run_dir=a,b", "A sweep has one folder"),
        ("-m --resume x", "Leave out --resume"),
        ("-m hydra/launcher=joblib", "no launcher 'joblib'"),
        ("-m hydra.launcher.partition=gpu", "no effect without hydra/launcher"),
        ("-m hydra/launcher=submitit_slurm hydra.launcher.timeout=5", "timeout_min"),
        ("-m hydra/launcher=submitit_slurm hydra.launcher.mem_gb=lots", "mem_gb' cannot be used"),
        ("-m hydra/launcher=submitit_slurm hydra.launcher.timeout_min=2", "as soon as it starts"),
        ("seed=1,2", "train -m"),
        ("--jobs 2", "Add -m"),
        ("hydra/launcher=submitit_slurm", "Add -m"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(words, cause, tmp_path, capsys):
    assert main(["train", "task=cartpole", *words.split()]) == 1
    assert cause in capsys.readouterr().err and not any(tmp_path.iterdir())


def test_a_combination_that_is_refused_leaves_the_others():
    plan = make_plan([*TINY, "algo.gamma=0.9,7"])
    assert [job.name for job in plan.jobs] == ["gamma-0.9"] and "gamma" in plan.failed["gamma-7"]


def test_a_finished_run_is_kept_or_lengthened_and_never_mixed_with_another_config():
    settings = [*TINY, "training.max_iterations=1"]
    unilab.train(unilab.load_run(None, [*settings, "seed=1", "training.run_dir=s/seed-1"]))
    settings += ["seed=1,2", "training.run_dir=s"]
    assert make_plan(settings).finished == ["seed-1"]
    assert len(make_plan([*settings, "training.max_iterations=2"]).jobs) == 2
    with pytest.raises(unilab.ConfigError, match="seed-1' holds a run with another 'algo.gamma'"):
        make_plan([*settings, "algo.gamma=0.5"])
    with pytest.raises(unilab.RunError, match="'s/seed-1' is a run"):
        make_plan([*settings, "training.run_dir=s/seed-1"])


def test_a_run_stored_before_a_key_existed_is_the_same_run_while_that_is_at_its_default():
    cfg = unilab.load_run("go2_joystick")
    record = {"config": unstructure(cfg)}
    scene = record["config"]["env"]["scene"]
    del record["config"]["env"]["commands"]["twist"]["viz"]
    del scene["entities"]["robot"]["articulation"]["actuators"][0]["transmission_type"]
    assert difference_from_run(cfg, record) is None
    cfg.env.commands["twist"].viz.scale = 2
    assert difference_from_run(cfg, record) == "env.commands.twist.viz.scale"


@pytest.mark.filterwarnings("ignore:Symmetry is off")
def test_a_run_that_turned_symmetry_off_is_still_the_same_run(tmp_path):
    (tmp_path / "tied.yaml").write_text("defaults: [cartpole]\nalgo: {symmetry: true}\n")
    settings = [
        *TINY,
        "task=tied.yaml",
        "algo.actor_rnn={hidden_dim:4}",
        "training.max_iterations=1",
    ]
    unilab.train(unilab.load_run(None, [*settings, "training.run_dir=s/seed-1"]))
    assert make_plan([*settings, "seed=1,2", "training.run_dir=s"]).finished == ["seed-1"]


def test_runs_share_the_cores_or_take_a_gpu_each(monkeypatch):
    def shares(at_once, *settings):
        jobs = make_plan(["task=cartpole", *settings]).jobs * 4
        return [(slot.cores, slot.gpu) for slot in local.share_machine(jobs, at_once)]

    monkeypatch.setattr("unisim.available_cores", lambda: 8)
    monkeypatch.setattr(local, "available_bytes", lambda: 2**40)
    assert shares(None) == [(2, None)] * 4
    assert shares(2) == shares(None, "sim.num_threads=4") == [(4, None)] * 2
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    assert shares(None) == [(2, None)] * 4
    assert shares(None, "training.device=cuda") == [(4, "3"), (4, "5")]
    assert shares(None, "training.device=cuda:1") == [(8, None)]


@pytest.mark.slow
def test_a_sweep_outlives_a_failure_a_kill_and_a_stop_and_ends_as_if_unbroken(
    tmp_path, monkeypatch, capsys
):
    (tmp_path / "sweep_terms.py").write_text(TERMS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    settings = [*TINY, "env.rewards.mishap={func:sweep_terms.mishap,weight:1}"]
    settings += ["training.max_iterations=6", "training.save_interval=2"]
    words = ["train", "-m", *settings, "seed=1,2,3", "training.run_dir=s", "--jobs", "1"]
    hold, held, third = tmp_path / "hold", tmp_path / "held", RunFolder("s/seed-3")

    def interrupt(words, number):
        hold.touch()
        held.unlink(missing_ok=True)
        command = [sys.executable, "-m", "unilab", *words]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as sweep:
            while not held.exists():
                assert sweep.poll() is None, sweep.stdout.read()
                time.sleep(0.1)
            sweep.send_signal(number)
            lines = []
            for line in sweep.stdout:
                lines.append(line)
                if line.startswith("Stopping"):
                    hold.unlink()
        return sweep.returncode, "".join(lines)

    status, output = interrupt(words, signal.SIGKILL)
    assert status == -signal.SIGKILL and "finished  seed-1" in output
    assert "failed    seed-2" in output and "ZeroDivisionError: by nothing" in output
    assert "Traceback" in (tmp_path / "s/logs/seed-2.log").read_text()
    assert third.last_iteration() == 2
    first = (tmp_path / "s/logs/seed-1.log").read_text()

    words[words.index("seed=1,2,3")] = "seed=1,3"
    status, output = interrupt(words, signal.SIGINT)
    assert status == 130 and "seed-3, and saved iteration 4" in output
    assert "Go on with: " in output
    assert main(["train", "--resume", "s"]) == 1 and "is a sweep" in capsys.readouterr().err

    assert main(words) == 0 and "2 of 2 runs finished" in capsys.readouterr().out
    assert (tmp_path / "s/logs/seed-1.log").read_text() == first
    assert list(read_curves(third.path)["Loss/value"]) == [1, 2, 3, 4, 5, 6]
    unilab.train(unilab.load_run(None, [*settings, "seed=3", "training.run_dir=alone"]))
    swept, alone = (load_checkpoint(f.latest_checkpoint()) for f in (third, RunFolder("alone")))
    weights = [state["learner"]["actor_state_dict"] for state in (swept, alone)]
    torch.testing.assert_close(*weights, rtol=0, atol=0)
