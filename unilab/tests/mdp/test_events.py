"""Each event runs on two environments, whose new state plain MuJoCo then reads."""

import awkward as aw
import mujoco
import numpy as np
import pytest
import torch
import tumbling as tb
from tumbling import DEFAULT_POS, DEFAULT_VEL, ROOT_POS, ROOT_RPY, ROOT_VEL, SOME_JOINTS

import unilab as ul
from unilab import mdp

CHOSEN = [1, 4]
AXES = ("x", "y", "z", "roll", "pitch", "yaw")
SHIFT, TURN = np.array([0.3, -0.2, 0.1]), (0.5, -0.7, 2.0)
KICK = np.array([1, -2, 0.5, 0.7, 0.2, -3])


def exactly(values):
    """Ranges of one value each."""
    return {axis: (float(value),) * 2 for axis, value in zip(AXES, values, strict=True)}


@pytest.fixture(scope="module")
def shared():
    cfg = tb.cfg(200)
    # The hand-written reset takes its parameters from these.
    cfg.events = {
        "reset_base": aw.event(mdp.reset_root_state_uniform, pose_range=exactly([*SHIFT, *TURN])),
        "reset_joints": aw.event(
            mdp.reset_joints_by_offset, position_range=(0.35, 0.35), velocity_range=(2, 2)
        ),
    }
    return aw.start(cfg)


@pytest.fixture
def env(shared):
    shared.reset()
    tb.scatter(shared)
    return shared


def apply(env, event, **params):
    """The chosen environments before and after the event, which must leave the others alone."""

    def state():
        return torch.cat([env.sim.backend.get_view(field) for field in ("qpos", "qvel")], dim=1)

    def chosen():
        return [tb.Truth(*aw.oracle(env, index), index) for index in CHOSEN]

    old_state, before = state(), chosen()
    event(env, env.mask(CHOSEN), **params)
    env.sim.forward()
    assert (state() != old_state).any(1).nonzero().flatten().tolist() == CHOSEN
    return zip(before, chosen(), strict=True)


def assert_root(env, truth, shift=0, turn=(0, 0, 0), kick=0):
    """The root has its default state but for these offsets. It turns about its own axes."""
    origin, root = env.scene.env_origins[truth.index].numpy(), truth.root
    tb.assert_close(root.pos, origin + ROOT_POS + shift)
    tb.assert_close(root.rot, tb.rotation(*ROOT_RPY) @ tb.rotation(*turn))
    tb.assert_close([*root.lin_vel, *root.ang_vel], ROOT_VEL + kick)


def test_the_scene_returns_to_its_default_state_at_the_origin_of_each_environment(env):
    for _, after in apply(env, mdp.reset_scene_to_default):
        assert_root(env, after)
        tb.assert_close([after.joint_pos, after.joint_vel], [DEFAULT_POS, DEFAULT_VEL])
        origin, other = env.scene.env_origins[after.index].numpy(), after.body("base", "other")
        tb.assert_close([other.pos - origin, other.lin_vel], [[0.5, 0.3, 1.2], [0, 0, 0]])


@pytest.mark.parametrize("kicked", [True, False])
def test_a_root_is_reset_to_its_default_state_plus_the_offsets(env, kicked):
    ranges = {"pose_range": exactly([*SHIFT, *TURN])}
    ranges["velocity_range"] = exactly(KICK) if kicked else None
    for before, after in apply(env, mdp.reset_root_state_uniform, **ranges):
        assert_root(env, after, SHIFT, TURN, KICK * kicked)
        tb.assert_close(after.joint_pos, before.joint_pos)


def test_the_chosen_joints_are_reset_by_an_offset_within_their_soft_limits(env):
    ranges = {"position_range": (0.35, 0.35), "velocity_range": (2, 2), "asset_cfg": SOME_JOINTS}
    for before, after in apply(env, mdp.reset_joints_by_offset, **ranges):
        tb.assert_close(after.joint_pos, [tb.SOFT_LIMIT, *before.joint_pos[1:3], 0.45])
        tb.assert_close(after.joint_vel, [2.5, *before.joint_vel[1:3], 2])


def test_the_hand_written_reset_sets_both_the_root_and_the_joints(env):
    for _, after in apply(env, mdp.fused_walking_reset):
        assert_root(env, after, SHIFT, TURN)
        tb.assert_close(after.joint_pos, [tb.SOFT_LIMIT, -0.05, 0.55, 0.45])
        tb.assert_close(after.joint_vel, DEFAULT_VEL + 2)


