"""The rewards of the gait clock, against foot positions from plain MuJoCo."""

import math

import awkward as aw
import numpy as np
import pytest
import torch
import tumbling as tb

import unilab as ul
from unilab import mdp

SITES = ("toe", "imu")
FEET = ul.SceneEntityCfg("robot", site_names=SITES, preserve_order=True)
CLOCK = {"feet": FEET, "command_name": "twist", "period": 0.4, "offsets": (0, 0.5)}
COMMANDS = np.array([[0, 0, 0], [1, -1, 0], [0, 0, -2], [0.7, 0.3, 1], [-1, 0.5, 0.4], [2, 0, 1]])
STEPS = np.array([3, 0, 7, 22, 41, 998])

clocks = pytest.mark.parametrize(
    ("period", "offsets"),
    [(0.37, (0.1, 0.6)), (0.4, (-0.25, 1.25)), (math.pi / 8, (0.1, -0.4))],
    ids=["repeats", "offsets beyond one period", "never repeats"],
)


def places(truth):
    """Of the feet, along the root's own x and y."""
    return np.array([(truth.root.rot.T @ (truth.site(s) - truth.root.pos))[:2] for s in SITES])


@pytest.fixture(scope="module")
def walking():
    """The environment, and the places of the feet in the default pose."""
    cfg = tb.cfg()
    cfg.scene.terrain = ul.TerrainCfg()
    frames = tuple(ul.ObjRef("site", name, "robot") for name in reversed(SITES))
    cfg.scene.sensors = (ul.TerrainHeightSensorCfg(name="reversed", frame=frames),)
    still = dict.fromkeys(("lin_vel_x", "lin_vel_y", "ang_vel_z"), (0, 0))
    cfg.commands["twist"] = mdp.UniformVelocityCommandCfg(
        entity_name="robot", resampling_time_range=(10, 10), ranges=still
    )
    cfg.rewards = {
        "stride": ul.RewardTermCfg(
            func=mdp.feet_follow_stride, weight=1, params=CLOCK | {"std": 0.3}
        )
    }
    env = aw.start(cfg)
    rest = places(tb.truths(env)[0])
    tb.scatter(env)
    env.command_manager.get_command("twist")[:] = torch.from_numpy(COMMANDS)
    env.episode_length_buf = torch.from_numpy(STEPS)
    return env, rest


def phases(truth, period, offsets):
    return (STEPS[truth.index] * 0.02 / period + np.array(offsets)) % 1


@clocks
@pytest.mark.parametrize(("sensor", "sites"), [(None, SITES), ("reversed", SITES[::-1])])
def test_a_foot_should_rise_and_fall_in_the_first_half_of_its_period(
    walking, period, offsets, sensor, sites
):
    def reward(t):
        swing = [math.sin(math.tau * p) if p < 0.5 else 0 for p in phases(t, period, offsets)]
        targets = 0.7 + 0.3 * np.array(swing) * COMMANDS[t.index].any()
        return np.exp(-np.square([t.site(name)[2] for name in sites] - targets).sum() / 0.6**2)

    env, _ = walking
    feet = env.reward_manager.get_term_cfg("stride").params["feet"]
    value = mdp.feet_follow_gait(env, feet, "twist", period, offsets, 0.3, 0.7, 0.6, sensor)
    tb.assert_follows(value, reward, env)


@clocks
def test_a_foot_should_sweep_back_while_it_is_down_and_forth_while_it_swings(
    walking, period, offsets
):
    def reward(t):
        forward, left, turning = COMMANDS[t.index]
        velocity = [[forward - turning * y, left + turning * x] for x, y in rest]
        lead = np.interp(phases(t, period, offsets), [0, 0.5, 1], [-0.25, 0.25, -0.25]) * period
        return np.exp(-np.square(places(t) - rest - velocity * lead[:, None]).sum() / 0.3**2)

    env, rest = walking
    term = env.reward_manager.get_term_cfg("stride")
    value = term.func(env, **term.params | {"period": period, "offsets": offsets})
    tb.assert_follows(value, reward, env)


@pytest.mark.parametrize("period", [0.37, math.pi / 8], ids=["repeats", "never repeats"])
def test_the_observed_clock_keeps_time_through_a_long_episode(walking, period):
    angles = math.tau * STEPS * 0.02 / period
    expected = np.transpose([np.sin(angles), np.cos(angles)])
    tb.assert_close(mdp.gait_phase(walking[0], period), expected)
