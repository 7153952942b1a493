"""The robot's toe stands for a hand, and the entity `other` for an object."""

import awkward as aw
import mujoco
import numpy as np
import pytest
import torch
import tumbling as tb

import unilab as ul
from unilab import mdp

HAND = ul.SceneEntityCfg("robot", site_ids=[1])
FINGERS = """
<mujoco><worldbody><body name="palm">
  <body pos="0 0 0.1"><joint type="slide" axis="0 0 1"/><geom name="thumb" size="0.05"/></body>
  <body pos="1 0 0.1"><joint type="slide" axis="0 0 1"/><geom name="index" size="0.05"/></body>
</body></worldbody></mujoco>
"""


@pytest.fixture(scope="module")
def env():
    env = aw.start(tb.cfg(12))
    tb.scatter(env)
    return env


def position(truth):
    return truth.body("base", "other").pos


def test_an_object_is_seen_from_one_site_or_from_the_mean_of_several(env):
    from_hand = mdp.object_from_site(env, "other", HAND)
    tb.assert_follows(from_hand, lambda t: position(t) - t.site("toe"), env)
    from_both = mdp.object_from_site(env, "other", ul.SceneEntityCfg("robot"))
    tb.assert_follows(from_both, lambda t: position(t) - (t.site("toe") + t.site("imu")) / 2, env)


def test_the_pose_of_an_object_is_measured_from_the_origin_of_its_environment(env):
    def pose(t):
        body = t.body("base", "other")
        return [*body.pos - env.scene.env_origins[t.index].numpy(), *body.rot[:, :2].flatten()]

    tb.assert_follows(mdp.object_pose(env, "other"), pose, env)


def test_the_reward_for_reaching_falls_with_the_distance(env):
    def reward(t):
        return 2 / (1 + np.exp(2 * np.linalg.norm(position(t) - t.site("toe")) / 0.7))

    tb.assert_follows(mdp.site_near_object(env, "other", HAND, std=0.7), reward, env)


def test_the_reward_for_lifting_rises_from_the_default_height_and_stops_at_one(env):
    lifted = mdp.object_lifted(env, "other", height=0.15)
    tb.assert_follows(lifted, lambda t: np.interp(position(t)[2], [1.2, 1.35], [0, 1]), env)
    assert lifted.min() == 0 and lifted.max() == 1


def test_a_grasp_needs_every_finger_to_touch():
    hand = ul.EntityCfg(spec_fn=lambda: mujoco.MjSpec.from_string(FINGERS))
    touch = ul.ContactSensorCfg(name="touch", primary=ul.ContactMatch("geom", ".*", "robot"))
    scene = ul.SceneCfg(
        num_envs=4, terrain=ul.TerrainCfg(), entities={"robot": hand}, sensors=(touch,)
    )
    env = aw.start(ul.ManagerBasedRlEnvCfg(decimation=1, scene=scene))
    # A finger touches the ground once it has moved down by 0.05 m.
    lowered = torch.tensor([[0, 0], [-0.06, 0], [0, -0.06], [-0.06, -0.06]])
    env.scene["robot"].write_joint_state_to_sim(lowered, torch.zeros(4, 2))
    env.sim.forward()
    env.step(torch.zeros(4, 0))
    assert mdp.all_in_contact(env, "touch").tolist() == [0, 0, 0, 1]


def test_a_point_to_reach_is_where_the_site_would_be_in_some_pose():
    arm = """<mujoco><compiler angle="radian"/><worldbody>
    <body name="base" pos="1 0 0" euler="0 0 2"><body>
      <joint name="j" range="-0.2 3"/><geom size="0.1"/><site name="hand" pos="0.5 0 0"/></body>
    </body></worldbody></mujoco>"""
    entity = ul.EntityCfg(spec_fn=lambda: mujoco.MjSpec.from_string(arm))
    reach = mdp.ReachCommandCfg(entity_name="robot", site_name="hand", resampling_time_range=(9, 9))
    scene = ul.SceneCfg(num_envs=200, entities={"robot": entity})
    env = aw.start(ul.ManagerBasedRlEnvCfg(decimation=1, scene=scene, commands={"point": reach}))
    command = env.command_manager.get_term("point")
    assert isinstance(command, mdp.ReachCommand)
    x, y, z = (command.command + torch.tensor([0.5, 0, 0])).unbind(1)
    angle = torch.atan2(y, x)
    torch.testing.assert_close((x.hypot(y), z), (torch.full_like(x, 0.5), 0 * z))
    assert (angle.min(), angle.max()) == pytest.approx((-0.2, 0.6), abs=0.03)
    chord = (angle / 2).sin().abs()
    torch.testing.assert_close(mdp.site_near_target(env, "point", 0.1), 1 - (chord / 0.1).tanh())
    env.scene["robot"].write_joint_position_to_sim(angle[:, None])
    env.sim.forward()
    assert command.distance.max() < 1e-6
