"""`unilab_robot.Policy` acts as the training environment does, from the export alone."""

import json
import shutil
from pathlib import Path

import awkward as aw
import numpy as np
import onnxruntime
import pytest
import torch

import unilab as ul
from unilab import cli, mdp
from unilab_robot import Policy, Readings, RobotError
from unilab_robot.unitree.robots import robot_for
from unisim.math import quat_mul

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The task uses")]

STORED = Path(__file__).parents[1] / "release/stored"
TINY = ["training.device=cpu", "env.scene.num_envs=4", "training.max_iterations=1"]
TINY += ["algo.num_steps_per_env=4"]


def readings_of(robot, heading=0.0):
    """By name, in another order than the model's, from an IMU whose north is `heading` off."""
    data, turn = robot.data, torch.tensor([np.cos(heading / 2), 0, 0, np.sin(heading / 2)])
    position, velocity = (
        dict(sorted(zip(robot.joint_names, values[0].tolist(), strict=True)))
        for values in (data.joint_pos, data.joint_vel)
    )
    quat = quat_mul(turn, data.root_link_quat_w[0].double())
    return Readings(position, velocity, quat.tolist(), data.root_link_ang_vel_b[0].tolist())


def follow(run, policy, steps, command=lambda env, step: None):
    """Steps the environment by the run, and holds `policy` to its actions and its targets."""
    actions = []
    with run.make_env(1) as env:
        robot, (obs, _) = env.scene["robot"], env.reset()
        for step in range(steps):
            targets = policy(readings_of(robot, heading=2.0), command(env, step))
            actions.append(run(obs))
            np.testing.assert_allclose(policy.action, actions[-1][0], atol=1e-5, rtol=0)
            obs, _, terminated, time_outs, _ = env.step(actions[-1])
            if terminated or time_outs:
                policy.reset()
                continue
            for name, target in targets.items():
                expected = robot.data.joint_pos_target[0, robot.joint_names.index(name)]
                assert target.position == pytest.approx(expected.item(), abs=1e-5)
        for name, target in targets.items():
            _, motor = robot.actuator_of(robot.joint_names.index(name))
            assert (target.stiffness, target.damping) == (motor.stiffness, motor.damping)
            assert policy.effort_limits[name] == pytest.approx(motor.force_range[1])
    assert torch.cat(actions).std(0).min() > 1e-3
    return targets


def without_noise_delay_and_bias(task, folder, *overrides):
    ul.train(ul.load_run(task, [*TINY, *overrides, f"training.run_dir={folder}"]))
    run = ul.TrainedRun(folder)
    cfg = run.cfg.env
    cfg.events = {k: e for k, e in cfg.events.items() if e and e.func is not mdp.dr.encoder_bias}
    cfg.observations["actor"].enable_corruption = False
    for actuator in cfg.scene.entities["robot"].articulation.actuators:
        actuator.delay_max_lag = 0
    return run


@pytest.mark.parametrize("task", [name for name in ul.list_tasks() if name.endswith("_joystick")])
def test_a_joystick_policy_acts_as_in_training(task, tmp_path):
    run = without_noise_delay_and_bias(task, tmp_path / "run")
    twist = run.cfg.env.commands["twist"]
    twist.resampling_time_range, twist.rel_standing_envs = (0.2, 0.4), 0.4
    policy, commands = Policy(ul.export(run, tmp_path / "out")), []

    def command(env, step):
        commands.append(env.command_manager.get_command("twist")[0].tolist())
        return commands[-1]

    targets = follow(run, policy, 200, command)
    assert {any(command) for command in commands} == {True, False}
    assert targets.keys() == policy.joint_limits.keys() == policy.start_targets.keys()
    ranges = twist.ranges.lin_vel_x, twist.ranges.lin_vel_y, twist.ranges.ang_vel_z
    assert policy.command_ranges == {"twist": [list(pair) for pair in ranges]}


def test_a_tracking_policy_acts_as_in_training_wherever_the_robot_faces(tmp_path):
    run = without_noise_delay_and_bias("g1_motion_tracking_onboard", tmp_path / "run")
    motion = run.cfg.env.commands["motion"]
    motion.sampling_mode, motion.pose_range = "start", {}
    policy = Policy(ul.export(run, tmp_path / "out"))
    follow(run, policy, 200)
    assert robot_for(policy).name == "G1"

    clip = np.load(tmp_path / "out/motion_0.npz")
    start = [policy.start_targets[name].position for name in clip["joint_names"]]
    np.testing.assert_allclose(start, clip["joint_pos"][0])
    policy.reset()
    pose = dict(zip(clip["joint_names"], start, strict=True))
    for _ in range(len(clip["joint_pos"]) - 1):
        assert not policy.finished
        policy(Readings(pose, pose, (1, 0, 0, 0), (0, 0, 0)))
    assert policy.finished and policy(Readings(pose, pose, (1, 0, 0, 0), (0, 0, 0)))


