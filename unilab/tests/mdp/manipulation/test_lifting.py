"""The robot's toe stands for a hand, and the entities `other` and `spare` for objects."""

import copy

import awkward as aw
import mujoco
import numpy as np
import pytest
import torch
import tumbling as tb

import unilab as ul
from unilab import mdp

HAND, LIFT = ul.SceneEntityCfg("robot", site_ids=[1]), {"command_name": "lift"}
BOX = {"x": (0.2, 0.6), "y": (0.1, 0.5), "z": (1.0, 1.4)}


def lifting(num_envs, kind=mdp.MultiCubeLiftingCommandCfg, **fields):
    cfg = tb.cfg(num_envs)
    cfg.scene.entities["spare"] = copy.deepcopy(cfg.scene.entities["other"])
    cfg.commands["lift"] = kind(resampling_time_range=(9, 9), **fields)
    env = aw.start(cfg)
    return env, env.command_manager.get_term("lift")


@pytest.fixture(scope="module")
def env():
    box, names = mdp.TargetPositionRangeCfg(**BOX), ("other", "spare")
    fields = {"difficulty": "dynamic", "target_position_range": box, "object_pose_range": None}
    env, command = lifting(12, entity_names=names, **fields)
    assert isinstance(command, mdp.MultiCubeLiftingCommand)
    assert set(command.target_selection.tolist()) == {0, 1}
    tb.scatter(env)
    return env


def test_each_term_follows_the_hand_the_object_and_the_point(env):
    command = env.command_manager.get_term("lift")

    def point(t):
        return command.target_pos[t.index].numpy()

    def other(t):
        return t.body("base", "other").pos

    def chosen(t):
        return t.body("base", ("other", "spare")[command.target_selection[t.index]]).pos

    def near(a, b, std):
        return np.exp(-np.sum((a - b) ** 2) / std**2)

    def staged(t, place):
        return near(place, t.site("toe"), 0.9) * (1 + near(place, point(t), 0.5))

    def hand_velocity(t):
        site, velocity = t.model.site("robot/toe").id, np.zeros(6)
        mujoco.mj_objectVelocity(t.model, t.data, mujoco.mjtObj.mjOBJ_SITE, site, velocity, True)
        return velocity[3:]

    stds = {"reaching_std": 0.9, "bringing_std": 0.5, "asset_cfg": HAND}
    for values, formula in (
        (
            mdp.ee_to_object_distance(env, "other", HAND),
            lambda t: t.root.rot.T @ (other(t) - t.site("toe")),
        ),
        (
            mdp.object_to_goal_distance(env, "other", "lift"),
            lambda t: t.root.rot.T @ (point(t) - other(t)),
        ),
        (mdp.ee_velocity(env, HAND), hand_velocity),
        (
            mdp.target_position(env, "lift", HAND),
            lambda t: t.body("shin").rot.T @ (point(t) - t.site("toe")),
        ),
        (
            mdp.bring_object_reward(env, "lift", "other", 0.5),
            lambda t: near(other(t), point(t), 0.5),
        ),
        (mdp.staged_position_reward(env, "lift", "other", **stds), lambda t: staged(t, other(t))),
        (
            mdp.multi_cube_bring_object_reward(env, "lift", 0.5),
            lambda t: near(chosen(t), point(t), 0.5),
        ),
        (
            mdp.multi_cube_staged_position_reward(env, "lift", **stds),
            lambda t: staged(t, chosen(t)),
        ),
        (
            mdp.joint_velocity_hinge_penalty(env, 1.5, tb.SOME_JOINTS),
            lambda t: np.sum(np.maximum(abs(t.joint_vel[[3, 0]]) - 1.5, 0) ** 2),
        ),
    ):
        tb.assert_follows(values, formula, env)


def test_the_point_and_the_object_are_sampled_around_the_origin_of_their_environment():
    poses = mdp.ObjectPoseRangeCfg(x=(1, 2), y=(-1, 0), z=(3, 4), yaw=(0.5, 1))
    fields = {"difficulty": "dynamic", "target_position_range": BOX, "object_pose_range": poses}
    env, command = lifting(200, mdp.LiftingCommandCfg, entity_name="other", **fields)
    data, origins = env.scene["other"].data, env.scene.env_origins
    samples = [command.command - origins, data.root_link_pos_w - origins, data.heading_w[:, None]]
    bounds = [*BOX.values(), (1, 2), (-1, 0), (3, 4), (0.5, 1)]
    tb.assert_uniform(torch.cat(samples, dim=1), *np.transpose(bounds))
    assert not data.root_link_vel_w.any()


@pytest.mark.parametrize(("threshold", "reached"), [(0.12, 1), (0.08, 0)])
def test_success_is_remembered_once_the_object_has_been_near_the_fixed_point(threshold, reached):
    above = {"x": (0.4, 0.4), "y": (0, 0), "z": (0.4, 0.4)}
    fields = {"success_threshold": threshold, "object_pose_range": above}
    env, command = lifting(2, mdp.LiftingCommandCfg, entity_name="other", **fields)
    assert isinstance(command, mdp.LiftingCommand)
    tb.assert_close(command.command - env.scene.env_origins, [[0.4, 0, 0.3]] * 2)
    action = torch.zeros_like(env.action_manager.action)
    env.step(action)
    assert command.metrics["at_goal"].tolist() == [reached] * 2
    for _ in range(20):  # It falls through the point, and on.
        env.step(action)
    assert command.metrics["at_goal"].tolist() == [0, 0]
    assert command.metrics["episode_success"].tolist() == [1, 1]
