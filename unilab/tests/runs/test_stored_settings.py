"""What an override or an edit does to a stored run, and what a score says of itself."""

import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch

import unilab as ul
from unilab.cli import main
from unilab.runs.checkpoint import load_checkpoint, save_checkpoint
from unilab.runs.run_folder import RunFolder

FIRST = Path(__file__).parents[1] / "release/stored/1"
SPEED = "env.commands.twist.ranges.lin_vel_x"
LEVELS = "env.scene.terrain.max_init_terrain_level"


def change_checkpoint(run, change):
    path = RunFolder(run).latest_checkpoint()
    state = load_checkpoint(path)
    change(state)
    save_checkpoint(path, state)


def edit(run, key, value):
    path = run / "run_config.json"
    record = json.loads(path.read_text())
    node = record["config"]
    *parents, last = key.split(".")
    for name in parents:
        node = node[name]
    node[last] = value
    path.write_text(json.dumps(record))


@pytest.fixture(scope="module")
def rough(tmp_path_factory):
    """A run whose speed curriculum has ended, and whose kinds of tile are on levels 1 to 6."""
    folder = tmp_path_factory.mktemp("rough") / "run"
    settings = [
        *("env.scene.num_envs=6", "algo.num_steps_per_env=4", "training.max_iterations=1"),
        *("env.episode_length_s=0.04", "env.curriculum.speed.params.velocity_stages.0.step=1"),
        "env.scene.terrain.terrain_generator={size: [4, 4], resolution: 0.2}",
    ]
    ul.train(ul.load_run("go1_walk_rough", [*settings, f"training.run_dir={folder}"]))
    change_checkpoint(
        folder, lambda state: state["env"]["scene"]["terrain"].update(levels=torch.arange(1, 7))
    )
    return folder


@pytest.fixture
def run(cartpole_run, tmp_path):
    return shutil.copytree(cartpole_run, tmp_path / "run")


def commands(run):
    with run.make_env(64) as env:
        env.reset()
        moving = env.command_manager.get_command("twist")
        return moving[moving.any(1)]


def test_an_override_wins_over_a_curriculum_and_leaves_its_other_values(rough):
    assert commands(ul.TrainedRun(rough))[:, 0].max() > 1
    forward, sideways, _ = commands(ul.TrainedRun(rough, [f"{SPEED}=[3,3]"])).T
    assert (forward == 3).all() and sideways.max() > 0.5
    # That is the value in the run's config, and it still wins.
    assert commands(ul.TrainedRun(rough, [f"{SPEED}=[-0.6,0.6]"]))[:, 0].max() <= 0.6


def test_an_edit_of_the_file_wins_over_a_curriculum_and_is_reported(rough, tmp_path):
    run = shutil.copytree(rough, tmp_path / "run")
    edit(run, SPEED, [3, 3])
    with pytest.warns(UserWarning, match=r"lin_vel_x' was \[-0.6, 0.6\] and is now \[3, 3\]"):
        assert (commands(ul.TrainedRun(run))[:, 0] == 3).all()


def test_episodes_start_on_the_levels_that_training_reached(rough, capsys):
    with ul.TrainedRun(rough).make_env(12) as env:
        env.reset()
        terrain, place = env.scene.terrain, env.scene["robot"].data.root_link_pos_w
        assert torch.equal(terrain.terrain_levels, terrain.terrain_types + 1)
        tiles = terrain.terrain_origins[terrain.terrain_levels, terrain.terrain_types]
        torch.testing.assert_close(place[:, :2], tiles[:, :2])
    assert main(["eval", str(rough), "--episodes", "6"]) == 0
    out, err = capsys.readouterr()
    assert "1 to 6, mean 3.5 (the hardest is 9)" in out and "0 to 39 %" in out
    assert (
        err == "warning: 6 episodes are too few to judge a policy by. Use --episodes 30 or more.\n"
    )


def test_the_user_may_choose_other_levels(rough):
    with warnings.catch_warnings(action="error", category=UserWarning):
        easy = ul.evaluate(ul.TrainedRun(rough, [f"{LEVELS}=0"]), 30)
    assert easy["terrain_levels"]["highest"] == 0 and easy["enough_episodes"]
    fewer = ul.TrainedRun(rough, ["env.scene.terrain.terrain_generator.num_rows=4"])
    assert ul.evaluate(fewer, 30)["terrain_levels"]["highest"] == 2


def test_a_run_of_the_first_format_says_that_its_scores_have_changed(tmp_path):
    run = shutil.copytree(FIRST / "rough", tmp_path / "run")
    change_checkpoint(
        run, lambda s: s["env"]["parts"]["scene"]["parts"]["/terrain"]["terrain_levels"].fill_(1)
    )
    with pytest.warns(UserWarning, match=f"scores differ.*add {LEVELS}=2"):
        policy = ul.TrainedRun(run)
    with policy.make_env(2) as env:
        assert env.scene.terrain.terrain_levels.tolist() == [1, 1]


