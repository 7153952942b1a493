"""The velocity command, its curriculum, and the rewards for following it."""

import awkward as aw
import numpy as np
import pytest
import torch
import tumbling as tb

import unilab as ul
from unilab import mdp

RANGES = {"lin_vel_x": (-1, 2), "lin_vel_y": (0.2, 0.5), "ang_vel_z": (-1.5, 0.8)}


def commanded_cfg(num_envs, heading=None, **fields):
    cfg = tb.cfg(num_envs)
    cfg.commands["twist"] = mdp.UniformVelocityCommandCfg(
        entity_name="robot",
        resampling_time_range=(10, 10),
        ranges=mdp.VelocityRanges(**RANGES, heading=heading),
        **fields,
    )
    return cfg


def commands(env):
    return mdp.generated_commands(env, "twist").clone().numpy()


def errors(truth, command):
    """Of the ground velocity, and of the turning rate."""
    root = truth.root
    return np.linalg.norm(root.lin_vel_b[:2] - command[:2]), abs(root.ang_vel_b[2] - command[2])


def test_commands_are_uniform_within_their_ranges_but_for_the_share_that_stands():
    sampled = commands(aw.start(commanded_cfg(400, rel_standing_envs=0.3)))
    standing = ~sampled.any(1)
    assert standing.mean() == pytest.approx(0.3, abs=0.07)
    tb.assert_uniform(sampled[~standing], *np.transpose(list(RANGES.values())))


def test_a_share_of_the_moving_commands_turn_the_short_way_to_their_heading():
    fields = {"heading_command": True, "heading_control_stiffness": 0.6, "rel_heading_envs": 0.7}
    env = aw.start(commanded_cfg(200, heading=(2.5, 2.5), rel_standing_envs=0.2, **fields))
    first = commands(env)
    tb.scatter(env)
    aw.rollout(env, 1)
    now = commands(env)
    steers, moving = now[:, 2] != first[:, 2], first.any(1)
    assert (now[:, :2] == first[:, :2]).all() and not now[~moving].any()
    angles = np.angle([np.exp(1j * (2.5 - truth.root.heading)) for truth in tb.truths(env)])
    rates = np.clip(0.6 * angles, *RANGES["ang_vel_z"])
    tb.assert_close(now[steers, 2], rates[steers])
    assert np.isclose(now[moving, 2], rates[moving], atol=1e-4).mean() == pytest.approx(
        0.7, abs=0.1
    )


def test_the_metrics_are_the_mean_errors_of_the_episode():
    env = aw.start(commanded_cfg(3))
    assert isinstance(env.command_manager.get_term("twist"), mdp.UniformVelocityCommand)
    for steps in (2, 4):
        found = []
        for seed in range(steps):
            tb.scatter(env, seed)
            aw.rollout(env, 1)
            found.append(errors(tb.truths(env)[1], commands(env)[1]))
        log = env.reset(env_ids=[1])[1]["log"]
        logged = [log[f"Metrics/twist/error_vel_{part}"] for part in ("xy", "yaw")]
        tb.assert_close(torch.stack(logged), np.mean(found, axis=0))


def test_the_rewards_fall_with_the_error_in_the_frame_of_the_root():
    env = aw.start(commanded_cfg(6))
    tb.scatter(env)
    truths = tb.truths(env)
    linear, turning = np.transpose([errors(t, commands(env)[t.index]) for t in truths])
    vertical = np.array([truth.root.lin_vel_b[2] for truth in truths])
    for term, exponent in (
        (mdp.follow_linear_velocity, linear / 1.5),
        (mdp.follow_yaw_rate, turning / 1.5),
        (mdp.track_linear_velocity, (linear**2 + vertical**2) / 1.5**2),
        (mdp.track_yaw_rate, turning**2 / 1.5**2),
    ):
        tb.assert_close(term(env, 1.5, "twist"), np.exp(-exponent))


def test_commands_come_from_the_ranges_of_the_stages_that_have_begun():
    cfg = commanded_cfg(2)
    stages = [
        mdp.VelocityStage(step=2, lin_vel_x=(4, 4)),
        mdp.VelocityStage(step=0, lin_vel_x=(1, 1), lin_vel_y=(2, 2), ang_vel_z=(3, 3)),
        mdp.VelocityStage(step=3, ang_vel_z=(5, 5)),
    ]
    cfg.curriculum["speed"] = ul.CurriculumTermCfg(
        func=mdp.commands_vel, params={"command_name": "twist", "velocity_stages": stages}
    )
    env = aw.start(cfg)
    for expected in ([1, 2, 3], [1, 2, 3], [4, 2, 3], [4, 2, 5]):
        log = env.reset()[1]["log"]
        tb.assert_close(commands(env), [expected] * 2)
        assert log["Curriculum/speed/lin_vel_x_max"] == expected[0]
        aw.rollout(env, 1)


def test_a_share_of_the_commands_is_straight_ahead_and_follows_no_heading():
    fields = {"rel_forward_envs": 0.3, "heading_command": True}
    sampled = commands(aw.start(commanded_cfg(400, heading=(1, 2), **fields)))
    ahead = ~sampled[:, 1:].any(1)
    assert ahead.mean() == pytest.approx(0.3, abs=0.07) and sampled[ahead, 0].min() > 0


def test_a_command_in_the_world_keeps_its_direction_as_the_robot_turns():
    env = aw.start(commanded_cfg(100, rel_world_envs=0.5))

    def in_world():
        heading = env.scene["robot"].data.heading_w.numpy()
        return (commands(env)[:, 0] + 1j * commands(env)[:, 1]) * np.exp(1j * heading)

    before, own = in_world(), commands(env)
    for _ in range(10):
        env.step(torch.zeros_like(env.action_manager.action))
    kept = abs(in_world() - before) < 1e-5
    assert kept.mean() == pytest.approx(0.5, abs=0.15)
    assert (commands(env) == own).all(1).tolist() == (~kept).tolist()


def test_a_share_of_the_episodes_starts_at_the_commanded_velocity():
    env = aw.start(commanded_cfg(100, init_velocity_prob=0.5))
    missed = np.array([sum(errors(t, commands(env)[t.index])) for t in tb.truths(env)])
    assert (missed < 1e-5).mean() == pytest.approx(0.5, abs=0.15)


def test_the_arrows_take_their_height_and_length_from_viz():
    env = aw.start(commanded_cfg(1, viz=mdp.VelocityVizCfg(z_offset=3, scale=2)))
    visualizer = ul.DebugVisualizer()
    env.command_manager.get_term("twist").debug_vis(visualizer)
    arrows, (forward, left, turn) = visualizer.markers[0], commands(env)[0]
    assert arrows.size[:, 2].tolist() == pytest.approx([2 * np.hypot(forward, left), abs(turn)])
    assert arrows.pos[0, 2] - env.scene["robot"].data.root_link_pos_w[0, 2] == pytest.approx(3.015)
