"""The programs of `docs/examples` do what the manual says."""

import math
import runpy
import sys
from pathlib import Path

import pytest
import torch

import unilab

EXAMPLES = Path(__file__).parents[3] / "docs" / "examples"
TASK = str(EXAMPLES / "reach_target.yaml")
SHORT = ["training.max_iterations=1", "training.device=cpu", "env.scene.num_envs=4"]


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)


@pytest.fixture
def env():
    cfg = unilab.load_task(TASK, ["env.scene.num_envs=4", "seed=1", "training.device=cpu"])
    with unilab.make_manager_based_rl_env(cfg) as env:
        env.reset()
        yield env


def test_the_task_in_python_trains_and_its_policy_steps(tmp_path, monkeypatch, capsys):
    def run(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script, *arguments])
        runpy.run_path(str(EXAMPLES / script), run_name="__main__")

    monkeypatch.setattr("unilab.envs.registry._registered", {})
    run("task_in_python.py", *SHORT, "env.episode_length_s=0.2", f"training.run_dir={tmp_path}")
    run("run_policy.py", str(tmp_path))
    # No pole falls in 0.2 s, and being alive earns 1 for each second.
    assert capsys.readouterr().out.endswith("Mean return: 0.20\n")


def test_the_reward_is_a_gaussian_of_the_distance_to_the_target(env):
    target, cfg = env.command_manager.get_command("target"), env.cfg.rewards["near_target"]
    offsets = torch.tensor([[0.0], [0.5], [-0.5], [1.0]])
    env.scene["robot"].write_joint_position_to_sim(target + offsets, [0])
    expected = [1, 1 / math.e, 1 / math.e, math.exp(-4)]
    assert cfg.func(env, **cfg.params).tolist() == pytest.approx(expected, rel=1e-4)


def test_the_action_is_filtered_and_a_reset_clears_the_filter(env):
    def force_after_a_step():
        env.step(torch.ones(4, 1))
        return env.scene["robot"].data.actuator_force[:, 0].tolist()

    assert force_after_a_step() == [5, 5, 5, 5]
    env.reset(env_ids=torch.tensor([1]))
    assert force_after_a_step() == [7.5, 5, 7.5, 7.5]


def test_the_command_is_observed_and_sampled_again_at_a_reset(env):
    before = env.command_manager.get_command("target").clone()
    assert before.abs().max() <= 1 and len(before.unique()) == 4
    obs, _ = env.reset(env_ids=torch.tensor([2]))
    assert (obs["actor"][:, -1:] != before).flatten().tolist() == [False, False, True, False]


def test_a_run_with_the_custom_terms_trains_and_opens(tmp_path):
    unilab.train(unilab.load_run(TASK, [*SHORT, f"training.run_dir={tmp_path}"]))
    with unilab.TrainedRun(tmp_path).make_env(2) as env:
        assert type(env.action_manager.get_term("smooth_push")).__module__ == "custom_action"


def test_the_drawn_reward_draws_its_goal_over_the_root():
    term = "{func: drawn_reward.near_height, weight: 1, params: {height: 0.9, std: 0.1}}"
    cfg = unilab.load_task("go2_joystick", ["env.scene.num_envs=2", f"env.rewards.high={term}"])
    with unilab.make_manager_based_rl_env(cfg) as env:
        env.reset()
        env.step(env.action_manager.action)
        env.reward_manager.get_term_cfg("high").func.debug_vis(drawn := unilab.DebugVisualizer(1))
        x, y, _ = env.scene.entity("robot").data.root_link_pos_w[1].tolist()
        assert drawn.markers[0].pos[0].tolist() == pytest.approx([x, y, 0.9])
