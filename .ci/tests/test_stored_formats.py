"""What a release stored opens whole in every later one. Never rewrite a file in `stored`."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import unilab
from unilab.cli import main
from unisim_contracts.results import load_result

STORED = Path(__file__).with_name("stored")
RUNS = sorted(path.parent for path in STORED.glob("*/*/run_config.json"))
each_run = pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parent.name}/{run.name}")


def stored(pattern):
    found = sorted(STORED.glob(f"*/{pattern}"))
    assert found
    return found


def same_shape(old, new):
    """Every key that a program could read in `old` is in `new`, with the same kind of value."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(k in new and same_shape(old[k], new[k]) for k in old)
    if isinstance(old, list):
        return isinstance(new, list) and all(map(same_shape, old, new))
    return old is None or type(old) is type(new)


def test_every_learner_has_a_stored_run():
    assert {type(unilab.TrainedRun(run).cfg.algo) for run in RUNS} == {
        unilab.PpoCfg,
        unilab.FlashSacCfg,
    }


@each_run
def test_a_run_gives_the_actions_that_it_gave(run):
    obs, actions = json.loads((run / "actions.json").read_text()).values()
    policy = unilab.TrainedRun(run)
    torch.testing.assert_close(policy({"actor": torch.tensor(obs)}), torch.tensor(actions))
    with policy.make_env(2) as env:
        assert env.step(policy(env.reset()[0])).reward.isfinite().all()


@pytest.mark.slow
@each_run
def test_a_run_resumes(run, tmp_path):
    copy, before = shutil.copytree(run, tmp_path / "run"), unilab.TrainedRun(run).iteration
    unilab.resume(copy, [f"training.max_iterations={before + 1}"])
    assert unilab.TrainedRun(copy).iteration == before + 1


@pytest.mark.slow
def test_an_export_is_still_what_its_run_exports(tmp_path):
    for old in stored("export"):
        run = old.with_name("ppo")
        new = unilab.export(unilab.TrainedRun(run), tmp_path / old.parent.name)
        was, now = (json.loads((folder / "manifest.json").read_text()) for folder in (old, new))
        assert same_shape(was, now)
        assert b"site-packages" not in (new / "policy.onnx").read_bytes()
        obs, actions = json.loads((run / "actions.json").read_text()).values()
        for folder in (old, new):
            session = onnxruntime.InferenceSession(folder / "policy.onnx")
            np.testing.assert_allclose(session.run(None, {"obs": obs})[0], actions, atol=1e-5)


def test_a_clip_loads():
    for path in stored("clip.npz"):
        settings = [f"env.commands.motion.motion_file='{path}'", "env.scene.num_envs=1"]
        cfg = unilab.load_task("g1_motion_tracking", [*settings, "training.device=cpu"])
        with unilab.make_manager_based_rl_env(cfg) as env:
            clip = env.command_manager.get_term("motion").clip
            np.testing.assert_allclose(clip.joint_pos, np.load(path)["joint_pos"], atol=1e-6)


def test_a_task_file_loads():
    for path in stored("task.yaml"):
        cfg = unilab.load_run(str(path))
        assert cfg.env.rewards["smooth"].weight == -0.01 and cfg.algo.gamma == 0.9
        assert cfg.env.rewards["cart_position"] is None


def test_a_conformance_result_loads():
    for path in stored("conformance.json"):
        assert load_result(path)["clauses"].keys() == json.loads(path.read_text())["clauses"].keys()


@pytest.mark.slow
@pytest.mark.parametrize("command", ["eval", "crosscheck"])
def test_a_report_keeps_its_keys(command, tmp_path, capsys):
    for path in stored(f"{command}.json"):
        run = shutil.copytree(path.with_name("ppo"), tmp_path / path.parent.name)
        only = ["--backends", "mujoco"] if command == "crosscheck" else []
        main([command, str(run), "--json", "--episodes", "2", *only])
        assert same_shape(json.loads(path.read_text()), json.loads(capsys.readouterr().out))
