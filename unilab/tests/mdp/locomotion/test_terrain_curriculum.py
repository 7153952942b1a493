"""Robots are carried along their commands, so how well each one follows is known exactly."""

import awkward as aw
import mujoco
import pytest
import torch

import unilab as ul
from unilab import mdp

LEVEL, NUM_ENVS = 2, 24


def tiled_env(seconds=8, **ranges):
    """Commands turn, change every second or two, and are at times zero. Nobody leaves a tile."""
    cfg = aw.plain_cfg(NUM_ENVS, episode_length_s=seconds, decimation=1)
    cfg.sim.timestep, cfg.sim.gravity = 0.1, (0, 0, 0)
    cfg.actions, cfg.rewards, cfg.observations = {}, {}, {}
    ball = '<mujoco><worldbody><body><freejoint/><geom size=".1"/></body></worldbody></mujoco>'
    cfg.scene.entities["robot"] = ul.EntityCfg(
        spec_fn=lambda: mujoco.MjSpec.from_string(ball),
        init_state=ul.InitialStateCfg(pos=(0, 0, 1)),
    )
    tiles = ul.TerrainGeneratorCfg(
        sub_terrains={"flat": ul.FlatTerrainCfg()}, size=(20, 20), num_rows=4
    )
    cfg.scene.terrain = ul.TerrainCfg(terrain_generator=tiles, max_init_terrain_level=0)
    cfg.commands["twist"] = mdp.UniformVelocityCommandCfg(
        entity_name="robot",
        resampling_time_range=(1, 2),
        rel_standing_envs=0.1,
        ranges={"lin_vel_x": (-1, 1), "lin_vel_y": (-0.7, 0.7), "ang_vel_z": (-2, 2)} | ranges,
    )
    cfg.terminations = {
        "time_out": ul.TerminationTermCfg(func=mdp.time_out, time_out=True),
        "fell": ul.TerminationTermCfg(
            func=mdp.root_height_below_minimum, params={"minimum_height": 0.5}
        ),
    }
    cfg.curriculum["level"] = ul.CurriculumTermCfg(
        func=mdp.terrain_levels_vel, params={"command_name": "twist"}
    )
    env = aw.start(cfg)
    yes = torch.ones(NUM_ENVS, dtype=torch.bool)
    for _ in range(LEVEL):
        env.scene.terrain.update_env_origins(None, yes, ~yes)
    env.reset()
    return env


def carry(env, steps, share=1.0, height=1.0):
    """Moves each robot at a `share` of its commanded velocity, and gives the levels after that."""
    robot, dt = env.scene["robot"], env.step_dt
    for _ in range(steps):
        forward, left, turn = env.command_manager.get_command("twist").T
        yaw, state = robot.data.heading_w + turn * dt, torch.zeros(NUM_ENVS, 13)
        x, y, _ = robot.data.root_link_pos_w.T
        state[:, 0] = x + (forward * yaw.cos() - left * yaw.sin()) * dt * share
        state[:, 1] = y + (forward * yaw.sin() + left * yaw.cos()) * dt * share
        state[:, 2], state[:, 3], state[:, 6] = height, (yaw / 2).cos(), (yaw / 2).sin()
        robot.write_root_state_to_sim(state)
        env.sim.forward()
        env.step(torch.zeros(NUM_ENVS, 0))
    return set(env.scene.terrain.terrain_levels.tolist())


@pytest.mark.parametrize("share", [1.0, 0.7])
def test_following_commands_never_costs_a_level_whatever_the_age_at_the_start(share):
    env = tiled_env()
    env.episode_length_buf = torch.linspace(0, 79, NUM_ENVS).long()
    assert carry(env, 160, share) == {LEVEL}


def test_an_episode_that_is_cut_short_is_judged_on_the_steps_that_it_had():
    env = tiled_env()
    for steps, share in ((2, 0.0), (30, 1.0)):
        carry(env, steps, share)
        env.reset()
        assert carry(env, 0) == {LEVEL}


@pytest.mark.parametrize("share", [0.3, 0.0, -0.5])
def test_lagging_standing_or_going_the_wrong_way_costs_a_level(share):
    assert carry(tiled_env(), 80, share) == {LEVEL - 1}


def test_getting_stuck_counts_even_when_the_commanded_path_is_a_circle():
    env = tiled_env(lin_vel_x=(0.5, 0.5), lin_vel_y=(0, 0), ang_vel_z=(1.57, 1.57))
    carry(env, 10)
    assert carry(env, 70, share=0) == {LEVEL - 1}
    assert carry(env, 80) == {LEVEL - 1}


def test_standing_as_commanded_keeps_the_level_and_a_fall_costs_one():
    env = tiled_env(lin_vel_x=(0, 0), lin_vel_y=(0, 0))
    assert carry(env, 90) == {LEVEL}
    assert carry(env, 1, height=0.3) == {LEVEL - 1}


def test_a_restored_environment_remembers_that_it_was_stuck():
    env, restored = tiled_env(), tiled_env()
    carry(env, 70, share=0)
    restored.load_state_dict(env.state_dict())
    assert carry(restored, 10) == {LEVEL - 1}
