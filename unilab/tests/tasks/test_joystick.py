"""The joystick tasks make policies that need nothing but a robot's own sensors."""

import math
import sys
from pathlib import Path

import mujoco
import numpy as np
import pytest
import torch

import unilab as ul
from unilab import mdp

TASKS = ["go2_joystick", "go1_joystick", "g1_joystick"]
SENSED = {
    mdp.base_ang_vel,
    mdp.projected_gravity,
    mdp.joint_pos_rel,
    mdp.joint_vel_rel,
    mdp.last_action,
    mdp.generated_commands,
    mdp.gait_phase,
}
SMALL = ["training.device=cpu", "env.scene.num_envs=4"]


@pytest.mark.parametrize("terrain", ["flat", "rough"])
@pytest.mark.parametrize("task", TASKS)
def test_the_actor_is_blind_and_only_a_rough_critic_sees_the_ground(task, terrain):
    run = ul.load_run(task, [*SMALL, f"terrain={terrain}"])
    actor, critic = (run.env.observations[group].terms.values() for group in ("actor", "critic"))
    assert run.algo.actor_groups == ("actor",) and run.algo.symmetry
    assert {term.func for term in actor} == SENSED
    is_rough = terrain == "rough"
    assert (mdp.height_scan in {term.func for term in critic}) == is_rough
    assert (run.env.scene.terrain.terrain_generator is not None) == is_rough


@pytest.mark.parametrize(
    ("task", "override", "message"),
    [
        ("go2_joystick", "terrain=ruogh", "no terrain 'ruogh'.*Did you mean 'rough'"),
        ("go1_walk_rough", "terrain=flat", "would change nothing"),
        ("go2_joystick", "terrain.friction=1", "env.scene.terrain.friction"),
    ],
)
def test_a_terrain_that_would_do_nothing_is_refused(task, override, message):
    with pytest.raises(ul.ConfigError, match=message):
        ul.load_run(task, [override])


def test_the_tracking_rewards_fall_exponentially_with_the_error():
    with ul.make_manager_based_rl_env(ul.load_task("go2_joystick", SMALL)) as env:
        env.reset()
        robot = env.scene["robot"]
        robot.write_root_link_velocity_b_to_sim(torch.tensor([[1, 0.5, 7, 7, 7, -0.2]] * 4))
        env.command_manager.get_command("twist")[:] = torch.tensor([0.7, 0.1, 0.4])
        linear = mdp.follow_linear_velocity(env, scale=0.25, command_name="twist")
        turning = mdp.follow_yaw_rate(env, scale=0.2, command_name="twist")
    assert linear.tolist() == pytest.approx([math.exp(-2)] * 4, rel=1e-4)
    assert turning.tolist() == pytest.approx([math.exp(-3)] * 4, rel=1e-4)


def test_the_tilt_of_the_soles_is_that_of_plain_mujoco():
    cfg = ul.load_task("g1_joystick", SMALL)
    cfg.events["reset_joints"].params["position_range"] = (-0.3, 0.3)
    with ul.make_manager_based_rl_env(cfg) as env:
        env.reset()
        term = env.reward_manager.get_term_cfg("level_soles")
        costs = mdp.feet_tilt_l2(env, **term.params)
        model = env.sim.backend.scene.models[0]
        data = mujoco.MjData(model)
        for qpos, cost in zip(env.sim.backend.get_view("qpos"), costs, strict=True):
            data.qpos = qpos.numpy()
            mujoco.mj_kinematics(model, data)
            soles = [data.body(f"robot/{side}_ankle_roll_link") for side in ("left", "right")]
            expected = sum(1 - sole.xmat[8] ** 2 for sole in soles)
            assert expected > 0.01 and float(cost) == pytest.approx(expected, abs=1e-5)


def test_a_shoved_robot_is_paid_for_stepping_under_a_command_of_zero():
    with ul.make_manager_based_rl_env(ul.load_task("g1_joystick", SMALL)) as env:
        env.reset()
        velocity = torch.zeros(4, 6)
        velocity[:, 1] = torch.tensor([0, 0.1, 0.2, 0.9])
        env.scene["robot"].write_root_link_velocity_b_to_sim(velocity)
        env.sim.forward()
        env.command_manager.get_command("twist").zero_()
        env.episode_length_buf = torch.full((4,), 5)  # The first foot is at the top of its swing.
        params = env.reward_manager.get_term_cfg("gait").params
        changes = {"period": 0.4, "shoved_speed": (0.1, 0.3), "swing_height": 0.1, "std": 0.1}
        reward = mdp.feet_follow_gait(env, **params | changes)
        error = env.scene["robot"].data.site_pos_w[:, params["feet"].site_ids, 2].clone()
    error[:, 0] -= torch.tensor([0, 0, 0.05, 0.1])
    torch.testing.assert_close(reward, torch.exp(-error.square().sum(1) / 0.01), atol=1e-4, rtol=0)


