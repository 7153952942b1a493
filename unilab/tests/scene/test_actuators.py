import awkward as aw
import pytest
import torch

import unilab as ul

GAINS = {"target_names_expr": aw.ACTUATED, "stiffness": 8, "damping": 0.1}


def driven_by(actuator, rows=4, decimation=1):
    cfg = aw.plain_cfg(rows)
    cfg.decimation, robot = decimation, cfg.scene.entities["robot"]
    robot.spec_fn = aw.spec_without_actuators
    robot.articulation = ul.EntityArticulationInfoCfg(actuators=(actuator,))
    return aw.start(cfg)


@pytest.mark.parametrize("kind", [ul.BuiltinPositionActuatorCfg, ul.IdealPdActuatorCfg])
@pytest.mark.parametrize("lag", [1, 4, 6])
def test_a_delay_counts_physics_steps_and_starts_full_of_the_first_target(kind, lag):
    late = driven_by(kind(**GAINS, delay_min_lag=lag, delay_max_lag=lag), decimation=4)
    prompt = driven_by(kind(**GAINS))
    actions = aw.actions(late, 6)
    for action in actions:
        late.step(action)
    for substep in range(24):
        prompt.step(actions[max(0, substep - lag) // 4])
    torch.testing.assert_close(*(env.scene["robot"].data.joint_pos for env in (late, prompt)))


def test_rows_draw_lags_of_their_own_from_the_whole_range():
    actuator = ul.BuiltinPositionActuatorCfg(
        **GAINS, delay_min_lag=1, delay_max_lag=3, delay_hold_prob=1
    )
    held, moved = driven_by(actuator, rows=32), driven_by(actuator, rows=32)
    same = []
    for step in range(6):
        held.step(torch.zeros(32, 3))
        moved.step(torch.full((32, 3), float(step > 0)))
        poses = [env.scene["robot"].data.joint_pos for env in (held, moved)]
        same.append((poses[0] == poses[1]).all(1))
    assert (sum(same) - 1).unique().tolist() == [1, 2, 3]


@pytest.mark.parametrize("shared", [False, True])
def test_actuators_with_equal_delays_have_one_lag_only_if_it_is_shared(shared):
    delay = {"delay_max_lag": 2, "delay_hold_prob": 1, "delay_shared": shared}
    cfg = aw.plain_cfg(32)
    cfg.scene.entities["robot"].articulation.actuators = tuple(
        ul.XmlActuatorCfg(target_names_expr=(joints,), **delay) for joints in aw.ACTUATED
    )
    env = aw.start(cfg)
    env.step(torch.zeros(32, 3))
    env.scene.ctrl.fill_(9)
    right_hip, knee, left_hip = (env.scene.delayed_ctrl(4) != 9).sum(1).T
    assert knee.unique().tolist() == [0, 1, 2] and torch.equal(right_hip, left_hip)
    assert torch.equal(knee, left_hip) == shared


def test_a_dc_motor_loses_torque_as_it_speeds_up():
    motor = ul.DcMotorActuatorCfg(**GAINS, effort_limit=3, saturation_effort=4, velocity_limit=10)
    env = driven_by(motor)
    robot, speeds = env.scene["robot"], torch.tensor([0.0, 5.0, 10.0, -5.0])
    robot.write_joint_velocity_to_sim(speeds[:, None].expand(4, 4))
    env.sim.forward()
    env.step(torch.full((4, 3), 100.0))
    assert robot.data.actuator_force[:, 0].tolist() == pytest.approx([3, 2, 0, 3], abs=1e-5)
