import awkward as aw
import pytest
import torch

import unilab as ul
from unilab import mdp

# Short episodes and early pushes and stages, so that 200 steps meet them all.
BUSY = {
    "go1_walk_flat": ["env.curriculum.speed.params.velocity_stages.0.step=190"],
    "g1_motion_tracking": [],
}


def task(name, mode):
    common = ["env.scene.num_envs=16", "training.device=cpu", "env.episode_length_s=1"]
    common += ["env.events.push.interval_range_s=[0.2,0.5]", "env.final_observation_groups=[actor]"]
    return ul.load_task(name, [*common, f"env.fusion.mode={mode}", *BUSY[name]])


def assert_agree(plain, fused, actions):
    """Each step starts from the same state, since contacts make any rounding grow."""
    resets = 0
    for action in actions:
        fused.load_state_dict(plain.state_dict())
        a, b = plain.step(action), fused.step(action)
        torch.testing.assert_close(b[:4], a[:4], atol=1e-5, rtol=1e-5)
        if a.time_outs.any():
            finals = (state.extras["final_obs"]["actor"][a.time_outs] for state in (b, a))
            torch.testing.assert_close(*finals, atol=1e-5, rtol=1e-5)
        resets += int(plain.reset_buf.sum())
    return resets


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["compiled", "handwritten"])
@pytest.mark.parametrize("name", BUSY)
def test_fused_and_plain_agree_through_resets_and_curricula(name, mode):
    plain, fused = aw.start(task(name, "plain")), aw.start(task(name, mode))
    early, late = aw.actions(plain, 200).chunk(2)
    resets = assert_agree(plain, fused, early)
    for env in (plain, fused):
        env.reward_manager.get_term_cfg("action_rate").weight = -3
    assert resets + assert_agree(plain, fused, late) > 50


@pytest.mark.slow
def test_compiled_observations_keep_history_as_plain_ones_do():
    cfg = aw.plain_cfg(episode_length_s=0.1, final_observation_groups=("actor",))
    cfg.terminations["time_out"] = ul.TerminationTermCfg(func=mdp.time_out, time_out=True)
    actor = cfg.observations["actor"]
    actor.enable_corruption = True
    actor.terms["gyro"] = aw.obs(mdp.base_ang_vel, noise=ul.UniformNoiseCfg(), history_length=3)
    actor.terms["action"] = aw.obs(mdp.last_action, delay_max_lag=2, history_length=2)
    plain = aw.start(cfg)
    cfg.fusion = ul.FusionCfg(mode="compiled", compiled=("observations",))
    torch.testing.assert_close(aw.rollout(aw.start(cfg), 20), aw.rollout(plain, 20))


def other_reset(env, env_ids, pose_range):
    mdp.reset_root_state_uniform(env, env_ids, pose_range)


@pytest.mark.parametrize(
    "change",
    [
        lambda events: setattr(events["reset_base"], "func", other_reset),
        lambda events: events.update(reset_base=events.pop("reset_base")),
        lambda events: events.update(reset_joints=None),
        lambda events: events["reset_joints"].params.update(
            asset_cfg=ul.SceneEntityCfg("robot", joint_names=("FR_.*",))
        ),
    ],
    ids=["source", "order", "removed", "joints"],
)
def test_a_changed_term_breaks_the_fingerprint(change):
    cfg = task("go1_walk_flat", "handwritten")
    change(cfg.events)
    with pytest.raises(ul.ConfigError, match="stands for other terms.*fusion.mode=plain"):
        aw.start(cfg)


def test_a_changed_range_keeps_the_fingerprint_and_takes_effect():
    cfg = task("go1_walk_flat", "handwritten")
    env = aw.start(cfg)
    before = env.fusion.fingerprint("reset")
    env.event_manager.get_term_cfg("reset_joints").params["position_range"] = (0.07, 0.07)
    env.reset()
    torch.testing.assert_close(mdp.joint_pos_rel(env), torch.full((16, 12), 0.07))
    assert env.fusion.fingerprint("reset") == before


def test_a_users_term_counts_by_its_source_and_a_built_in_one_by_its_name(monkeypatch):
    cfg = aw.plain_cfg(observations={"actor": aw.group(mine=aw.obs(aw.age))})
    fusion = aw.start(cfg).fusion
    before = {name: fusion.fingerprint(name) for name in ("observations/actor", "rewards")}
    monkeypatch.setattr("inspect.getsource", lambda term: "def rewritten(): pass")
    assert fusion.fingerprint("observations/actor") != before["observations/actor"]
    assert fusion.fingerprint("rewards") == before["rewards"]


def test_with_no_compiler_the_error_says_how_to_turn_fusion_off(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(ul.ConfigError, match="no-such-compiler.*env.fusion.mode=plain"):
        aw.start(task("go1_walk_flat", "compiled"))


def test_a_term_that_is_not_marked_fusable_is_refused():
    cfg = task("go1_walk_flat", "compiled")
    cfg.rewards["mine"] = ul.RewardTermCfg(func=aw.breaks_at_step_30, weight=1)
    with pytest.raises(ul.ConfigError, match="'rewards.mine'.*@unilab.fusable"):
        aw.start(cfg)
