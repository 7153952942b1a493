"""The controller's modes, its causes of damping, and its bounds, tick by tick."""

import numpy as np
import pytest
import rig

from unilab_robot import Policy, Readings, rotations
from unilab_robot.unitree.controller import Controller
from unilab_robot.unitree.link import SELECT, START, A, B, Remote
from unilab_robot.unitree.operator import Operator
from unilab_robot.unitree.robots import G1, GO2, robot_for
from unilab_robot.unitree.settings import Settings


class Bench:
    """A controller with an operator, and a robot that stands still unless a test says otherwise."""

    def __init__(self, export=rig.GO2, terms=None, **settings):
        self.policy, self.state = Policy(export, terms), rig.states(export)
        self.now, self.said, settings = 0.0, [], Settings(**settings)
        self.controller = Controller(
            self.policy, robot_for(self.policy), settings, self.said.append
        )
        self.operator = Operator(settings.dead_zone)

    def tick(self, keys=0, typed="", state=None, count=1, **sticks):
        for _ in range(count):
            self.now += 0.02
            walking = self.controller.mode == "policy"
            request = self.operator.request(Remote(keys, **sticks), typed, walking)
            command = self.controller.tick(self.now, state or self.state(), request)
        return command

    def walking(self):
        self.tick()
        self.tick(START, count=102)
        self.tick(A)
        assert self.controller.mode == "policy"
        return self


def is_damping(command):
    stiff = command.stiffness.any() or command.effort.any() or command.velocity.any()
    return not stiff and (command.damping == 3).all()


def tilted(bench, angle):
    facing = rotations.about((0, 0, 1), 2.5)
    return bench.state(quat=rotations.multiply(facing, rotations.about((0.6, 0.8, 0), angle)))


def with_calf(bench, position):
    state = bench.state()
    state.joint_pos[5] = position
    return state


def test_it_starts_in_damping_and_stands_up_from_where_it_lies_in_two_seconds():
    bench, lying = Bench(), np.tile([0.3, 1.3, -2.7], 4)
    assert is_damping(bench.tick(count=10)) and is_damping(bench.tick(A))
    commands = [bench.tick(START, state=bench.state(joint_pos=lying))]
    for i in range(101):
        commands.append(
            bench.tick(A * (i == 90), state=bench.state(joint_pos=commands[-1].position))
        )
    targets, pose = np.array([command.position for command in commands]), bench.state().joint_pos
    np.testing.assert_allclose(targets[[0, 50, 100]], [lying, (lying + pose) / 2, pose], atol=1e-9)
    assert abs(np.diff(targets, axis=0)).max() < 2 * abs(pose - lying).max() / 100
    assert commands[-1].stiffness.tolist() == [35, 35, 40] * 4
    assert bench.controller.mode == "standing" and "only once the robot has stood" in bench.said[2]


FAULTS = {
    "tilted by 1.01 rad": lambda bench: tilted(bench, 1.01),
    "FL_calf_joint is 0.11 rad beyond": lambda bench: with_calf(bench, -2.7227 - 0.11),
    "FL_calf_joint is 0.12 rad beyond": lambda bench: with_calf(bench, -0.8378 + 0.12),
    "a reading is not finite": lambda bench: bench.state(ang_vel=[0, np.nan, 0]),
    "the IMU gives no orientation": lambda bench: bench.state(quat=[0, 0, 0, 0]),
}


@pytest.mark.parametrize("reason", FAULTS)
def test_a_fault_damps_until_it_has_passed_and_the_operator_acts(reason):
    bench = Bench().walking()
    assert is_damping(bench.tick(state=FAULTS[reason](bench))) and reason in bench.said[-1]
    assert is_damping(bench.tick(START, state=FAULTS[reason](bench)))
    assert bench.said[-1].startswith("Cannot stand up") and reason in bench.said[-1]
    # Neither a start button that is still held, nor A, is that act.
    assert is_damping(bench.tick(START, count=200)) and is_damping(bench.tick(A))
    bench.walking()


def test_just_inside_the_limits_it_goes_on_and_the_limits_are_settings():
    bench = Bench().walking()
    assert not is_damping(bench.tick(state=tilted(bench, 0.99)))
    assert not is_damping(bench.tick(state=with_calf(bench, -2.7227 - 0.09)))
    bench = Bench(max_tilt=0.5).walking()
    assert is_damping(bench.tick(state=tilted(bench, 0.51)))
    bench = Bench(max_overtravel=0.2, damping=5).walking()
    assert bench.tick(state=with_calf(bench, -2.7227 - 0.19)).stiffness.all()
    assert bench.tick(B).damping.tolist() == [5] * 12


@pytest.mark.parametrize(("limit", "ticks"), [(0.1, 5), (0.3, 15)])
def test_a_silent_robot_is_damped_also_once_it_speaks_again(limit, ticks):
    bench = Bench(max_silence=limit).walking()
    last = bench.state()
    assert not is_damping(bench.tick(state=last, count=ticks))
    assert is_damping(bench.tick(state=last, count=2)) and "has been silent" in bench.said[-1]
    assert is_damping(bench.tick(count=50))


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_an_output_that_is_not_finite_damps_and_leaves_no_trace_in_the_next_start(value):
    gyro = np.zeros(3)
    bench = Bench(terms={"gyro": lambda _: gyro}).walking()
    gyro[0] = value
    assert is_damping(bench.tick()) and "output is not finite" in bench.said[-1]
    gyro[0] = 0
    assert is_damping(bench.tick(count=5))
    bench.walking()


