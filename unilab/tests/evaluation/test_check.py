"""`unilab check` finds each planted fault, and no fault in a sound task."""

import pytest
import torch

import unilab
from unilab.cli import main
from unilab.evaluation.check.warning import expected_warnings

ROBOT = "env.scene.entities.robot"
EXPECTED = "env.expected_warnings"
SHIPPED = unilab.list_tasks()
GO1_LIMP = [f"{ROBOT}.articulation.actuators.{i}.stiffness=1" for i in (0, 1)]


@pytest.fixture
def check(capsys):
    def call(task, *overrides):
        assert main(["check", task, "training.device=cpu", "sim.num_threads=1", *overrides]) == 0
        lines = capsys.readouterr().out.splitlines()
        call.lines = lines
        call.rows = {tuple(line.split()[:2]): line.split()[2:] for line in lines}
        return [line.removeprefix("warning: ") for line in lines if line.startswith("warning: ")]

    return call


def spoiled(env):
    return torch.where(env.episode_length_buf == 5, torch.nan, 1.0)


def slow(env):
    return torch.eye(256).matmul(torch.eye(256)).sum() * env.episode_length_buf


def test_each_term_has_its_shape_range_and_cost(capsys, check, monkeypatch):
    monkeypatch.setattr(unilab.mdp, "slow", slow, raising=False)
    rewards = ["env.rewards.slow={func: slow, weight: 1}", "env.rewards.cart_position.weight=0"]
    assert check("cartpole", *rewards) == []
    shape, low, high, _ = check.rows["observation", "actor/joint_pos"]
    assert shape == "2" and -2.1 < float(low) < -0.5 and 0.5 < float(high) < 2.1
    assert check.rows["reward", "alive"][:4] == ["scalar", "0", "1", "1"]
    assert check.rows["reward", "cart_position"] == ["0", "not", "called"]
    assert float(check.rows["reward", "slow"][-1]) > float(check.rows["reward", "alive"][-1]) > 0
    assert {("action", "push"), ("event", "reset_joints"), ("physics", "mujoco")} < {*check.rows}


@pytest.mark.parametrize(
    ("task", "fault", "warning"),
    [
        (
            "cartpole",
            ["env.terminations.pole_fell=null", "env.terminations.cart_left=null"],
            "The reward 'alive' is constant: 1 in all",
        ),
        (
            "cartpole",
            ["env.rewards.limit={func: joint_pos_limits, weight: -1}"],
            "The reward 'limit' is constant: 0 in all",
        ),
        (
            "cartpole",
            [f"env.rewards.{name}.weight=0" for name in ("alive", "pole_angle", "cart_position")],
            "The task has no reward",
        ),
        (
            "cartpole",
            ["env.terminations.pole_fell.params.bounds=[-0.1,0.1]"],
            "end on their first step, by the termination 'pole_fell'",
        ),
        (
            "cartpole",
            ["env.episode_length_s=0.01"],
            "32 of 32 episodes end on their first step, by the termination 'time_out'",
        ),
        ("cartpole", ["env.rewards.bad={func: spoiled, weight: 1}"], "diverged. Reward 'bad'"),
        ("go1_walk_flat", GO1_LIMP, "'robot' sinks at rest."),
        ("go1_walk_flat", ["env.scene.terrain=null"], "'robot' sinks at rest."),
        ("go1_walk_flat", ["sim.gravity=[0,9,-5]"], "'robot' falls at rest."),
        (
            "go1_walk_flat",
            ["env.terminations.collapsed.params.minimum_height=0.275"],
            "the termination 'collapsed' ends the episode within 2 s",
        ),
        (
            "arm_lift_cube",
            [f"{ROBOT}.articulation.actuators.0.stiffness=1", "env.rewards.grasp=null"],
            "a servo gives way: that of 'joint",
        ),
    ],
)
@pytest.mark.slow
def test_a_planted_fault_is_named(check, monkeypatch, task, fault, warning):
    monkeypatch.setattr(unilab.mdp, "spoiled", spoiled, raising=False)
    monkeypatch.setattr("unilab.evaluation.check._MOST_STEPS", 10)
    rows = [] if task == "cartpole" else ["env.scene.num_envs=6"]
    (found, *_) = (text for text in check(task, *fault, *rows) if warning in text)
    # Its name is one that the task may expect.
    name = found.rpartition("[")[2].removesuffix("]")
    assert name in expected_warnings(unilab.load_task(task, [*fault, f"{EXPECTED}.{name}=Why."]))


def test_an_expected_warning_is_shown_with_its_reason_and_hides_no_other(check, monkeypatch):
    monkeypatch.setattr("unilab.evaluation.check._MOST_STEPS", 10)
    never = [f"env.rewards.{name}={{func: joint_pos_limits, weight: -1}}" for name in "ab"]
    reasons = [f"{EXPECTED}.constant_reward_a=It is sparse.", f"{EXPECTED}.diverged=It is stiff."]
    (warning,) = check("cartpole", *never, *reasons)
    assert warning.endswith("[constant_reward_b]") and "No warnings." not in check.lines
    assert "expected: [constant_reward_a] It is sparse." in check.lines
    assert "expected, but not seen: [diverged] It is stiff." in check.lines
    assert len(check("cartpole", *never, *reasons, f"{EXPECTED}.constant_reward_a=null")) == 2


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("fall_at_rest=Why.", "Did you mean 'falls_at_rest'?"),
        ("constant_reward_gone=Why.", "'constant_reward_gone', which is not a warning"),
        ("falls_at_rest=''", "Say why it is expected."),
    ],
)
def test_an_unknown_or_unexplained_expectation_is_refused(capsys, setting, message):
    assert main(["check", "cartpole", "training.device=cpu", f"{EXPECTED}.{setting}"]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", [*SHIPPED, *(f"{task} terrain=rough" for task in SHIPPED if "joystick" in task)]
)
def test_a_shipped_task_gives_the_warnings_that_it_expects_and_no_other(check, command):
    assert check(*command.split()) == []
    assert check.lines[-1] == "No warnings."
    assert not any("but not seen" in line for line in check.lines)
