"""A manifest says all that shapes the input, and never passes a user's code off as ours."""

import importlib.util
import json
from dataclasses import dataclass
from pathlib import Path

import awkward as aw
import mujoco
import numpy as np
import pytest
import torch

import unilab as ul
from unilab import mdp
from unilab.deploy.manifest import describe_policy
from unilab.mdp.actions import JointAction

pytestmark = pytest.mark.filterwarnings("ignore:The task uses")


def trained(task, folder):
    algo = ul.PpoCfg(num_steps_per_env=2, num_learning_epochs=1, num_mini_batches=1)
    training = ul.TrainingCfg(device="cpu", run_dir=str(folder), max_iterations=1)
    return ul.TrainedRun(
        ul.train(ul.RunCfg(task="test", env=task, algo=algo, training=training)).run_dir
    )


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    task = aw.plain_cfg(2)
    terms = task.observations["actor"].terms
    terms["joints"].delay_min_lag = terms["joints"].delay_max_lag = 2
    terms["joints"].history_length, terms["gyro"].clip = 2, (-0.4, np.inf)
    joints = ul.SceneEntityCfg("robot", joint_names=("tail", ".*knee"), preserve_order=True)
    terms["speeds"].params = {"asset_cfg": joints}
    task.actions["joints"].clip = {"left_hip": (0.29, 0.31)}
    return trained(task, tmp_path_factory.mktemp("run"))


@pytest.fixture
def run(stored):
    """With a config that the test may edit."""
    return ul.TrainedRun(stored.run_dir)


def manifest_of(run):
    with run.make_env(1) as env:
        return json.loads(json.dumps(describe_policy(run, env), allow_nan=False))


def joint_pos_rel(env):
    return -mdp.joint_pos_rel(env)


class Mirrored(JointAction):
    def process_actions(self, actions):
        super().process_actions(-actions)


@dataclass(kw_only=True)
class MirroredCfg(mdp.JointPositionActionCfg):
    def build(self, env):
        return Mirrored(self, env)


def test_a_users_term_and_action_are_told_from_the_built_in_ones(run):
    def names():
        manifest = manifest_of(run)
        term, action = manifest["observations"][2], manifest["actions"][0]
        return term["func"], term["built_in"], action["type"], action["built_in"]

    assert names() == ("joint_pos_rel", True, "joint_position", True)
    run.cfg.env.observations["actor"].terms["joints"].func = joint_pos_rel
    run.cfg.env.actions["joints"] = MirroredCfg(entity_name="robot", actuator_names=(".*",))
    assert names() == (f"{__name__}.joint_pos_rel", False, f"{__name__}.Mirrored", False)


def test_delays_noise_commands_and_sensors_are_listed(run):
    task = run.cfg.env
    group, (actuator,) = (
        task.observations["actor"],
        task.scene.entities["robot"].articulation.actuators,
    )
    group.terms["gyro"].noise = ul.UniformNoiseCfg(n_min=-0.1, n_max=0.2)
    group.terms["gyro"].delay_max_lag, group.terms["gyro"].delay_hold_prob = 3, 0.5
    assert manifest_of(run)["observations"][0]["noise"] is None
    group.enable_corruption, group.nan_policy = True, "sanitize"
    actuator.delay_min_lag, actuator.delay_max_lag = 1, 4
    task.commands = ul.load_task("go1_walk_flat").commands
    task.commands["twist"].ranges.lin_vel_x = (-0.25, 0.75)
    site = ul.ObjRef("site", "imu", "robot")
    task.scene.sensors = (ul.BuiltinSensorCfg(name="imu", sensor_type="gyro", obj=site, cutoff=3),)

    manifest = manifest_of(run)
    gyro, (action,) = manifest["observations"][0], manifest["actions"]
    assert (gyro["delay_min_lag"], gyro["delay_max_lag"], gyro["delay_hold_prob"]) == (0, 3, 0.5)
    assert gyro["noise"]["n_max"] == 0.2 and gyro["nan_policy"] == "sanitize"
    assert gyro["default_params"] == {"asset_cfg": {"name": "robot"}}
    assert (action["delay_min_lag"], action["delay_max_lag"]) == ([1] * 3, [4] * 3)
    assert manifest["commands"]["twist"]["ranges"]["lin_vel_x"] == [-0.25, 0.75]
    assert manifest["sensors"]["imu"]["cutoff"] == 3
    assert manifest["entities"]["robot"]["default_joint_pos"] == [0.3, -0.4, 0.2, 0.1]


@pytest.mark.slow
def test_the_reference_loop_follows_the_environment_from_the_export_alone(run, tmp_path):
    path = Path(__file__).parents[3] / "benchmarks/exported_policy.py"
    spec = importlib.util.spec_from_file_location("exported_policy", path)
    spec.loader.exec_module(reference := importlib.util.module_from_spec(spec))
    policy = reference.Policy(ul.export(run, tmp_path / "out"))
    robot = reference.Robot(mujoco.MjModel.from_xml_path(str(tmp_path / "out/model.xml")), policy)
    with run.make_env(1) as env:
        env.reset()
        for _ in range(8):
            targets = policy(robot.sense(), np.zeros(3))
            robot.data.ctrl[robot.ctrl] = targets
            mujoco.mj_step(robot.model, robot.data, policy.manifest["decimation"])
            mujoco.mj_kinematics(robot.model, robot.data)
            env.step(run(env.obs_buf))
            expected = env.scene["robot"].data.joint_pos_target[0, [0, 1, 3]]
            torch.testing.assert_close(torch.tensor(targets).float(), expected, atol=1e-4, rtol=0)


def test_a_motion_command_names_the_exports_clip_and_no_path_of_this_machine():
    manifest = manifest_of(ul.TrainedRun(Path(__file__).parents[1] / "release/stored/2/tracking"))
    assert manifest["commands"]["motion"]["motion_file"] == manifest["motions"]["motion"]["file"]
