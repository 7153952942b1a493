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