def test_an_override_wins_over_the_state_that_a_term_keeps(tmp_path):
    """An action's scale and a posture's widths are tensors in the checkpoint too."""
    run, std = tmp_path / "a${b}/run", "env.rewards.still.params.std"
    run.parent.mkdir()
    term = "env.rewards.still={func: posture, weight: 1, params: {std: {slider: 1, hinge: 1}}}"
    small = ["env.scene.num_envs=4", "training.max_iterations=1", f"training.run_dir={run}"]
    ul.train(ul.load_run("cartpole", [term, *small]))
    with ul.TrainedRun(run, ["env.actions.push.scale=3", f"{std}.hinge=0.5"]).make_env(2) as env:
        env.reset()
        env.step(torch.ones(2, 1))
        data = env.scene["robot"].data
        assert data.joint_effort_target[:, 0].tolist() == [3, 3]
        error = (data.joint_pos - data.default_joint_pos) / torch.tensor([1, 0.5])
        still = env.reward_manager.step_rewards[env.reward_manager.active_terms.index("still")]
        torch.testing.assert_close(still / env.step_dt, (-error.square().mean(1)).exp())
    edit(run, f"{std}.hinge", 0.5)
    with pytest.raises(ul.RunError, match=f"'{std}.hinge' was 1.0 and is now 0.5"):
        ul.resume(run)


def test_the_seed_may_be_given_as_an_override(cartpole_run):
    plain, seeded = ul.TrainedRun(cartpole_run), ul.TrainedRun(cartpole_run, ["seed=5"])
    assert ul.evaluate(seeded) == ul.evaluate(plain, seed=5) != ul.evaluate(plain)
    with pytest.raises(ul.ConfigError, match="seed is given twice"):
        ul.evaluate(seeded, seed=6)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("eval seed=5 --seed 0", "Give one of them"),
        ("eval env.scene.num_envs=8", "'env.scene.num_envs' has no effect here.*--episodes"),
        ("eval algo.learning_rate=1", "'algo.learning_rate' has no effect here"),
        ("eval env.events.reset_joint=null", "Did you mean 'reset_joints'"),
        ("play --video a.mp4 env.rewards.alive.weight=2", "'env.rewards.alive.weight' has no"),
        ("play env.viewer.width=100", "'env.viewer.width' has no effect here"),
        ("crosscheck env.fusion.mode=compiled", "'env.fusion.mode' has no effect here"),
        ("export --out out seed=5", "'env.seed' has no effect here"),
    ],
)
def test_a_command_refuses_an_override_that_it_would_not_read(run, capsys, words, message):
    command, *rest = words.split()
    with pytest.raises(ul.ConfigError, match=message):
        assert main([command, str(run), *rest]) == 1
        raise ul.ConfigError(capsys.readouterr().err)


def test_a_term_whose_code_is_gone_may_be_dropped_for_any_command(run, capsys):
    edit(run, "env.rewards.alive.func", "gone_away.is_alive")
    clip = ["record", str(run), "--out", str(run / "clip.npz")]
    assert main(["motion", *clip]) == 1 and "gone_away" in capsys.readouterr().err
    # The cart-pole has no floating root, which is found only once the run has opened.
    main(["motion", *clip, "env.rewards.alive=null"])
    assert "needs a robot that floats" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("key", "value"),
    [("env.rewards.alive.weight", 2), ("algo.learning_rate", 0.5), ("env.rewards.alive", None)],
)
def test_a_resume_refuses_an_edit_by_name(run, key, value):
    edit(run, key, value)
    before = (run / "run_config.json").read_bytes()
    with pytest.raises(ul.RunError, match=f"edited: .*'{key}"):
        ul.resume(run, ["training.max_iterations=5"])
    assert (run / "run_config.json").read_bytes() == before


def test_a_resume_takes_an_edit_of_its_length_but_cannot_go_back(run):
    with pytest.raises(ul.ConfigError, match="max_iterations=2 has no effect.*done 4"):
        ul.resume(run, ["training.max_iterations=2"])
    edit(run, "training.max_iterations", 5)
    assert ul.resume(run).iteration == 5


def test_a_run_of_the_first_format_resumes_with_a_warning_of_a_lost_edit(tmp_path):
    run = shutil.copytree(FIRST / "ppo", tmp_path / "run")
    edit(run, "env.rewards.alive.weight", 2)
    with pytest.warns(
        UserWarning, match=r"edited: 'env.rewards.alive.weight' was 1.0 and is now 2\."
    ):
        assert ul.resume(run, ["training.max_iterations=3"]).iteration == 3


def test_training_warns_of_a_setting_from_python_that_has_no_effect(tmp_path):
    cfg = ul.load_run("cartpole", ["training.max_iterations=1", f"training.run_dir={tmp_path}"])
    cfg.env.events["reset_joints"].interval_range_s = (1, 2)
    with pytest.warns(
        UserWarning, match="'env.events.reset_joints.interval_range_s' has no effect"
    ):
        ul.train(cfg)


@pytest.mark.parametrize(
    ("obs", "message"),
    [
        (
            np.zeros((2, 4), np.float32),
            r"type ndarray.*Gymnasium.*\{'actor': torch.as_tensor\(obs\)\}",
        ),
        (({"actor": torch.zeros(2, 4)}, {}), "type tuple"),
        ({"actor": np.zeros((2, 4))}, "'actor' must be a tensor.*not of type ndarray"),
        ({"policy": torch.zeros(2, 4)}, "lack the group 'actor'"),
        ({"actor": torch.zeros(2, 5)}, r"shape \(num_envs, 4\), not \(2, 5\)"),
        ({"actor": torch.zeros(2, 4).double()}, "float32.*not float64"),
    ],
)
def test_a_policy_names_what_is_wrong_with_its_observations(cartpole_run, obs, message):
    with pytest.raises(ul.ConfigError, match=message):
        ul.TrainedRun(cartpole_run)(obs)
