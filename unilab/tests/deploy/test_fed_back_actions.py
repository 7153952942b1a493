"""Actions that read the joints before each physics step, as `unilab-robot` runs their exports."""

import awkward as aw
import gadget
import pytest
import torch

import unilab as ul
import unilab_robot
from unilab import mdp
from unilab.deploy.manifest import describe_policy

ARM = {"entity_name": "robot", "actuator_names": gadget.ARM}
TIP = {"frame_type": "site", "frame_name": "tip", **ARM}
PULLS = {"posture_weight": 0.2, "posture_target": {"yaw": 0.5}, "joint_limit_weight": 0.5}
ACTIONS = {
    "relative": mdp.RelativeJointPositionActionCfg(scale=0.3, clip={"yaw": (-0.01, 0.01)}, **ARM),
    "step": mdp.DifferentialIKActionCfg(delta_pos_scale=0.5, delta_ori_scale=0.7, **PULLS, **TIP),
    "pose": mdp.DifferentialIKActionCfg(use_relative_mode=False, max_dq=0.2, **TIP),
    "point": mdp.DifferentialIKActionCfg(frame_name="lower", orientation_weight=0, **ARM),
}


def trained(action, folder, **entity):
    observations = {
        "actor": aw.group(joints=aw.obs(mdp.joint_pos_rel), last=aw.obs(mdp.last_action))
    }
    rewards = {"alive": ul.RewardTermCfg(func=mdp.is_alive, weight=1)}
    task = gadget.task(actions={"act": action}, observations=observations, rewards=rewards)
    vars(task.scene.entities["robot"]).update(entity)
    task.episode_length_s = 9
    training = ul.TrainingCfg(max_iterations=1, run_dir=str(folder))
    ul.train(
        ul.RunCfg(task="gadget", env=task, algo=ul.PpoCfg(num_steps_per_env=4), training=training)
    )
    return ul.TrainedRun(folder)


@pytest.mark.slow
@pytest.mark.parametrize("name", ACTIONS)
def test_the_robots_targets_are_the_environments_before_each_physics_step(name, tmp_path):
    run = trained(ACTIONS[name], tmp_path / "run")
    policy = unilab_robot.Policy(ul.export(run, tmp_path / "out"))
    assert policy.retarget_dt == 0.005
    with pytest.raises(unilab_robot.RobotError, match="policy itself first"):
        policy.retarget(unilab_robot.Readings())
    with run.make_env(1) as env:
        env.reset()
        robot = env.scene["robot"]
        robot.write_joint_position_to_sim(torch.tensor([0.3, 2.1, -0.5, 0.02, 0.7, 0]))
        env.sim.forward()
        for substep in range(12):
            positions = dict(zip(robot.joint_names, robot.data.joint_pos[0].tolist(), strict=True))
            readings = unilab_robot.Readings(positions)
            targets = policy.retarget(readings) if substep % 4 else policy(readings)
            if not substep % 4:
                env.action_manager.process_action(torch.tensor(policy.action[None]).float())
            env.action_manager.apply_action()
            wanted = robot.data.joint_pos_target[0, :5]
            assert [targets[j].position for j in gadget.ARM] == pytest.approx(
                wanted.tolist(), abs=1e-4
            )
            assert (wanted - robot.data.joint_pos[0, :5]).abs().max() > 2e-3
            env.scene.write_data_to_sim()
            env.sim.step(env.scene.ctrl, 1)


def floating():
    spec = gadget.spec()
    spec.body("base").add_freejoint()
    return spec


@pytest.mark.slow
def test_inverse_kinematics_of_a_floating_robot_is_not_exported(tmp_path):
    run = trained(ACTIONS["step"], tmp_path / "run", spec_fn=floating)
    with run.make_env(1) as env, pytest.raises(ul.ConfigError, match="fixed_base"):
        describe_policy(run, env)