@pytest.mark.parametrize("act", [{"keys": SELECT}, {"keys": B}, {"typed": " "}, {"typed": "B"}])
def test_the_operator_damps_in_any_mode_and_that_wins_over_a_start(act):
    bench = Bench().walking()
    assert is_damping(bench.tick(**act))
    assert not is_damping(bench.tick(typed="u")) and is_damping(bench.tick(**act))
    assert is_damping(bench.tick(act.get("keys", 0) | START, act.get("typed", "") + "u"))


def test_a_button_that_is_down_from_the_first_does_nothing():
    assert is_damping(Bench().tick(START | A, count=5))


def test_sticks_and_keys_command_within_the_trained_ranges(tmp_path):
    ranges = {"twist": [[-0.4, 1.0], [-0.5, 0.5], [-2, 2]]}
    export = rig.edited(rig.GO2, tmp_path / "a", lambda keys: keys.update(command_ranges=ranges))
    bench = Bench(export).walking()

    def velocity(**act):
        bench.tick(**act)
        return pytest.approx(list(bench.controller.velocity))

    assert velocity(ly=1, lx=-1, rx=-1) == [1, 0.5, 2]
    assert velocity(ly=-7, lx=0.525, rx=0.04) == [-0.4, -0.25, 0]
    assert velocity(typed="wWde") == [0.5, -0.125, -0.5]
    assert velocity(typed="\x1b[A\x1b[B\x1bOD") == [0.5, -0.125, -0.5]  # Arrow keys.
    assert velocity(typed="wwwwww", ly=1) == [1, -0.125, -0.5]
    assert velocity(typed="x") == [0, 0, 0]
    bench.tick(typed="ww")
    bench.tick(B)
    bench.walking()
    assert velocity() == [0, 0, 0]


@pytest.mark.parametrize("margin", [0, 0.2])
def test_wild_targets_keep_to_each_joints_range_and_torque(margin, tmp_path):
    def wild(keys):
        keys["actions"][0]["scale"] = [1e5] * 12

    bench = Bench(rig.edited(rig.GO2, tmp_path / "a", wild), target_margin=margin).walking()
    low, high = np.array([bench.policy.joint_limits[name] for name in GO2.motors]).T
    random, beyond = np.random.default_rng(0), []
    for _ in range(50):
        state = bench.state(joint_pos=random.uniform(low, high), joint_vel=random.normal(0, 1, 12))
        position, stiffness, damping, _, _ = bench.tick(state=state)
        torque = stiffness * (position - state.joint_pos) - damping * state.joint_vel
        assert (abs(torque) < np.tile([23.7, 23.7, 35.55], 4) + 1e-6).all() and torque.any()
        beyond.append(np.maximum(low - position, position - high))
    assert np.max(beyond) == pytest.approx(margin)


def test_the_motors_are_in_the_protocols_order():
    legs = [name.removesuffix("_joint") for name in GO2.motors]
    assert legs[:4] == ["FR_hip", "FR_thigh", "FR_calf", "FL_hip"]
    assert legs[6::3] == ["RR_hip", "RL_hip"]
    known = {3: "left_knee", 7: "right_hip_roll", 10: "right_ankle_pitch", 12: "waist_yaw"}
    known |= {
        14: "waist_pitch",
        18: "left_elbow",
        22: "right_shoulder_pitch",
        28: "right_wrist_yaw",
    }
    assert {i: G1.motors[i].removesuffix("_joint") for i in known} == known and len(G1.motors) == 29


def test_joints_are_matched_by_name_when_the_policy_has_another_order(tmp_path):
    """In this export the legs come as RL, FR, RR, FL: each has the columns that another had."""
    renamed = {"FR": "RL", "FL": "FR", "RR": "RR", "RL": "FL"}

    def shuffle(keys):
        for section in (keys, *keys["actions"]):
            section["joints"] = [f"robot/{renamed[n[6:8]]}{n[8:]}" for n in section["joints"]]

    bench, plain = Bench(rig.edited(rig.GO2, tmp_path / "a", shuffle)).walking(), Policy(rig.GO2)
    slots = [GO2.motors.index(renamed[name[:2]] + name[2:]) for name in GO2.motors]
    assert slots != sorted(slots)
    bench.policy.reset()
    random = np.random.default_rng(0)
    for _ in range(5):
        pose = random.normal(bench.state().joint_pos, 0.05)
        state = bench.state(joint_pos=pose, joint_vel=random.normal(0, 0.5, 12))
        joints = (dict(zip(GO2.motors, part[slots], strict=True)) for part in state[:2])
        targets = plain(Readings(*joints, state.quat, state.ang_vel), (0, 0, 0))
        expected = [targets[name].position for name in GO2.motors]
        np.testing.assert_allclose(bench.tick(state=state).position[slots], expected)


def test_the_joints_that_a_g1s_policy_does_not_drive_hold_their_pose():
    bench = Bench(rig.G1).walking()
    command, pose = bench.tick(ly=1, count=5), bench.state().joint_pos
    assert (command.position[12:] == pose[12:]).all() and command.position[18] == 0.9
    assert (command.position[:12] != pose[:12]).all()
    assert command.stiffness[[14, 18, 28]].tolist() == [200, 40, 17]
