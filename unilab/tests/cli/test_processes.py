"""What only whole processes can show: kills, signals and seeds."""

import os
import signal
import subprocess
import sys
import time

import awkward as aw
import pytest
import torch

from unilab.runs.checkpoint import load_checkpoint
from unilab.runs.run_folder import RunFolder

pytestmark = pytest.mark.slow

UNILAB = [sys.executable, "-m", "unilab"]
# Short episodes and an early curriculum, so that a few updates meet resets, pushes and a stage.
GO1 = [
    *(
        "task=go1_walk_flat",
        "training.device=cpu",
        "env.scene.num_envs=16",
        "env.episode_length_s=1",
    ),
    "env.curriculum.speed.params.velocity_stages.0.step=30",
    "env.events.push.interval_range_s=[0.2,0.5]",
]


def run_python(prelude, *words):
    script = f"{prelude}\nimport sys, unilab.cli\nsys.exit(unilab.cli.main(sys.argv[1:]))"
    return subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True)


def latest(folder):
    return load_checkpoint(RunFolder(folder).latest_checkpoint())


def test_six_updates_equal_three_a_kill_and_three_more(tmp_path):
    settings = [*GO1, "training.max_iterations=6", "training.save_interval=3"]
    assert not run_python("", "train", *settings, f"training.run_dir={tmp_path}/whole").returncode
    # The kill lands in the middle of the fifth iteration, so the fourth is lost.
    die = """
import os, unilab
step = unilab.ManagerBasedRlEnv.step
unilab.ManagerBasedRlEnv.step = lambda env, action: (
    os.kill(os.getpid(), 9) if env.common_step_counter == 105 else step(env, action)
)"""
    assert run_python(die, "train", *settings, f"training.run_dir={tmp_path}/cut").returncode == -9
    halfway = latest(tmp_path / "cut")
    assert halfway["iteration"] == 3 and halfway["policy"]["config_changes"]["commands"]
    assert not run_python("", "train", "--resume", tmp_path / "cut").returncode
    whole = latest(tmp_path / "whole")
    assert whole["iteration"] == 6
    aw.assert_same(whole, latest(tmp_path / "cut"))


def test_a_seed_decides_the_run_whatever_the_global_generators_held(tmp_path):
    def train(name, seed, scramble):
        prelude = f"""import random, numpy, torch
for seed in random.seed, numpy.random.seed, torch.manual_seed: seed({scramble})"""
        settings = [
            *GO1,
            "env.scene.terrain.terrain_generator.sub_terrains.bumps._target_=NoiseTerrainCfg",
            "env.scene.terrain.terrain_generator.platform_width=0",
            "env.scene.terrain.terrain_generator.num_rows=1",
            "training.max_iterations=3",
            f"seed={seed}",
        ]
        assert not run_python(
            prelude, "train", *settings, f"training.run_dir={tmp_path / name}"
        ).returncode
        return latest(tmp_path / name)

    first, again, other = train("a", 1, 10), train("b", 1, 20), train("c", 2, 10)
    aw.assert_same(first, again)
    for pick in (
        lambda state: state["env"]["sim"]["fields"]["geom_friction"],
        lambda state: state["learner"]["actor_state_dict"]["mlp.0.weight"],
    ):
        assert not torch.equal(pick(first), pick(other))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_a_checkpoint(number, tmp_path):
    settings = ["task=cartpole", "training.max_iterations=99999", "training.save_interval=99999"]
    command = [*UNILAB, "train", *settings, f"training.run_dir={tmp_path}"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        assert "%" in process.stdout.read(5)  # The progress bar has started.
        time.sleep(1)
        process.send_signal(number)
        output = process.communicate(timeout=60)[0]
    assert process.returncode == 128 + number and "Traceback" not in output
    assert f"Saved iteration {latest(tmp_path)['iteration']}." in output


@pytest.mark.parametrize("entry", [["-m", "unilab", "list"], ["-c", "import unilab.mdp"]])
def test_a_foreign_unisim_is_named(entry, tmp_path):
    (tmp_path / "unisim").mkdir()
    (tmp_path / "unisim/__init__.py").write_text('__version__ = "1.5.2"\n')
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    done = subprocess.run([sys.executable, *entry], env=environment, capture_output=True, text=True)
    assert done.returncode == 1 and f"another project's 'unisim', in {tmp_path}" in done.stderr
    assert entry[0] == "-c" or "Traceback" not in done.stderr
