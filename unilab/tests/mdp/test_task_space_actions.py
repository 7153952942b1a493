"""Actions on frames, tendons and sites."""

import gadget
import mujoco
import numpy as np
import pytest
import torch

import unilab as ul
import unisim
from unilab import compat, mdp

GRIP = {"target_names_expr": ("grip",), "transmission_type": "tendon"}


def reaching(**settings):
    frame = {"frame_type": "site", "frame_name": "tip", "actuator_names": gadget.ARM}
    return gadget.start(
        actions={"hand": mdp.DifferentialIKActionCfg(entity_name="robot", **frame, **settings)}
    )


def acting(cfg_class, part, actuator, **settings):
    action = cfg_class(entity_name="robot", actuator_names=(part,), **settings)
    return gadget.start([actuator], actions={"act": action})


def test_the_jacobian_of_bodies_with_several_joints_is_mujocos():
    env = reaching()
    env.scene["robot"].write_joint_position_to_sim(torch.rand(3, 6, generator=torch.manual_seed(0)))
    env.sim.forward()
    backend = env.sim.backend
    data, wanted = mujoco.MjData(backend.scene.model), np.zeros((6, 6))
    data.qpos = backend.get_view("qpos")[1].numpy()
    mujoco.mj_forward(data.model, data)
    mujoco.mj_jacSite(data.model, data, wanted[:3], wanted[3:], 0)
    found = backend.get_jacobian(unisim.ObjectRef("site", "robot/tip"))[1]
    np.testing.assert_allclose(found, wanted, atol=1e-6)


def test_an_absolute_pose_is_reached():
    env = reaching(use_relative_mode=False, damping=0.02)
    robot = env.scene["robot"]
    assert isinstance(env.action_manager.get_term("hand"), mdp.DifferentialIKAction)
    robot.write_joint_position_to_sim(torch.tensor([0.4, -0.2, 0.5, 0.03, 0.6, 0]))
    env.sim.forward()
    pose = robot.data.site_pose_w[:, 0]
    env.reset()
    assert (robot.data.site_pos_w[:, 0] - pose[:, :3]).norm(dim=1).min() > 0.1
    gadget.hold(env, pose, 100)
    torch.testing.assert_close(robot.data.site_pos_w[:, 0], pose[:, :3], atol=1e-3, rtol=0)
    assert compat.quat_error_magnitude(robot.data.site_quat_w[:, 0], pose[:, 3:]).max() < 0.01


def test_each_setting_enters_the_least_squares_problem():
    weights = {"position_weight": 2, "orientation_weight": 0.5, "damping": 0.3}
    weights |= {"posture_weight": 0.4, "posture_target": {"yaw": 1.0}, "joint_limit_weight": 3}
    env = reaching(delta_pos_scale=0.1, delta_ori_scale=0.2, max_dq=9, **weights)
    term, robot = env.action_manager.get_term("hand"), env.scene["robot"]
    now = np.array([0.1, 0.3, 2.2, 0, 0.5, 0])
    robot.write_joint_position_to_sim(torch.tensor(now).float())
    env.sim.forward()
    action = np.array([1, -2, 0.5, 0.3, 1, -1])
    term.process_actions(torch.tensor(action).float().expand(3, 6))
    jacobian = env.sim.backend.get_jacobian(unisim.ObjectRef("site", "robot/tip"))[0, :, :5].numpy()
    scales, eye = np.repeat([2, 0.5], 3), np.eye(5)
    rows = [jacobian * scales[:, None], 0.3 * eye, 0.4 * eye, 3 * eye[2:3]]
    errors = [action * np.repeat([0.1, 0.2], 3) * scales, np.zeros(5)]
    errors += [0.4 * ([1, 0.2, 0, 0, 0] - now[:5]), [3 * -0.2]]
    wanted = np.linalg.lstsq(np.vstack(rows), np.concatenate(errors))[0]
    np.testing.assert_allclose(term.compute_dq()[0], wanted, atol=1e-4)
    term.cfg.max_dq = 0.05
    np.testing.assert_allclose(term.compute_dq()[0], wanted.clip(-0.05, 0.05), atol=1e-4)


def test_a_free_orientation_takes_three_numbers_and_a_clip_is_refused():
    assert reaching(orientation_weight=0).action_manager.total_action_dim == 3
    with pytest.raises(ul.ConfigError, match="has no clip"):
        reaching(clip={".*": (0, 1)})


def test_a_grippers_own_tendon_servo_takes_a_length_in_metres():
    env = acting(mdp.TendonLengthActionCfg, "grip", ul.XmlActuatorCfg(**GRIP), scale=0.01)
    assert isinstance(env.action_manager.get_term("act"), mdp.TendonLengthAction)
    gadget.hold(env, [1.0], 80)
    data = env.scene["robot"].data
    assert data.tendon_len.flatten().tolist() == pytest.approx([0.01] * 3, abs=1e-4)
    assert data.joint_pos[:, -1].tolist() == pytest.approx([0.02] * 3, abs=2e-4)


