"""What a sweep asks of Slurm, whose programs are scripts here that only take notes."""

import os

import pytest

from unilab.cli import main

SWEEP = "train -m task=cartpole seed=1,2,3 training.run_dir=s hydra/launcher=submitit_slurm"


@pytest.fixture
def programs(tmp_path, monkeypatch):
    def write(**scripts):
        for name, script in scripts.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    write(sbatch='cp "$1" submitted; echo Submitted batch job 7', squeue="", srun="", sacct="")
    return write


def test_a_sweep_is_one_array_with_the_launchers_keys(programs, tmp_path, capsys):
    keys = "partition=a,b timeout_min=30 mem_gb=8 additional_parameters={nice:5} setup=['echo hi']"
    keys = [f"hydra.launcher.{key}" for key in keys.split(maxsplit=4)]
    assert main([*SWEEP.split(), *keys, "--jobs", "2"]) == 0
    assert "Submitted 3 runs as job 7" in capsys.readouterr().out
    lines = {*(tmp_path / "submitted").read_text().splitlines()}
    flags = ("array=0-2%2", "partition=a,b", "time=30", "mem=8G", "nice=5", "cpus-per-task=4")
    assert {"echo hi", *(f"#SBATCH --{flag}" for flag in flags)} <= lines


@pytest.mark.parametrize(
    ("scripts", "cause"),
    [
        ({"squeue": "echo 7_1"}, "Slurm still has jobs of the sweep 's'"),
        ({"squeue": "echo no controller >&2; exit 1"}, "does not answer: no controller"),
        ({"sbatch": "echo invalid partition >&2; exit 1"}, "refused the sweep: invalid partition"),
    ],
)
def test_a_sweep_that_is_queued_or_refused_says_so(programs, scripts, cause, tmp_path, capsys):
    programs(**scripts)
    assert main(SWEEP.split()) == 1
    assert cause in capsys.readouterr().err and not (tmp_path / "submitted").exists()


def test_a_login_node_with_no_gpu_takes_the_settings_for_one():
    from unilab.experiments.sweep.plan import make_plan

    (job,) = make_plan(["task=cartpole", "backend=mjwarp"], for_cluster=True).jobs
    assert job.config["env"]["scene"]["num_envs"] == 2048
