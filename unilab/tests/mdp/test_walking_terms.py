"""The terms of walking share work and take shortcuts. Here each meets its plain formula."""

import math

import awkward as aw
import pytest
import torch

import unilab as ul
from unilab import mdp
from unisim.math import quat_apply, quat_apply_inverse

FEET = ul.SceneEntityCfg("robot", site_names=("toe", "imu"), preserve_order=True)
CLOCK = {"feet": FEET, "command_name": "twist", "period": 0.37, "offsets": (0.1, 0.6), "std": 0.3}


def foot_places(env):
    data = env.scene["robot"].data
    arms = data.site_pos_w[:, [1, 0]] - data.root_link_pos_w[:, None]
    return quat_apply_inverse(data.root_link_quat_w[:, None], arms)[..., :2]


@pytest.fixture(scope="module")
def walking():
    cfg = aw.busy_cfg(8)
    cfg.commands["twist"].rel_standing_envs = 0.4
    swing = {"swing_height": 0.08, "rest_height": 0.02}
    cfg.rewards = {
        "gait": ul.RewardTermCfg(func=mdp.feet_follow_gait, weight=1, params=CLOCK | swing),
        "stride": ul.RewardTermCfg(func=mdp.feet_follow_stride, weight=1, params=CLOCK),
    }
    cfg.curriculum = {}
    env = ul.make_manager_based_rl_env(cfg)
    rest = foot_places(env)
    env.reset()
    aw.rollout(env, 7)
    env.episode_length_buf += torch.arange(8) * 9
    return env, rest


@pytest.mark.parametrize("period", [0.37, math.pi / 8], ids=["looked up", "never repeats"])
def test_the_rewards_of_the_gait_clock_meet_their_formulas(walking, period):
    env, rest = walking
    command = env.command_manager.get_command("twist")
    moving = command.any(1, keepdim=True)
    assert moving.any() and not moving.all()
    phase = (env.episode_length_buf[:, None] * env.step_dt / period + torch.tensor([0.1, 0.6])) % 1
    height = 0.02 + 0.08 * moving * torch.sin(math.tau * phase).clamp(min=0)
    gait = (env.scene["robot"].data.site_pos_w[:, [1, 0], 2] - height).square().sum(1)
    across = torch.stack([-rest[..., 1], rest[..., 0]], dim=-1)
    velocity = command[:, None, :2] + command[:, None, 2:] * across
    lead = (0.25 - (phase - 0.5).abs()) * period
    stride = (foot_places(env) - rest - velocity * lead[..., None]).square().sum((1, 2))
    for name, squares in (("gait", gait), ("stride", stride)):
        cfg = env.reward_manager.get_term_cfg(name)
        value = cfg.func(env, **cfg.params | {"period": period})
        torch.testing.assert_close(value, torch.exp(-squares / 0.3**2))


def test_the_rewards_of_velocity_meet_their_formulas(walking):
    env, _ = walking
    data, command = env.scene["robot"].data, env.command_manager.get_command("twist")
    linear = quat_apply_inverse(data.root_link_quat_w, data.root_link_lin_vel_w)
    error = (linear[:, :2] - command[:, :2]).norm(dim=1)
    turning = (data.root_link_ang_vel_b[:, 2] - command[:, 2]).abs()
    for term, expected in (
        (mdp.follow_linear_velocity, error / 2),
        (mdp.follow_yaw_rate, turning / 2),
        (mdp.track_linear_velocity, (error**2 + linear[:, 2] ** 2) / 4),
        (mdp.track_yaw_rate, turning**2 / 4),
    ):
        torch.testing.assert_close(term(env, 2.0, "twist"), torch.exp(-expected))


def test_a_term_may_edit_what_it_reads_and_sees_staged_writes(walking):
    env, _ = walking
    robot = env.scene["robot"]
    for name in ("joint_pos", "projected_gravity_b", "root_link_lin_vel_b", "root_link_ang_vel_b"):
        before = getattr(robot.data, name).clone()
        getattr(robot.data, name).add_(1)
        assert torch.equal(getattr(robot.data, name), before)
    quat = torch.tensor([0.5, -0.5, 0.5, 0.5]).expand(8, 4)
    robot.write_root_link_pose_to_sim(torch.cat([robot.data.root_link_pos_w, quat], dim=1))
    down = quat_apply(quat, robot.data.projected_gravity_b)
    torch.testing.assert_close(down, robot.data.gravity_vec_w)
