"""Actions, and the terms that read them, against arithmetic by hand."""

import awkward as aw
import numpy as np
import pytest
import torch
import tumbling as tb

import unilab as ul
from unilab import mdp

BIAS = 0.03
# The columns are the right hip and the left hip, then the knee, then the tail.
ACTIONS = [[1, 2, 0, -1], [0.5, -1, 1, 2], [-2, 4, 3, 0.5]]


@pytest.fixture(scope="module")
def env():
    """The second environment took the opposite actions, and the third was reset before the last."""
    cfg = tb.cfg(3)
    robot = cfg.scene.entities["robot"]
    robot.spec_fn = aw.spec_without_actuators
    robot.articulation.actuators = (
        ul.BuiltinPositionActuatorCfg(target_names_expr=(".*_hip",), stiffness=5, damping=0.1),
        ul.BuiltinMotorActuatorCfg(target_names_expr=("left_knee",)),
        ul.BuiltinVelocityActuatorCfg(target_names_expr=("tail",), damping=0.2),
    )
    cfg.actions = {
        "hips": mdp.JointPositionActionCfg(
            entity_name="robot",
            actuator_names=("right_hip", "left_hip"),
            preserve_order=True,
            scale={"left.*": 0.2, "right.*": 0.1},
            clip={"left.*": (-0.6, 0.9)},
        ),
        "knee": mdp.JointEffortActionCfg(
            entity_name="robot", actuator_names=("left_knee",), scale=0.05, offset=0.02
        ),
        "tail": mdp.JointVelocityActionCfg(entity_name="robot", actuator_names=("tail",), scale=3),
    }
    cfg.events["bias"] = aw.event(mdp.dr.encoder_bias, "startup", bias_range=(BIAS, BIAS))
    env = aw.start(cfg)
    for step, action in enumerate(ACTIONS):
        if step == 2:
            env.reset(env_ids=[2])
        env.step(torch.outer(torch.tensor([1.0, -1, 1]), torch.tensor(action)))
    return env


def controls(env, joint):
    """What the engine's actuator on a joint was given, in the first two environments."""
    model = env.sim.backend.scene.model
    (column,) = np.flatnonzero(model.actuator_trnid[:, 0] == model.joint(f"robot/{joint}").id)
    return env.sim.backend.get_view("ctrl")[:2, column]


def test_a_position_target_is_clipped_about_the_default_pose_and_then_loses_the_encoder_bias(env):
    tb.assert_close(controls(env, "right_hip"), [0.1 - 0.2 - BIAS, 0.1 + 0.2 - BIAS])
    tb.assert_close(controls(env, "left_hip"), [0.9 - BIAS, 0.3 - 0.8 - BIAS])


def test_an_effort_target_is_scaled_about_its_offset(env):
    tb.assert_close(controls(env, "left_knee"), [0.02 + 0.15, 0.02 - 0.15])


def test_a_velocity_target_is_scaled_about_the_default_velocity(env):
    tb.assert_close(controls(env, "tail"), [-0.7 + 1.5, -0.7 - 1.5])


def test_the_last_action_is_the_raw_one(env):
    tb.assert_close(mdp.last_action(env), np.outer([1, -1, 1], ACTIONS[-1]))
    tb.assert_close(mdp.last_action(env, "knee"), [[3], [-3], [3]])


def test_differences_of_actions_start_from_zero_in_each_episode(env):
    # The first difference is (-2.5, 5, 2, -1.5), and the second is (-2, 8, 1, -4.5).
    tb.assert_close(mdp.action_rate_l2(env), [37.5, 37.5, 29.25])
    tb.assert_close(mdp.action_acc_l2(env), [89.25, 89.25, 29.25])
    tb.assert_close(mdp.mean_action_acc(env), [15.5 / 4, 15.5 / 4, 9.5 / 4])


def test_a_relative_action_keeps_its_clipped_step_ahead_of_the_joint():
    cfg = tb.cfg(2)
    fields = {"entity_name": "robot", "actuator_names": ("left_hip",), "scale": 0.1}
    cfg.actions = {"hip": mdp.RelativeJointPositionActionCfg(clip={".*": (-0.05, 1)}, **fields)}
    cfg.decimation = 1
    env = aw.start(cfg)
    data = env.scene["robot"].data
    for _ in range(3):
        before = data.joint_pos[:, 0]
        env.step(torch.tensor([[2.0], [-2.0]]))
        tb.assert_close(data.joint_pos_target[:, 0] - before, [0.2, -0.05])
    with pytest.raises(ul.ConfigError, match="Leave 'offset' out"):
        mdp.RelativeJointPositionActionCfg(offset=0.1, **fields).validate()