def test_a_tendon_follows_a_velocity():
    servo = ul.BuiltinVelocityActuatorCfg(damping=300, **GRIP)
    env = acting(mdp.TendonVelocityActionCfg, "grip", servo)
    assert isinstance(env.action_manager.get_term("act"), mdp.TendonVelocityAction)
    gadget.hold(env, [0.02], 10)
    assert env.scene["robot"].data.tendon_vel[0, 0] == pytest.approx(0.02, abs=2e-4)


def test_a_geared_motor_gives_a_tendon_the_force_that_is_asked_for():
    motor = ul.BuiltinMotorActuatorCfg(gear=4, effort_limit=1, armature=2, **GRIP)
    env = acting(mdp.TendonEffortActionCfg, "grip", motor)
    assert isinstance(env.action_manager.get_term("act"), mdp.TendonEffortAction)
    assert env.sim.backend.scene.model.tendon_armature[0] == 2
    for asked, given in ((3.0, 3.0), (9.0, 4.0)):
        gadget.hold(env, [asked], 1)
        assert env.scene["robot"].data.qfrc_actuator[0, -1] == pytest.approx(0.5 * given)


def test_a_muscle_is_mujocos_with_these_settings():
    settings = {"timeconst": (0.02, 0.05), "tausmooth": 0.1, "range": (0.7, 1.1), "scale": 150}
    settings |= {"lmin": 0.4, "lmax": 1.7, "vmax": 1.4, "fpmax": 1.1, "fvmax": 1.3, "force": 8}
    muscle = ul.BuiltinMuscleActuatorCfg(length_range=(0, 0.02), gear=2, **settings, **GRIP)
    env = acting(mdp.TendonEffortActionCfg, "grip", muscle)
    built = env.sim.backend.scene.model.actuator("robot/grip")
    assert built.dynprm[:3].tolist() == [0.02, 0.05, 0.1]
    assert built.gainprm[:9].tolist() == [0.7, 1.1, 8, 150, 0.4, 1.7, 1.4, 1.1, 1.3]
    assert (built.lengthrange.tolist(), built.gear[0]) == ([0, 0.02], 2)
    gadget.hold(env, [0.7], 10)
    assert env.scene.ctrl[0, -1] == pytest.approx(0.7)
    assert env.scene["robot"].data.actuator_force[0, -1] < -1


def test_a_thruster_pushes_along_its_site():
    thruster = ul.BuiltinMotorActuatorCfg(target_names_expr=("tip",), transmission_type="site")
    env = acting(mdp.SiteEffortActionCfg, "tip", thruster, scale=2)
    assert isinstance(env.action_manager.get_term("act"), mdp.SiteEffortAction)
    gadget.hold(env, [1.0], 250)
    data = env.scene["robot"].data
    force = compat.quat_apply(data.site_quat_w[0, 0], torch.tensor([2.0, 0, 0]))
    jacobian = env.sim.backend.get_jacobian(unisim.ObjectRef("site", "robot/tip"))[0, :3]
    # At rest, the servos bear it.
    torch.testing.assert_close(
        100 * data.joint_pos[0, :5], force @ jacobian[:, :5], atol=1e-3, rtol=0
    )


def test_a_tendons_target_is_stored_and_is_cleared_by_a_reset():
    first, second = (gadget.start([ul.XmlActuatorCfg(**GRIP)]) for _ in range(2))
    first.scene["robot"].set_tendon_len_target(torch.tensor([[0.01]]), env_ids=[1])
    second.load_state_dict(first.state_dict())
    target = second.scene["robot"].data.target("position", "tendon")
    assert target.flatten().tolist() == pytest.approx([0, 0.01, 0])
    second.reset()
    assert not target.any()


@pytest.mark.parametrize(
    ("actuator", "message"),
    [
        (ul.IdealPdActuatorCfg(stiffness=1, damping=1, **GRIP), "drives joints alone"),
        (ul.XmlActuatorCfg(command_field="velocity", **GRIP), "follows position targets"),
        (ul.XmlActuatorCfg(target_names_expr=("tip",), transmission_type="site"), "Site 'tip'"),
        (ul.XmlActuatorCfg(target_names_expr=("rip",), transmission_type="tendon"), "'grip'"),
    ],
)
def test_an_actuator_that_does_not_fit_its_part_is_refused(actuator, message):
    with pytest.raises(ul.ConfigError, match=message):
        gadget.start([actuator])


def test_each_joint_action_makes_the_class_of_its_name():
    finger = ul.IdealPdActuatorCfg(target_names_expr=("finger",), stiffness=1, damping=1)
    for made in (
        *(mdp.JointPositionAction, mdp.JointVelocityAction),
        *(mdp.JointEffortAction, mdp.RelativeJointPositionAction),
    ):
        with pytest.warns(UserWarning, match="gives no force"):
            env = acting(getattr(mdp, f"{made.__name__}Cfg"), "finger", finger)
        assert type(env.action_manager.get_term("act")) is made
