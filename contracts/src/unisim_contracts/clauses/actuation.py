"""Actuators, their limits, and controls within a step."""

from __future__ import annotations

import numpy as np

from unisim_contracts import experiments, models, states
from unisim_contracts.checks import EXACT, Tolerance, expect, expect_close, expect_same
from unisim_contracts.clause import clause
from unisim_contracts.clauses.dynamics import FIRST_ORDER
from unisim_contracts.scenes import GRAVITY
from unisim_contracts.subject import Subject

_AT_REST = Tolerance(2e-3)
"""Of an angle in equilibrium, where integrators agree. It is 2 % of the servo's sag."""

_CONSTANT_TORQUE = Tolerance(1e-4, 0.01)
"""Of a speed that grows linearly, which integrators get exactly. Implicit damping adds 0.5 %."""


def _sagged(target: np.ndarray) -> np.ndarray:
    """The angle at which the servo's spring balances its arm's weight."""
    sag, angle = models.ARM_MASS * GRAVITY * models.ARM_LENGTH / models.SERVO_STIFFNESS, target
    for _ in range(20):
        angle = target + sag * np.cos(angle)
    return angle


@clause
def actuator_order(subject: Subject) -> None:
    """Each control drives the joint that its actuator names, in its own environment."""
    rig = subject.entities
    robot, actuators = rig.info.entity("robot"), rig.info.actuators
    state = states.same_in_all_rows(states.airborne(rig, subject.rng("actuator order")))
    # Environment i drives actuator i, and the last environment none.
    ctrl = rig.default("ctrl") + 0.2 * np.eye(len(rig.rows), len(actuators))
    start = rig.restart(**state, ctrl=ctrl)
    actual, expected = rig.step(2), rig.oracle.predict(start, ["qvel"], 2 * rig.substeps)
    for row, actuator in enumerate(actuators):
        moved, due = (
            (v["qvel"][row] - v["qvel"][-1])[robot.joint_qvel] for v in (actual, expected)
        )
        most, own = (
            rig.info.joints[i or 0].name for i in (robot.joints[moved.argmax()], actuator.joint)
        )
        expect(
            most == own,
            f"The joint that '{actuator.name}' drives\nexpected: {own}\nactual:   {most}",
        )
        expect_close(f"Joint speeds due to '{actuator.name}'", moved, due, FIRST_ORDER)


@clause
def servo_steady_state(subject: Subject) -> None:
    """A position servo settles where its stiffness balances gravity."""
    angle, _ = experiments.mechanism(subject.physics, experiments.long_run(subject), "servo")
    expected = _sagged(experiments.CONTROLS["servo"][:-1])
    expect_close("The servo's angle", angle[-1, :-1], expected, _AT_REST)


@clause
def actuator_limits(subject: Subject) -> None:
    """Controls are clamped to their range, forces to theirs, and a motor's gear multiplies."""
    rig, run = subject.physics, experiments.long_run(subject)
    angle, _ = experiments.mechanism(rig, run, "servo")
    expected = _sagged(np.array(models.SERVO_CTRL_LIMIT))
    expect_close("A servo commanded beyond its range", angle[-1, -1], expected, _AT_REST)
    early = 10  # Before the motor meets its stop.
    for name, torque in (
        ("weak", models.WEAK_TORQUE_LIMIT),
        ("motor", models.MOTOR_GEAR * experiments.CONTROLS["motor"]),
    ):
        speed = experiments.mechanism(rig, run, name)[1][early]
        expected = torque * experiments.times(rig)[early] / models.ROTOR_INERTIA
        expect_close(f"The speed of the '{name}' rotor", speed, expected, _CONSTANT_TORQUE)


@clause
def joint_limits(subject: Subject) -> None:
    """A joint that is driven into its limit stops there, and any limit sensors say so."""
    run = experiments.long_run(subject)
    angle, speed = experiments.mechanism(subject.physics, run, "motor")
    pushed = experiments.CONTROLS["motor"] > 0
    # Limits may be soft. Unchecked, the rotor would overshoot by a radian or more.
    expect_close("The angle at the stop", angle[-1, pushed], models.MOTOR_STOP, Tolerance(0.01))
    torque = models.MOTOR_GEAR * experiments.CONTROLS["motor"]
    for key, value, tolerance in (
        ("sensor:jointlimitpos", models.MOTOR_STOP - angle[-1], Tolerance(1e-6)),
        ("sensor:jointlimitvel", -speed[-1], Tolerance(1e-5)),
        ("sensor:jointlimitfrc", torque, _CONSTANT_TORQUE),
    ):
        if key in run:
            expect_close(f"'{key}'", run[key][-1, :, 0], np.where(pushed, value, 0), tolerance)


@clause
def substep_controls(subject: Subject) -> None:
    """One step of several substeps, with one control or a control each, equals as many steps."""
    rig, rng = subject.entities, subject.rng("substep controls")
    each = np.stack([states.controls(rig, rng) for _ in range(3)], axis=1)
    for ctrl, sequence in ((each, each), (each[:, 0], each[:, [0, 0, 0]])):
        rig.restart()
        for i in range(3):
            apart = rig.step(1, sequence[:, i], substeps=1)
        rig.restart()
        together = rig.step(1, ctrl, substeps=3)
        expect_close("The published controls", together["ctrl"], sequence[:, -1], EXACT)
        what = f"Three substeps with controls of shape {ctrl.shape}, against three steps"
        expect_same(what, together, apart, tolerance=subject.twin_tolerance)


CLAUSES = (actuator_order, servo_steady_state, actuator_limits, joint_limits, substep_controls)
