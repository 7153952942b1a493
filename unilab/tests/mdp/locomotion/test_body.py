"""The terms on how a robot carries its body, against plain MuJoCo."""

import awkward as aw
import mujoco
import numpy as np
import pytest
import torch
import tumbling as tb

import unilab as ul
from unilab import mdp

SHIN = ul.SceneEntityCfg("robot", body_ids=[2])
STDS = {"std_standing": {".*": 0.5}, "std_walking": {".*": 1.0}, "std_running": {".*": 2.0}}


@pytest.fixture(scope="module")
def env():
    cfg = tb.cfg(12)
    ranges = mdp.VelocityRanges(lin_vel_x=(-2, 2), lin_vel_y=(0, 0), ang_vel_z=(-0.3, 0.3))
    cfg.commands["twist"] = mdp.UniformVelocityCommandCfg(
        entity_name="robot", resampling_time_range=(9, 9), ranges=ranges
    )
    base = ul.ObjRef("body", "base", "robot")
    cfg.scene.sensors = (ul.BuiltinSensorCfg(name="spin", sensor_type="subtreeangmom", obj=base),)
    env = aw.start(cfg)
    tb.scatter(env)
    return env


def test_tilt_and_turning_are_those_of_the_root_or_of_a_named_body(env):
    def momentum(t):
        mujoco.mj_subtreeVel(t.model, t.data)
        return np.sum(t.data.body("robot/base").subtree_angmom ** 2)

    def turning(t):
        wanted = [0, 0, mdp.generated_commands(env, "twist")[t.index, 2]]
        return np.exp(-np.sum((t.root.ang_vel_b - wanted) ** 2) / 4)

    for values, formula in (
        (mdp.track_angular_velocity(env, 2, "twist"), turning),
        (mdp.upright(env, 1), lambda t: np.exp(t.root.rot[2, 2] ** 2 - 1)),
        (mdp.upright(env, 1, SHIN), lambda t: np.exp(t.body("shin").rot[2, 2] ** 2 - 1)),
        (
            mdp.body_angular_velocity_penalty(env, SHIN),
            lambda t: sum(t.body("shin").ang_vel[:2] ** 2),
        ),
        (mdp.angular_momentum_penalty(env, "spin"), momentum),
    ):
        tb.assert_follows(values, formula, env)
    with pytest.raises(ul.ConfigError, match="needs one body"):
        mdp.upright(env, 1, ul.SceneEntityCfg("robot", body_ids=[1, 2]))


def test_the_posture_is_held_more_loosely_the_faster_the_command(env):
    params = STDS | {"asset_cfg": ul.SceneEntityCfg("robot"), "command_name": "twist"}
    term = mdp.variable_posture(ul.RewardTermCfg(func=print, weight=1, params=params), env)
    speeds = mdp.generated_commands(env, "twist").abs().sum(1)
    stds = np.array([0.5, 1, 2])[np.digitize(speeds, [0.5, 1.5])]
    assert len(set(stds)) == 3

    def reward(t):
        return np.exp(-np.mean((t.joint_pos - tb.DEFAULT_POS) ** 2) / stds[t.index] ** 2)

    tb.assert_follows(term(env, **params), reward, env)


class Ramp(ul.SubTerrainCfg):
    def heights(self, tile):
        return 0.2 * tile.x


def test_on_a_slope_upright_is_along_the_normal_of_the_ground():
    cfg = aw.plain_cfg(2)
    tiles = ul.TerrainGeneratorCfg(sub_terrains={"ramp": Ramp()}, num_rows=1)
    cfg.scene.terrain = ul.TerrainCfg(terrain_generator=tiles)
    frame, point = ul.ObjRef("body", "base", "robot"), ul.GridPatternCfg(size=(0, 0))
    cfg.scene.sensors = (
        ul.RayCastSensorCfg(name="grid", frame=frame),
        ul.RayCastSensorCfg(name="point", frame=frame, pattern=point),
    )
    env, normal = aw.start(cfg), np.array([-0.2, 0, 1]) / np.hypot(0.2, 1)
    poses = [
        [1.5, 0, 1, *tb.quaternion(tb.rotation(0, pitch, 0))] for pitch in (-np.arctan(0.2), 0)
    ]
    poses = torch.tensor(poses).float() + torch.nn.functional.pad(env.scene.env_origins, (0, 4))
    env.scene["robot"].write_root_link_pose_to_sim(poses)
    env.sim.forward()
    tb.assert_close(mdp.terrain_normal_from_sensors(env, ("grid",)), [normal] * 2, 1e-4)
    tb.assert_close(mdp.terrain_normal_from_sensors(env, ("point",)), [[0, 0, 1]] * 2)
    upright = mdp.upright(env, 0.2, terrain_sensor_names=("grid",))
    tb.assert_close(upright, [1, np.exp(-(normal[0] ** 2) / 0.04)], 1e-3)