def test_a_lifted_foot_costs_only_a_robot_that_should_stand_still():
    with ul.make_manager_based_rl_env(ul.load_task("g1_joystick", SMALL)) as env:
        env.reset()
        robot, feet = env.scene["robot"], env.reward_manager.get_term_cfg("gait").params["feet"]
        robot.write_root_link_velocity_b_to_sim(torch.eye(4, 6)[[3, 3, 0, 3]])  # The third moves.
        env.sim.forward()
        env.command_manager.get_command("twist")[:] = torch.eye(4, 3)[[3, 3, 3, 2]]
        heights = robot.data.site_pos_w[:, feet.site_ids, 2].clone()
        rest = float(heights[:2].mean())
        cost = mdp.feet_lifted_at_rest(env, feet, "twist", rest, shoved_speed=(0.2, 0.3))
        capped = mdp.feet_lifted_at_rest(env, feet, "twist", rest_height=-1)
    expected = (heights - rest).clamp(0, 0.02).sum(1) * torch.tensor([1, 1, 0, 0])
    assert expected.sum() > 1e-4
    torch.testing.assert_close(cost, expected)
    assert capped.tolist() == pytest.approx([0.04, 0.04, 0.04, 0])


@pytest.mark.parametrize("stiff", [True, False])
def test_only_stiff_contacts_keep_a_landing_foot_out_of_a_height_field(stiff):
    cfg = ul.load_task("go2_joystick", ["env.scene.num_envs=16", "terrain=rough"])
    cfg.scene.terrain.terrain_generator.num_rows = 1
    cfg.events["reset_base"].params["pose_range"] = {"x": (0, 0.1), "y": (0, 0.1), "z": (0.2, 0.3)}
    if not stiff:
        cfg.scene.entities["robot"].collisions[1].solref = (0.04, 1)
    with ul.make_manager_based_rl_env(cfg) as env:
        env.reset()
        lowest = 1.0
        for _ in range(25):
            env.step(torch.zeros(16, 12))
            lowest = min(lowest, float(env.scene["feet"].data.heights.min()))
    assert (lowest > 0.002) == stiff


def test_a_collision_setting_changes_only_the_contacts_of_its_geoms():
    cfg = ul.load_task("g1_joystick", [*SMALL, "terrain=rough"])
    cfg.scene.terrain.terrain_generator.num_rows = 1
    with ul.make_manager_based_rl_env(cfg) as env:
        model = env.sim.backend.scene.models[0]
    foot, shin = (model.geom(f"robot/left_{part}_collision") for part in ("foot2", "shin"))
    assert [*foot.solref, *foot.solimp] == [0.01, 1, 0.95, 0.99, 0.001, 0.5, 2]
    assert [*shin.solref, *shin.solimp] == [0.02, 1, 0.9, 0.95, 0.001, 0.5, 2]


@pytest.fixture
def benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "benchmarks")
    yield
    for name in ("exported_policy", "fit_for_robot"):
        sys.modules.pop(name, None)


@pytest.mark.slow
@pytest.mark.parametrize(("task", "feet"), [("go2_joystick", 4), ("g1_joystick", 2)])
def test_a_plain_loop_on_an_export_acts_as_the_environment(task, feet, tmp_path, benchmarks):
    import fit_for_robot
    from exported_policy import Policy, Robot

    settings = [*SMALL, "training.max_iterations=2", f"training.run_dir={tmp_path / 'run'}"]
    ul.train(ul.load_run(task, settings))
    run = ul.TrainedRun(tmp_path / "run")
    policy = Policy(ul.export(run, tmp_path / "out"))
    robot = Robot(mujoco.MjModel.from_xml_path(str(tmp_path / "out/model.xml")), policy)

    cfg = run.cfg.env
    cfg.events = {name: e for name, e in cfg.events.items() if e.func is mdp.hold_default_pose}
    cfg.observations["actor"].enable_corruption = False
    cfg.commands["twist"].rel_standing_envs = 0
    for actuator in cfg.scene.entities["robot"].articulation.actuators:
        actuator.delay_max_lag = 0
    with run.make_env(1) as env:
        obs, _ = env.reset()
        command = env.command_manager.get_command("twist")[0].numpy()
        for _ in range(15):
            obs = env.step(run(obs)).obs
            robot.data.ctrl[robot.ctrl] = policy(robot.sense(), command)
            mujoco.mj_step(robot.model, robot.data, cfg.decimation)
            mujoco.mj_kinematics(robot.model, robot.data)
            np.testing.assert_allclose(env.scene.ctrl[0], robot.data.ctrl, atol=1e-3)
        assert env.action_manager.action.abs().max() > 0.02

    # The measure of fitness finds the feet, and does not pass a policy that has learnt nothing.
    nominal = Robot(fit_for_robot.whole_body_model(tmp_path / "out"), policy)
    assert len(fit_for_robot.find_feet(nominal, fit_for_robot.floor_of(nominal.model))) == feet
    rng, demands = np.random.default_rng(0), fit_for_robot.QUADRUPED
    commands = np.array([[0, 0, 0], [0.8, 0, 0]])
    episodes = [fit_for_robot.run_episode(nominal, policy, c, demands, rng) for c in commands]
    assert not fit_for_robot.judge(episodes, policy.step_dt)
