"""What a reset must change, and what it must leave alone."""

import awkward as aw
import mujoco
import numpy as np
import pytest
import torch

import unilab as ul
from unilab import mdp

FAR = {"x": (1.5, 2), "y": (-2, -1.5), "z": (0.3, 0.5), "roll": (0.5, 1), "yaw": (1, 3)}


def close(actual, expected):
    np.testing.assert_allclose(actual.numpy(), expected, atol=2e-5)


@pytest.mark.parametrize("how", ["by hand", "by time-out"])
def test_every_view_is_current_after_a_reset_with_no_step(how):
    cfg = aw.busy_cfg()
    spin = {"x": (1, 2), "roll": (1, 2), "yaw": (-3, -2)}
    cfg.events = {
        "far": aw.event(mdp.reset_root_state_uniform, pose_range=FAR, velocity_range=spin)
    }
    env = aw.start(cfg)
    data = env.scene["robot"].data
    for name in dir(data):  # Bound now, so that they have old values to lose.
        getattr(data, name)
    assert env.scene["robot/gyro"].data.any()
    aw.rollout(env, 10)
    if how == "by hand":
        env.reset(env_ids=[2])
    else:
        env.episode_length_buf[2] = env.max_episode_length
        assert env.step(aw.actions(env, 1)[0]).time_outs.tolist() == [False, False, True, False]

    model, truth = aw.oracle(env, 2)
    assert truth.qpos[2] > 0.55
    first = model.body("robot/base").id

    def velocity(kind, index, local=0):
        spatial = np.zeros(6)
        mujoco.mj_objectVelocity(
            model, truth, getattr(mujoco.mjtObj, f"mjOBJ_{kind}"), index, spatial, local
        )
        return np.roll(spatial, 3)

    bodies = range(first, model.nbody)
    close(data.body_link_pose_w[2], np.hstack([truth.xpos, truth.xquat])[first:])
    close(data.body_link_vel_w[2], [velocity("XBODY", i) for i in bodies])
    close(data.body_com_pos_w[2], truth.xipos[first:])
    close(data.body_com_vel_w[2], [velocity("BODY", i) for i in bodies])
    close(data.geom_pos_w[2], truth.geom_xpos[1:])
    close(data.site_pos_w[2], truth.site_xpos)
    close(data.site_vel_w[2], [velocity("SITE", i) for i in range(model.nsite)])
    close(data.root_link_vel_w[2], velocity("XBODY", first))
    close(data.root_com_vel_w[2], velocity("BODY", first))
    close(data.root_com_pose_w[2], data.body_com_pose_w[2, 0])
    close(data.root_link_lin_vel_b[2], velocity("XBODY", first, 1)[:3])
    close(data.root_link_ang_vel_b[2], velocity("XBODY", first, 1)[3:])
    close(data.projected_gravity_b[2], -truth.xmat[first, 6:])
    close(env.scene["robot/gyro"].data[2], truth.sensor("robot/gyro").data)

    scan, down = env.scene["scan"].data, np.array([0, 0, -1.0])
    close(scan.hit_pos_w[2, :, :2].mean(0), truth.qpos[:2])
    starts = np.hstack([scan.hit_pos_w[2, :, :2].numpy(), np.full((6, 1), truth.qpos[2])])
    close(scan.distances[2], [mujoco.mj_rayHfield(model, truth, 0, p, down) for p in starts])


@pytest.mark.parametrize("task", ul.list_tasks())
def test_commands_are_filled_by_reset_and_no_row_ends_on_its_first_step(task):
    env = aw.start(ul.load_task(task, ["env.scene.num_envs=32", "training.device=cpu"]))
    for name in env.command_manager.active_terms:
        assert env.command_manager.get_command(name).any(1).float().mean() > 0.7
    state = env.step(torch.zeros_like(env.action_manager.action))
    assert not state.terminated.any() and not state.time_outs.any()


class Tally:
    """A class term that remembers its episode."""

    def __init__(self, cfg, env):
        self.total = torch.zeros(env.num_envs)

    def __call__(self, env):
        self.total += env.action_manager.action.sum(1)
        return self.total

    def reset(self, env_ids):
        self.total[env_ids] = 0


