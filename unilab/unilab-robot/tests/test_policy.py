"""`Policy` as a user's own program calls it. UniLab's tests hold it to the training environment."""

import json

import numpy as np
import onnx
import pytest
import rig
from onnx import TensorProto, helper

from unilab_robot import Policy, Readings, RobotError


def standing(policy):
    pose = {name: target.position for name, target in policy.start_targets.items()}
    return Readings(pose, dict.fromkeys(pose, 0.0), (1, 0, 0, 0), (0, 0, 0))


@pytest.mark.parametrize(
    ("parts", "command", "message"),
    [
        ({"joint_pos": {"FR_hip": 0}}, (0, 0, 0), "lacks 'FR_hip_joint'. Did you mean 'FR_hip'"),
        ({"joint_vel": [0] * 12}, (0, 0, 0), "readings.joint_vel, as a dict"),
        ({"quat": None}, (0, 0, 0), "4 numbers as readings.quat"),
        ({"quat": (0, 0, 0, 0)}, (0, 0, 0), "unit quaternion"),
        ({}, (0.5, 0), "3 numbers as the command 'twist'"),
        ({}, None, "takes these commands: twist"),
        ({}, {"twits": (0, 0, 0)}, "takes these commands: twist"),
    ],
)
def test_a_bad_call_is_refused_and_changes_nothing(parts, command, message):
    policy, twin = Policy(rig.GO2), Policy(rig.GO2)
    moving = standing(policy)._replace(ang_vel=(1, 2, 3))
    with pytest.raises(RobotError, match=message):
        policy(moving._replace(**parts), command)
    assert policy(standing(policy), {"twist": (1, 0, 0)}) == twin(standing(twin), (1, 0, 0))


def accumulator(folder, **action):
    """An export of one joint, whose output is the sum of the joint's positions since the start."""
    inputs, outputs = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", 1]) for name in names]
        for names in (("obs", "state"), ("actions", "next_state"))
    )
    nodes = [helper.make_node("Add", ["obs", "state"], [output.name]) for output in outputs]
    graph, opsets = helper.make_graph(nodes, "sum", inputs, outputs), [helper.make_opsetid("", 18)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), folder / "policy.onnx")
    term = {"name": "q", "func": "joint_pos_rel", "width": 1, "scale": 1, "history_length": 0}
    servo = {
        "name": "a",
        "type": "joint_position",
        "joints": ["arm/j"],
        "scale": [1],
        "offset": [0],
    }
    servo |= {"clip": None, "stiffness": [10], "damping": [1], "effort_limit": [5]}
    manifest = {"format_version": 2, "physics_dt": 0.01, "decimation": 2, "root_body": "arm/base"}
    manifest |= {"joints": ["arm/j"], "default_joint_pos": [0], "recurrent_state": {"size": 1}}
    manifest |= {"observations": [term | {"clip": None, "params": {}}], "actions": [servo | action]}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return Policy(folder)


def test_a_recurrent_policy_remembers_until_it_is_reset(tmp_path):
    policy = accumulator(tmp_path)
    assert [policy(Readings({"j": q}))["j"].position for q in (1, 2, 4)] == [1, 3, 7]
    policy.reset()
    assert policy(Readings({"j": 8}))["j"].position == 8


@pytest.mark.parametrize(
    ("action", "torque"),
    [
        # MuJoCo's servo gives gear * (stiffness * (control - gear * q) - damping * gear * dq).
        ({"gear": [2]}, 2 * (10 * (3 - 2 * 3) - 1 * 2 * 0.5)),
        ({"control_range": [[None, 1]]}, 10 * (1 - 3) - 0.5),
        ({"type": "joint_velocity", "stiffness": [0], "gear": [2]}, 2 * 1 * (3 - 2 * 0.5)),
        ({"type": "joint_effort", "stiffness": [0], "damping": [0], "gear": [-2]}, -2 * 3),
    ],
)
def test_a_target_gives_the_torque_that_the_actuator_would(action, torque, tmp_path):
    target = accumulator(tmp_path, **action)(Readings({"j": 3}))["j"]
    servo = target.stiffness * (target.position - 3) + target.damping * (target.velocity - 0.5)
    np.testing.assert_allclose(servo + target.effort, torque)
