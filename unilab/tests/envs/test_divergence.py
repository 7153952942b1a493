"""A row that blows up is ended, counted and reset, and harms no other."""

import math

import awkward as aw
import pytest
import torch

import unilab as ul

BAD = [math.nan, math.inf, 1e30]
OTHERS = [0, 1, 2, 4, 5, 6, 7]
ROW_3 = [i == 3 for i in range(8)]


@pytest.mark.parametrize("may_wait", [True, False])
@pytest.mark.parametrize("poison", ["nan action", "huge action", "velocity"])
def test_a_poisoned_row_is_contained_and_recovers(poison, may_wait):
    cfg = aw.busy_cfg(8)
    cfg.episode_length_s = 20
    doomed = torch.zeros(8, dtype=torch.bool)
    sick = aw.start(cfg)
    sick.sim.may_wait = may_wait
    cfg.terminations["doom"] = ul.TerminationTermCfg(func=lambda env: doomed)
    healthy = aw.start(cfg)
    for env in (sick, healthy):
        aw.rollout(env, 12)

    action = aw.actions(sick, 1)[0]
    doomed[3] = True
    expected = healthy.step(action)
    doomed[3] = False
    if poison == "velocity":
        sick.scene["robot"].write_joint_velocity_to_sim(torch.full((1, 4), 1e20), env_ids=[3])
    else:
        action[3, 1] = math.nan if poison == "nan action" else 1e30
    state = sick.step(action)

    assert state.extras["diverged"].tolist() == state.terminated.tolist() == ROW_3
    assert sick.divergence.counts.tolist() == ROW_3 and state.reward[3] == 0
    assert "physics" in sick.divergence.describe_causes()
    torch.testing.assert_close(sick.divergence.replay["action"][3], action[3], equal_nan=True)
    assert torch.equal(state.reward[OTHERS], expected.reward[OTHERS])
    assert torch.equal(state.obs["actor"], expected.obs["actor"])
    assert torch.equal(aw.rollout(sick, 100), aw.rollout(healthy, 100))


def spoiled(value, width=None):
    def term(env):
        out = torch.ones(env.num_envs)
        if env.common_step_counter == 2:
            out[3] = value
        return out if width is None else out.unsqueeze(1).repeat(1, width)

    return term


@pytest.mark.parametrize("value", BAD)
def test_a_bad_reward_ends_its_row_and_is_named(value):
    cfg = aw.plain_cfg(8)
    cfg.rewards["risky"] = ul.RewardTermCfg(func=spoiled(value), weight=1)
    env = aw.start(cfg)
    _, state = (env.step(action) for action in aw.actions(env, 2))
    assert state.terminated.tolist() == ROW_3 and (state.reward == 0).tolist() == ROW_3
    assert all(value.isfinite() for value in state.extras["log"].values())
    assert env.divergence.describe_causes() == "Reward 'risky'"


@pytest.mark.parametrize("value", BAD)
def test_a_bad_observation_is_hidden_then_ends_its_row(value):
    cfg = aw.plain_cfg(8)
    cfg.observations["actor"].terms["risky"] = aw.obs(spoiled(value, 2), history_length=3)
    env = aw.start(cfg)
    _, hidden, ended, after = (env.step(action) for action in aw.actions(env, 4))
    assert (hidden.obs["actor"] == 0).all(1).tolist() == ROW_3
    assert ended.terminated.tolist() == ROW_3 and ended.reward[3] == 0
    assert (ended.obs["actor"][:, -6:] == 1).all() and not after.terminated.any()
    assert env.divergence.describe_causes() == "Observation 'actor/risky'"


def test_a_group_can_raise_warn_or_sanitize():
    def run(policy):
        cfg = aw.plain_cfg(8)
        cfg.observations["actor"].terms["risky"] = aw.obs(spoiled(math.nan, 1))
        cfg.observations["actor"].nan_policy = policy
        env = aw.start(cfg)
        return aw.rollout(env, 4), env

    with pytest.raises(ul.RunError, match=r"actor/risky.*environments \[3\]"):
        run("error")
    with pytest.warns(RuntimeWarning, match="actor/risky"):
        run("warn")
    seen, env = run("sanitize")
    assert seen[1, 3, -1] == 0 and seen[1, 3].any() and not env.divergence.counts.any()


def test_a_scan_beyond_the_terrain_is_a_finite_miss():
    env = aw.start(aw.busy_cfg())
    pose = torch.tensor([[50.0, 0, 1, 1, 0, 0, 0]])
    env.scene["robot"].write_root_link_pose_to_sim(pose, env_ids=[1])
    assert aw.rollout(env, 2).isfinite().all()
    heights = ul.mdp.height_scan(env, "scan")
    assert (heights[1] == 10).all() and (heights[0] < 1).all()
