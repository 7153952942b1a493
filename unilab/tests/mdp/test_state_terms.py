"""Observations, rewards and terminations that read the state, against plain MuJoCo and NumPy."""

import awkward as aw
import mujoco
import numpy as np
import pytest
import torch
import tumbling as tb
from tumbling import DEFAULT_POS, DEFAULT_VEL, SOME_JOINTS

import unilab as ul
from unilab import mdp

BIAS = 0.03
DOWN = np.array([0, 0, -1])
WHEEL = """
<mujoco><worldbody><body name="base" pos="3 1 2" quat="0.8 0.2 -0.4 0.4">
  <joint name="axle" pos="0.1 0.2 0" axis="1 2 2"/><geom size="0.1"/>
</body></worldbody></mujoco>
"""


def tumbling_env():
    cfg = tb.cfg(12)
    up = ul.BuiltinSensorCfg(
        name="up",
        sensor_type="framezaxis",
        obj=ul.ObjRef("body", "world"),
        ref=ul.ObjRef("site", "imu", "robot"),
    )
    cfg.scene.sensors = (up,)
    cfg.events["bias"] = aw.event(mdp.dr.encoder_bias, "startup", bias_range=(BIAS, BIAS))
    env = aw.start(cfg)
    tb.scatter(env)
    return env


@pytest.fixture(scope="module")
def env():
    env = tumbling_env()
    aw.rollout(env, 1)
    return env


def squares(values):
    return np.sum(np.square(values))


def tilt(body):
    return np.arccos(body.rot[2, 2])


def beyond_limits(angles):
    return sum(max(abs(angle) - tb.SOFT_LIMIT, 0) for angle in angles)


# A term, its parameters, and its value in one environment.
FORMULAS = [
    (mdp.base_lin_vel, {}, lambda t: t.root.lin_vel_b),
    (mdp.base_ang_vel, {}, lambda t: t.root.ang_vel_b),
    (mdp.projected_gravity, {}, lambda t: t.root.rot.T @ DOWN),
    (
        mdp.projected_gravity_from_sensor,
        {"sensor_name": "up"},
        lambda t: t.data.site("robot/imu").xmat.reshape(3, 3).T @ DOWN,
    ),
    (mdp.joint_pos_rel, {}, lambda t: t.joint_pos - DEFAULT_POS),
    (
        mdp.joint_pos_rel,
        {"biased": True, "asset_cfg": SOME_JOINTS},
        lambda t: (t.joint_pos + BIAS - DEFAULT_POS)[[3, 0]],
    ),
    (mdp.joint_vel_rel, {}, lambda t: t.joint_vel - DEFAULT_VEL),
    (mdp.joint_vel_rel, {"asset_cfg": SOME_JOINTS}, lambda t: (t.joint_vel - DEFAULT_VEL)[[3, 0]]),
    (mdp.builtin_sensor, {"sensor_name": "robot/gyro"}, lambda t: t.data.sensor("robot/gyro").data),
    (mdp.joint_vel_l2, {}, lambda t: squares(t.joint_vel)),
    (mdp.joint_vel_l2, {"asset_cfg": SOME_JOINTS}, lambda t: squares(t.joint_vel[[3, 0]])),
    (mdp.joint_deviation_l2, {}, lambda t: squares(t.joint_pos - DEFAULT_POS)),
    (
        mdp.joint_deviation_l2,
        {"asset_cfg": SOME_JOINTS},
        lambda t: squares((t.joint_pos - DEFAULT_POS)[[3, 0]]),
    ),
    (mdp.joint_pos_limits, {}, lambda t: beyond_limits(t.joint_pos)),
    (
        mdp.joint_pos_limits,
        {"asset_cfg": SOME_JOINTS},
        lambda t: beyond_limits(t.joint_pos[[3, 0]]),
    ),
    (mdp.flat_orientation_l2, {}, lambda t: np.sin(tilt(t.root)) ** 2),
    (mdp.lin_vel_z_l2, {}, lambda t: t.root.lin_vel_b[2] ** 2),
    (mdp.ang_vel_xy_l2, {}, lambda t: squares(t.root.ang_vel_b[:2])),
    (mdp.bad_orientation, {"limit_angle": 1.3}, lambda t: tilt(t.root) > 1.3),
    (mdp.bad_orientation, {"limit_angle": 2.0}, lambda t: tilt(t.root) > 2.0),
    (mdp.root_height_below_minimum, {"minimum_height": 1}, lambda t: t.root.pos[2] < 1),
    (
        mdp.joint_pos_out_of_bounds,
        {"bounds": (-0.5, 0.7), "asset_cfg": SOME_JOINTS},
        lambda t: not all(-0.5 <= angle <= 0.7 for angle in t.joint_pos[[3, 0]]),
    ),
]


@pytest.mark.parametrize(
    ("term", "params", "formula"), FORMULAS, ids=[term.__name__ for term, _, _ in FORMULAS]
)
def test_a_term_follows_its_formula(env, term, params, formula):
    tb.assert_follows(term(env, **params), formula, env)


@pytest.mark.parametrize("entity", ["other", "wheel"], ids=["floating", "hinged to the world"])
def test_the_root_of_any_entity_can_be_observed(entity):
    cfg = tb.cfg(2)
    cfg.scene.entities["wheel"] = ul.EntityCfg(spec_fn=lambda: mujoco.MjSpec.from_string(WHEEL))
    cfg.scene.env_spacing = 0
    env = aw.start(cfg)
    tb.scatter(env)
    chosen, roots = ul.SceneEntityCfg(entity), [t.body("base", entity) for t in tb.truths(env)]
    tb.assert_close(mdp.base_lin_vel(env, chosen), [root.lin_vel_b for root in roots])
    tb.assert_close(mdp.base_ang_vel(env, chosen), [root.ang_vel_b for root in roots])
    tb.assert_close(mdp.projected_gravity(env, chosen), [root.rot.T @ DOWN for root in roots])


