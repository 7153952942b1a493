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
from unilab.runs.checkpoint import load_checkpoint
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


def environment_of(run):
    (checkpoint,) = (run / "checkpoints").iterdir()
    env = unilab.make_manager_based_rl_env(unilab.TrainedRun(run).cfg.env)
    return env, load_checkpoint(checkpoint)["env"]


def tensors(tree, path=""):
    if isinstance(tree, torch.Tensor):
        yield path, tree
    elif isinstance(tree, dict | list | tuple):
        for key, item in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from tensors(item, f"{path}/{key}")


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


@each_run
def test_all_that_an_environment_stored_is_loaded(run):
    env, state = environment_of(run)
    with env:
        env.load_state_dict(state)
        loaded = [tensor for _, tensor in tensors(env.state_dict())]

    def is_loaded(tensor):
        if any(np.array_equal(tensor, x, equal_nan=True) for x in loaded):
            return True
        return tensor.ndim > 1 and all(map(is_loaded, tensor))  # It is now stored by term.

    # Version 1 also stored these, which follow from the rest.
    derived = ("_joints", "_controls", "_scene_index", "action")
    derived += ("prev_action", "prev_prev_action")
    lost = [
        path
        for path, tensor in tensors(state)
        if tensor.any() and path.rpartition("/")[2] not in derived and not is_loaded(tensor)
    ]
    assert lost == []


@pytest.mark.parametrize(
    "path", stored("*/next_step.json"), ids=lambda path: "/".join(path.parts[-3:-1])
)
def test_an_environment_takes_the_step_that_it_would_have_taken(path):
    """The rewards and the groups without noise do not depend on that step's random numbers."""
    expected = json.loads(path.read_text())
    env, state = environment_of(path.parent)
    with env:
        env.load_state_dict(state)
        obs = env.step(torch.tensor(expected["action"])).obs
    rewards = torch.tensor(expected["rewards"])
    torch.testing.assert_close(env.reward_manager.step_rewards, rewards, atol=1e-6, rtol=1e-4)
    for group, values in expected["obs"].items():
        torch.testing.assert_close(obs[group], torch.tensor(values))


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