def test_a_push_adds_to_the_velocity_in_the_world_frame(env):
    for before, after in apply(env, mdp.push_by_setting_velocity, velocity_range=exactly(KICK)):
        tb.assert_close(after.root.lin_vel, before.root.lin_vel + KICK[:3])
        tb.assert_close(after.root.ang_vel, before.root.ang_vel + KICK[3:])
        tb.assert_close(after.root.rot, before.root.rot)


@pytest.mark.parametrize("steps", [0, 1], ids=["sampled alone", "sampled for a block of steps"])
def test_each_offset_is_uniform_within_its_own_range(env, steps):
    for action in aw.actions(env, steps):
        env.step(action)
    pose, velocity = {"x": (-1, 2), "z": (0.5, 0.6), "yaw": (-2, 1)}, {"y": (3, 5), "roll": (0, 1)}
    mdp.reset_root_state_uniform(env, None, pose, velocity)
    mdp.reset_joints_by_offset(env, None, (-0.1, 0.2), (-3, 0))
    env.sim.forward()
    offsets = []
    for t in tb.truths(env):
        x, y, z = t.root.pos - ROOT_POS - env.scene.env_origins[t.index].numpy()
        turn = tb.rotation(*ROOT_RPY).T @ t.root.rot
        tb.assert_close([y, turn[2, 2]], [0, 1])
        kick = [*t.root.lin_vel, *t.root.ang_vel] - ROOT_VEL
        root = [x, z, np.arctan2(turn[1, 0], turn[0, 0]), kick[1], kick[3]]
        offsets.append([*root, *t.joint_pos - DEFAULT_POS, *t.joint_vel - DEFAULT_VEL])
    ranges = [*pose.values(), *velocity.values(), *[(-0.1, 0.2)] * 4, *[(-3, 0)] * 4]
    tb.assert_uniform(offsets, *np.transpose(ranges))


def test_an_external_wrench_moves_a_body_as_it_does_in_mujoco(env):
    shin = ul.SceneEntityCfg("robot", body_ids=[2])
    mdp.apply_external_force_torque(env, [1], (3, 3), (-0.1, -0.1), shin)
    for index, wrench in ((1, [3, 3, 3, -0.1, -0.1, -0.1]), (4, 0)):
        tb.assert_close(env.scene["robot"].data.body_external_wrench[index, 2], np.ones(6) * wrench)
    model, data = aw.oracle(env, 1)
    data.body("robot/shin").xfrc_applied = [3, 3, 3, -0.1, -0.1, -0.1]
    aw.rollout(env, 1)
    data.ctrl = env.sim.backend.get_view("ctrl")[1]
    mujoco.mj_step(model, data, 4)
    tb.assert_close(env.sim.backend.get_view("qvel")[1], data.qvel, 1e-4)


def test_joints_that_no_action_drives_are_aimed_at_their_default_pose():
    cfg = aw.plain_cfg(2, actions={})
    hips = ul.SceneEntityCfg("robot", joint_names=(".*_hip",))
    cfg.events["hold"] = aw.event(mdp.hold_default_pose, asset_cfg=hips)
    env = aw.start(cfg)
    aw.rollout(env, 2)
    # The model's actuators are on the right hip, the knee and the left hip.
    tb.assert_close(env.sim.backend.get_view("ctrl"), [[0.1, 0, 0.3]] * 2)


def test_impulses_and_rests_take_turns_and_a_reset_starts_with_a_rest():
    cfg = aw.plain_cfg()
    params = {"force_range": (2, 2), "torque_range": (0, 0), "duration_s": (0.04, 0.04)}
    params |= {
        "cooldown_s": (0.06, 0.06),
        "asset_cfg": ul.SceneEntityCfg("robot", body_names=("base",)),
    }
    cfg.events["gust"] = ul.EventTermCfg(func=mdp.apply_body_impulse, mode="step", params=params)
    env, forces = aw.start(cfg), []
    for step in range(9):
        aw.rollout(env, 1)
        if step == 2:
            env.reset(env_ids=[1])
        forces.append(env.scene["robot"].data.body_external_force[:2, :, 0].sum(1))
    assert torch.stack(forces).T.tolist() == [
        [0, 0, 2, 2, 0, 0, 0, 2, 2],
        [0, 0, 0, 0, 0, 2, 2, 0, 0],
    ]


def test_no_ids_resolve_to_every_environment():
    env = aw.start(aw.plain_cfg(3))
    assert mdp.resolve_env_ids(env, None).tolist() == [0, 1, 2]
    assert mdp.resolve_env_ids(env, torch.tensor([2])).tolist() == [2]
