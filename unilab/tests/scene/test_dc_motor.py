"""The engine's DC motor, against the equations of its manual."""

import math

import gadget
import mujoco
import pytest
import torch

import unilab as ul
import unisim
from unilab.mdp import dr

K, R, DT = 0.5, 2.0, 0.005
COIL = ul.DcMotorPhysicalParams(kt=1.0, ke=0.25, resistance=R)
SERVO = {"stiffness": 6, "voltage_limit": 12}
RAW = {"mode": "voltage"}


def flywheel():
    body = '<body name="b"><joint name="j" armature="1e6"/><geom size="0.1"/></body>'
    return mujoco.MjSpec.from_string(f"<mujoco><worldbody>{body}</worldbody></mujoco>")


def start(settings, backend="mujoco", **sections):
    motor = ul.BuiltinDcMotorActuatorCfg(
        target_names_expr=("j",), **{"motor_params": COIL} | settings
    )
    robot = ul.EntityCfg(
        spec_fn=flywheel, articulation=ul.EntityArticulationInfoCfg(actuators=(motor,))
    )
    cfg = ul.ManagerBasedRlEnvCfg(
        decimation=1,
        sim=ul.SimulationCfg(backend=backend, device="cpu"),
        scene=ul.SceneCfg(entities={"robot": robot}),
        **sections,
    )
    env = ul.make_manager_based_rl_env(cfg)
    env.reset()
    return env


def torque(settings, target, speed=0.0, steps=1, backend="mujoco"):
    """At the joint, which starts at 0.2 rad, and is too heavy to change its speed."""
    with start(settings, backend) as env:
        robot = env.scene["robot"]
        robot.write_joint_state_to_sim(torch.tensor([[0.2]]), torch.tensor([[speed]]))
        robot.actuators[0].targets.fill_(target)
        robot.data.qfrc_actuator  # noqa: B018  (Binds it before the step.)
        gadget.hold(env, [], steps)
        return float(robot.data.qfrc_actuator)


@pytest.mark.parametrize("backend", gadget.BACKENDS)
@pytest.mark.parametrize(
    ("settings", "target", "volts"),
    [
        (RAW, 7, 7),
        (RAW | {"voltage_limit": 3}, 7, 3),
        (SERVO | {"damping": 0.4}, 1, 6 * 0.8 - 0.4 * 3),
        (SERVO, 9, 12),
        (SERVO | {"mode": ul.DcMotorInputMode.VELOCITY}, 4, 6 * (4 - 3)),
    ],
)
def test_the_torque_is_that_of_the_voltage_less_back_emf(settings, target, volts, backend):
    assert torque(settings, target, 3.0, 1, backend) == pytest.approx(K * (volts - K * 3) / R, 1e-4)


def test_a_datasheet_gives_its_stall_torque_and_its_no_load_speed():
    sheet = RAW | {"motor_params": ul.DcMotorDatasheetParams(24, 5, 30)}
    assert torque(sheet, 24) == pytest.approx(5)
    assert torque(sheet, 24, speed=30.0) == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize(
    ("settings", "target", "steps", "wanted"),
    [
        (SERVO | {"gear": 3}, 0.7, 1, 3 * K / R * 6 * 3 * 0.5),
        (RAW | {"effort_limit": 0.3}, 8, 1, 0.3),
        (RAW | {"cogging": (0.1, 3, 0.5)}, 0, 1, 0.1 * math.sin(3 * 0.2 + 0.5)),
        (SERVO | {"slew_rate": 10}, 8, 20, K / R * 6 * (10 * 20 * DT - 0.2)),
        (SERVO | {"mode": "velocity", "slew_rate": 10}, 8, 20, K / R * 6 * 10 * 20 * DT),
        (RAW | {"inductance": 0.2}, 8, 20, 2 * (1 - math.exp(-1))),
        (RAW | {"electrical_time_constant": 0.05}, 8, 20, 2 * (1 - math.exp(-2))),
        (SERVO | {"integral_gain": 9}, 1.2, 21, K / R * (6 + 9 * 20 * DT)),
        (SERVO | {"integral_gain": 9, "integral_limit": 0.02}, 1.2, 21, K / R * (6 + 9 * 0.02)),
        # It settles 1 degree up, where R has doubled and 2 V give 1 W.
        (RAW | {"thermal": (1, 0, 0.05, 1, 20, 20)}, 2, 100, K * 2 / (2 * R)),
    ],
)
def test_each_effect_follows_its_equation(settings, target, steps, wanted):
    assert torque(settings, target, steps=steps) == pytest.approx(wanted, 1e-3)


def test_sliding_friction_settles_at_the_coulomb_torque():
    found = torque(RAW | {"lugre": (100, 0, 0.3, 0.4, 0.01)}, K * 2, speed=2.0, steps=20)
    assert found == pytest.approx(-0.3, 1e-3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"stiffness": 1}, "needs a stiffness and a voltage_limit"),
        (RAW | {"stiffness": 1}, "voltage mode has no stiffness"),
        (SERVO | {"mode": "velocity", "integral_gain": 1}, "velocity mode has no integral_gain"),
        (SERVO | {"integral_limit": 1}, "needs an integral_gain"),
        (RAW | {"inductance": 1, "electrical_time_constant": 1}, "not both"),
        (RAW | {"thermal": (1, 0, 0, 1, 20, 20)}, "two of"),
    ],
)
def test_a_setting_with_no_effect_is_refused(settings, message):
    with pytest.raises(unisim.UnisimError, match=message):
        start(settings)


def test_its_gains_cannot_be_randomized():
    ranges = {"kp_range": (2, 2), "kd_range": (2, 2)}
    with pytest.raises(unisim.UnisimError, match="servo"):
        start(SERVO, events={"it": ul.EventTermCfg(func=dr.pd_gains, mode="reset", params=ranges)})