def test_no_tilt_is_beyond_half_a_turn(env):
    assert not mdp.bad_orientation(env, limit_angle=6).any()


def test_terms_follow_a_write_a_step_a_reset_and_a_restored_state():
    env = tumbling_env()
    saved = env.state_dict()
    for change in (
        lambda: tb.scatter(env, seed=1),
        lambda: aw.rollout(env, 1),
        lambda: env.reset(env_ids=[1, 4]),
        lambda: env.load_state_dict(saved),
    ):
        for term, params, _ in FORMULAS:
            term(env, **params).zero_()  # Neither the read nor the edit may leave a trace.
        change()
        truths = tb.truths(env)
        for term, params, formula in FORMULAS:
            tb.assert_close(term(env, **params).float(), [formula(t) for t in truths])


def test_a_term_sees_a_write_that_is_only_staged():
    env, turn = tumbling_env(), tb.rotation(1, -0.5, 2)
    pose = torch.tensor([0, 0, 1, *tb.quaternion(turn)]).float().expand(env.num_envs, 7)
    mdp.projected_gravity(env)
    env.scene["robot"].write_root_link_pose_to_sim(pose)
    tb.assert_close(mdp.projected_gravity(env), [turn.T @ DOWN] * env.num_envs)


def test_posture_weighs_each_chosen_joint_by_its_own_pattern():
    hips = ul.SceneEntityCfg("robot", joint_names=(".*_hip",))
    params = {"std": {"left.*": 0.5, "right.*": 0.9}, "asset_cfg": hips}
    cfg = tb.cfg(rewards={"pose": ul.RewardTermCfg(func=mdp.posture, weight=1, params=params)})
    env = aw.start(cfg)
    tb.scatter(env)
    term = env.reward_manager.get_term_cfg("pose")

    def reward(t):
        return np.exp(-squares((t.joint_pos - DEFAULT_POS)[[0, 3]] / [0.5, 0.9]) / 2)

    tb.assert_follows(term.func(env, **term.params), reward, env)
    del params["std"]["right.*"]
    with pytest.raises(ul.ConfigError, match="right_hip"):
        aw.start(cfg)


def test_the_costs_of_effort_are_those_of_the_last_substep():
    env = tumbling_env()
    for term in (mdp.joint_torques_l2, mdp.joint_acc_l2, mdp.electrical_power_cost):
        term(env)  # The engine keeps the forces of a substep only once they have been read.
    before = tb.truths(env)
    (actions,) = aw.actions(env, 1)
    env.step(actions)
    torques, accelerations, watts = [], [], []
    for truth, action in zip(before, actions.numpy(), strict=True):
        data = truth.data
        targets = DEFAULT_POS[[0, 1, 3]] + action * [0.4, 0.25, 0.4] - BIAS
        for name, target in zip(("m_left", "m_knee", "m_right"), targets, strict=True):
            data.actuator(f"robot/{name}").ctrl = target
        mujoco.mj_step(truth.model, data, 4)
        joints = [data.joint(f"robot/{name}") for name in tb.JOINTS]
        torques.append([data.actuator(f"robot/m_{n}").force[0] for n in ("right", "knee", "left")])
        accelerations.append([joint.qacc[0] for joint in joints])
        watts.append([joint.qfrc_actuator[0] * joint.qvel[0] for joint in joints])
    assert np.min(watts) < -0.1 and np.max(watts) > 0.1
    some_actuators = ul.SceneEntityCfg("robot", actuator_ids=[2, 0])
    for term, some, columns, costs in (
        (mdp.joint_torques_l2, some_actuators, [2, 0], np.square(torques)),
        (mdp.joint_acc_l2, SOME_JOINTS, [3, 0], np.square(accelerations)),
        (mdp.electrical_power_cost, SOME_JOINTS, [3, 0], np.maximum(watts, 0)),
    ):
        tb.assert_close(term(env), costs.sum(1), 1e-4)
        tb.assert_close(term(env, some), costs[:, columns].sum(1), 1e-4)


def test_a_failure_and_a_time_out_are_told_apart():
    cfg = aw.plain_cfg(episode_length_s=0.09)  # Four and a half steps.
    cfg.terminations = {
        "time_out": ul.TerminationTermCfg(func=mdp.time_out, time_out=True),
        "fail": ul.TerminationTermCfg(func=lambda env: torch.tensor([0, 1, 0, 1]).bool()),
    }
    env = aw.start(cfg)
    env.episode_length_buf = torch.tensor([3, 3, 4, 4])
    assert env.step(torch.zeros(4, 3)).time_outs.tolist() == [False, False, True, True]
    assert mdp.is_terminated(env).tolist() == [0, 1, 0, 1]
    assert mdp.is_alive(env).tolist() == [1, 0, 1, 0]


def test_only_the_environment_whose_physics_blew_up_is_detected():
    env = aw.start(aw.plain_cfg(terminations={"nan": {"func": mdp.nan_detection}}))
    action = torch.zeros(4, 3)
    action[2, 1] = torch.nan
    env.step(action)
    assert env.termination_manager.get_term("nan").tolist() == [False, False, True, False]
    env.step(torch.zeros(4, 3))
    assert not env.termination_manager.get_term("nan").any()