def test_joints_that_replay_a_clip_do_so_on_the_robot_too(tmp_path):
    arms = "_target_: MotionReplayActionCfg, entity_name: robot, command_name: motion"
    run = without_noise_delay_and_bias(
        "g1_motion_tracking_onboard",
        tmp_path / "run",
        "env.actions.joint_pos.actuator_names=['(?!.*wrist).*']",
        f"env.actions.arms={{{arms}, actuator_names: ['.*wrist.*'], lead_time: 0.05}}",
    )
    motion = run.cfg.env.commands["motion"]
    motion.sampling_mode, motion.pose_range = "start", {}
    policy = Policy(ul.export(run, tmp_path / "out"))
    assert len(follow(run, policy, 30)) == 29 and len(policy.action) == 23


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder, task = tmp_path_factory.mktemp("awkward"), aw.plain_cfg(2)
    terms = task.observations["actor"].terms
    terms["joints"].delay_min_lag = terms["joints"].delay_max_lag = 2
    terms["joints"].history_length, terms["gyro"].clip = 2, (-0.4, np.inf)
    terms["gyro"].scale = (1, 2, 3)
    joints = ul.SceneEntityCfg("robot", joint_names=("tail", ".*knee"), preserve_order=True)
    terms["speeds"].params = {"asset_cfg": joints}
    terms["large"] = aw.obs(aw.about_a_hundred)
    task.actions["joints"].clip = {"left_hip": (0.29, 0.31)}
    training = ul.TrainingCfg(device="cpu", run_dir=str(folder / "run"), max_iterations=1)
    ul.train(ul.RunCfg(task="awkward", env=task, algo=ul.PpoCfg(), training=training))
    assert cli.main(["export", str(folder / "run"), "--out", str(folder / "out"), "--batch=1"]) == 0
    return folder


def test_a_users_term_is_refused_by_name_until_it_is_supplied(awkward):
    with pytest.raises(RobotError, match=r"'large' \(awkward.about_a_hundred\).*terms="):
        Policy(awkward / "out")
    with pytest.raises(RobotError, match="no term 'lagre'. Did you mean 'large'"):
        Policy(awkward / "out", terms={"lagre": print})

    def large(readings):
        return np.float32(100) + (np.float32(readings.joint_pos["left_hip"]) - np.float32(0.3))

    follow(ul.TrainedRun(awkward / "run"), Policy(awkward / "out", terms={"large": large}), 20)


def test_the_onnx_file_has_the_asked_batch_size_and_carries_the_manifest(awkward, capsys):
    session = onnxruntime.InferenceSession(awkward / "out/policy.onnx")
    assert [node.shape[0] for node in (*session.get_inputs(), *session.get_outputs())] == [1, 1]
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["manifest"]) == json.loads(
        (awkward / "out/manifest.json").read_text()
    )
    assert metadata["action_joints"] == "robot/left_hip,robot/left_knee,robot/right_hip"
    assert metadata["action_stiffness"] == "17.0,7.0,11.0"
    assert cli.main(["export", str(awkward / "run"), "--out", "unused", "--batch=0"]) == 1
    assert "batch size must be from 1" in capsys.readouterr().err


@pytest.mark.parametrize("version", ["1", "2"])
def test_a_stored_export_pushes_the_cart_as_its_run_does(version, tmp_path):
    policy, run = Policy(STORED / version / "export"), ul.TrainedRun(STORED / version / "ppo")
    run.cfg.env.observations["actor"].terms["joint_vel"].delay_max_lag = 0
    with run.make_env(1) as env:
        obs, _ = env.reset()
        for _ in range(5):
            targets, action = policy(readings_of(env.scene["robot"])), run(obs)
            obs = env.step(action).obs
            assert targets["slider"] == pytest.approx((0, 0, 0, 0, 10 * action.item()), abs=1e-4)

    shutil.copytree(STORED / version / "export", tmp_path / "new")
    (tmp_path / "new/manifest.json").write_text(json.dumps(policy.manifest | {"format_version": 3}))
    with pytest.raises(RobotError, match="format 3.*Upgrade"):
        Policy(tmp_path / "new")
