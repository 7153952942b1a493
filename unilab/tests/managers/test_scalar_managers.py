"""Rewards, terminations, metrics and curricula, through the log that they write."""

import awkward as aw
import pytest
import torch

import unilab as ul
from unilab import mdp


def steps_so_far(env):
    return env.episode_length_buf.float()


def five_step_cfg(**fields):
    ends = {
        "time_out": ul.TerminationTermCfg(func=mdp.time_out, time_out=True),
        "odd": ul.TerminationTermCfg(
            func=lambda env: (steps_so_far(env) == 5) & (torch.arange(4) == 1)
        ),
    }
    return aw.plain_cfg(episode_length_s=0.1, terminations=ends, **fields)


def run(cfg, steps=5):
    env = aw.start(cfg)
    return [env.step(action) for action in aw.actions(env, steps)]


@pytest.mark.parametrize(("by_dt", "scale"), [(True, 0.02), (False, 1)])
def test_a_reward_is_value_times_weight_times_dt(by_dt, scale):
    rewards = {"age": ul.RewardTermCfg(func=steps_so_far, weight=-2)}
    states = run(five_step_cfg(rewards=rewards, scale_rewards_by_dt=by_dt))
    assert [s.reward[0].item() for s in states] == pytest.approx(
        [-2 * scale * t for t in range(1, 6)]
    )
    assert states[3].extras["log"] == {}
    assert states[4].extras["log"]["Episode_Reward/age"] == pytest.approx(-30 * scale / 0.1)


def test_a_row_can_fail_and_time_out_at_once():
    last = run(five_step_cfg())[-1]
    assert last.time_outs.all() and last.terminated.tolist() == [False, True, False, False]
    assert [last.extras["log"][f"Episode_Termination/{n}"] for n in ("time_out", "odd")] == [4, 1]


def test_metrics_reduce_over_each_episode():
    metrics = {
        how: ul.MetricsTermCfg(func=lambda env: -steps_so_far(env), reduce=how)
        for how in ("mean", "last", "max", "sum")
    }
    ticks = iter(range(1000))
    metrics["fine"] = ul.MetricsTermCfg(
        func=lambda env: torch.full((4,), next(ticks) % 4), per_substep=True
    )
    log = run(five_step_cfg(metrics=metrics), 10)[-1].extras["log"]
    assert [log[f"Episode_Metrics/{name}"] for name in metrics] == pytest.approx(
        [-3, -5, -1, -15, 1.5]
    )


def test_a_curriculum_wakes_a_reward_and_is_logged():
    stages = [mdp.RewardStage(step=5, weight=2)]
    term = ul.CurriculumTermCfg(
        func=mdp.reward_curriculum, params={"reward_name": "alive", "stages": stages}
    )
    rewards = {"alive": ul.RewardTermCfg(func=mdp.is_alive, weight=0)}
    states = run(five_step_cfg(rewards=rewards, curriculum={"wake": term}), 6)
    assert [s.reward[0].item() for s in states] == pytest.approx([0] * 5 + [0.04])
    assert states[4].extras["log"]["Curriculum/wake/weight"] == 2


def test_a_reward_of_the_wrong_shape_is_named():
    cfg = aw.plain_cfg(rewards={"wide": ul.RewardTermCfg(func=aw.age, weight=1)})
    with pytest.raises(ul.ConfigError, match=r"Reward 'wide'.*\(4,\).*\(4, 1\)"):
        run(cfg)


def test_each_manager_prints_its_terms():
    text = str(aw.start(aw.busy_cfg()))
    assert "Reward manager" in text and "track   1.0" in text and "actor/gyro" in text