def test_nothing_of_one_episode_reaches_the_next():
    cfg = aw.busy_cfg()
    cfg.episode_length_s = 20
    cfg.rewards["tally"] = ul.RewardTermCfg(func=Tally, weight=1)
    twins = aw.start(cfg), aw.start(cfg)
    before = [aw.rollout(env, 20, seed) for seed, env in enumerate(twins)]
    assert not torch.equal(*before)
    aw.assert_same(*(env.reset()[0] for env in twins))
    for action in aw.actions(twins[0], 20, seed=5):
        aw.assert_same(*(env.step(action).obs for env in twins))
        aw.assert_same(*(env.reward_manager.step_rewards for env in twins))


@pytest.mark.parametrize("how", ["by hand", "by termination"])
def test_resetting_one_row_leaves_the_others_bit_for_bit(how):
    cfg = aw.busy_cfg()
    cfg.curriculum = {}
    cfg.final_observation_groups = ("actor",)
    doomed = torch.zeros(4, dtype=torch.bool)
    calm = aw.start(cfg)
    cfg.terminations["doom"] = ul.TerminationTermCfg(func=lambda env: doomed, time_out=True)
    disturbed, touched = aw.start(cfg), False
    for step, action in enumerate(aw.actions(calm, 90)):
        hit = step in (3, 11, 12, 24, 31)
        doomed[0] = hit and how == "by termination"
        a, b = calm.step(action), disturbed.step(action)
        seen = b.obs
        if hit and how == "by hand":
            seen, _ = disturbed.reset(env_ids=torch.tensor([0]))
        assert torch.equal(a.obs["actor"][1:], seen["actor"][1:])
        assert torch.equal(a.reward[1:], b.reward[1:])
        contacts = [env.scene["feet"].data.force_history[1:] for env in (calm, disturbed)]
        assert torch.equal(*contacts)
        touched |= bool(contacts[0].any())
    assert touched and not torch.equal(a.obs["actor"][0], b.obs["actor"][0])


def test_what_a_row_draws_does_not_depend_on_earlier_resets_of_others():
    a, b = aw.start(aw.busy_cfg()), aw.start(aw.busy_cfg())
    b.reset(env_ids=[0])
    first = a.reset(env_ids=[2])[0]["actor"][2]
    assert torch.equal(first, b.reset(env_ids=[0, 2])[0]["actor"][2])
    assert not torch.equal(first, a.reset(env_ids=[2])[0]["actor"][2])


def test_a_seed_given_to_reset_repeats_the_episode():
    cfg = aw.busy_cfg()
    cfg.curriculum = {}
    env = aw.start(cfg)
    runs = [(env.reset(seed=seed), aw.rollout(env, 30))[1] for seed in (5, 5, 6)]
    assert torch.equal(runs[0], runs[1]) and not torch.equal(runs[0], runs[2])


def test_built_in_terms_never_use_the_global_generator():
    env = aw.start(aw.busy_cfg())
    before = torch.get_rng_state()
    aw.rollout(env, 30)
    assert torch.equal(before, torch.get_rng_state())


def test_a_step_is_refused_until_ended_rows_are_reset():
    cfg = aw.busy_cfg()
    cfg.auto_reset = False
    env = ul.make_manager_based_rl_env(cfg)
    action = aw.actions(env, 1)[0]
    with pytest.raises(ul.ConfigError, match="Call reset"):
        env.step(action)
    env.reset()
    env.episode_length_buf[1] = 99
    env.step(action)
    assert env.episode_length_buf[1] == 100
    with pytest.raises(ul.ConfigError, match=r"Environments \[1\]"):
        env.step(action)
    env.reset(env_ids=[1])
    env.step(action)
    assert env.episode_length_buf.tolist() == [2, 1, 2, 2]


def test_a_saved_state_continues_bit_for_bit_in_a_new_environment():
    cfg = aw.busy_cfg()
    cfg.rewards["tally"] = ul.RewardTermCfg(func=Tally, weight=1)
    first, second = aw.start(cfg), ul.make_manager_based_rl_env(cfg)
    aw.rollout(first, 61)
    second.load_state_dict(first.state_dict())
    assert second.reward_manager.get_term_cfg("track").params["std"] == 0.5
    aw.assert_same(first.state_dict(), second.state_dict())
    for action in aw.actions(first, 40):
        aw.assert_same(first.step(action)[:4], second.step(action)[:4])
    aw.assert_same(first.state_dict(), second.state_dict())
