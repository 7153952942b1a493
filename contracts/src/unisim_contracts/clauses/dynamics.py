"""Motion without contact, against closed forms and plain MuJoCo."""

from __future__ import annotations

import numpy as np

from unisim_contracts import experiments, models, states
from unisim_contracts.checks import ROUNDING, Tolerance, Values, expect, expect_close
from unisim_contracts.clause import clause
from unisim_contracts.rig import Rig
from unisim_contracts.rotations import matrix, unit
from unisim_contracts.scenes import GRAVITY, PENDULUM_AMPLITUDE, TIMESTEP
from unisim_contracts.subject import Lacks, Subject

FIRST_ORDER = Tolerance(1e-3, 0.1)
"""Of a change that the robot's dynamics cause. Integrators differ by the timestep over the fastest
time constant: 5 ms times 17 rad/s for the stiffest servo, or 8 %."""


def _throw_block(rig: Rig, rng: np.random.Generator) -> Values:
    qpos, qvel, block = rig.default("qpos"), rig.default("qvel"), rig.info.entity("block")
    for row in rig.rows:
        qpos[row, block.root_qpos] = [1, -3, 3, *unit(rng.normal(size=4))]
        qvel[row, block.root_qvel] = [*rng.uniform(-1, 1, 3), *6 * unit(rng.normal(size=3))]
    return rig.restart(qpos=qpos, qvel=qvel)


@clause
def free_fall(subject: Subject) -> None:
    """A thrown body follows a parabola, with the scene's gravity and timestep."""
    rig, steps = subject.physics, 10
    block, time = rig.info.entity("block"), steps * rig.substeps * TIMESTEP
    start, end = _throw_block(rig, subject.rng("free fall")), rig.step(steps)
    p0, p1 = (views["qpos"][:, block.root_qpos][:, :3] for views in (start, end))
    v0, v1 = (views["qvel"][:, block.root_qvel][:, :3] for views in (start, end))
    gravity = np.array([0, 0, -GRAVITY])
    expect_close("The velocity", v1, v0 + gravity * time, Tolerance(0, 1e-3))
    # Euler's method, of either kind, is half a step ahead or behind.
    lag = Tolerance(GRAVITY * time * TIMESTEP / 2 + 1e-3)
    expect_close("The position", p1, p0 + v0 * time + gravity * time**2 / 2, lag)


@clause
def pendulum_period(subject: Subject) -> None:
    """A pendulum swings with the period of its mass, length and inertia, and keeps its energy."""
    rig = subject.physics
    angles, _ = experiments.mechanism(rig, experiments.long_run(subject), "pendulum")
    times = experiments.times(rig)
    inertia = models.ARM_INERTIA + models.ARM_MASS * models.ARM_LENGTH**2
    period = 2 * np.pi * np.sqrt(inertia / (models.ARM_MASS * GRAVITY * models.ARM_LENGTH))
    period *= 1 + PENDULUM_AMPLITUDE**2 / 16
    for angle in angles.T:
        i = np.flatnonzero(angle[:-1] * angle[1:] < 0)
        expect(len(i) > 1, f"The pendulum crossed its lowest point {len(i)} times in 1.5 periods")
        crossings = times[i] + (times[1] - times[0]) * angle[i] / (angle[i] - angle[i + 1])
        # The error of a symplectic step is a hundredth of this; an armature of 1 % exceeds it.
        expect_close("The period", 2 * np.diff(crossings).mean(), period, Tolerance(0, 0.005))
        # An implicit integrator loses 14 % of the amplitude in a period, and none should gain.
        kept = angle[i[1] :].max() / PENDULUM_AMPLITUDE
        expect_close("The amplitude kept after a period", kept, 0.93, Tolerance(0.08))


@clause
def imu(subject: Subject) -> None:
    """An IMU off the centre of a tilted body reads its rotation, in flight too, and g at rest."""
    rig = subject.physics
    subject.require_sensors(rig, "gyro", "accelerometer")
    model, block = rig.backend.scene.model, rig.info.entity("block")
    offset, mount = model.site("block/imu").pos, matrix(model.site("block/imu").quat)
    x, y, z = np.square(models.BLOCK_SIZE)
    inertia = np.array([y + z, x + z, x + y])

    _throw_block(rig, subject.rng("imu"))
    now = rig.step()
    spin = now["qvel"][:, block.root_qvel][:, 3:]
    expect_close("The gyro", now["sensor:gyro"], spin @ mount, ROUNDING)
    spin_rate = -np.cross(spin, inertia * spin) / inertia
    whirl = np.cross(spin_rate, offset) + np.cross(spin, np.cross(spin, offset))
    # The reading is one substep old, in which the body turns by 0.03 rad.
    expect_close("In flight", now["sensor:accelerometer"], whirl @ mount, Tolerance(0, 0.06))

    at_rest = experiments.settled(experiments.long_run(subject), "sensor:accelerometer")
    upward = np.array([0, 0, GRAVITY]) @ matrix(experiments.ramp_quat("gentle")) @ mount
    rows = experiments.RAMP_ROWS["gentle"]
    expect_close("At rest on a slope", at_rest[rows], upward, Tolerance(0, 0.02))


@clause
def articulated_dynamics(subject: Subject) -> None:
    """The driven robot tumbles as in plain MuJoCo."""
    rig, rng = subject.entities, subject.rng("articulated dynamics")
    robot = rig.info.entity("robot")
    spin = slice(robot.root_qvel.start + 3, robot.root_qvel.stop)
    for _ in range(1 if subject.quick else 5):
        start = rig.restart(**states.airborne(rig, rng), ctrl=states.controls(rig, rng))
        actual = rig.step(4)["qvel"] - start["qvel"]
        expected = rig.oracle.predict(start, ["qvel"], 4 * rig.substeps)["qvel"] - start["qvel"]
        parts = {"root velocity": slice(spin.start), "root angular velocity": spin}
        for i in robot.joints:
            joint = rig.info.joints[i]
            parts[f"speed of '{joint.name}'"] = slice(joint.qvel_adr, joint.qvel_adr + 1)
        for name, part in parts.items():
            expect_close(f"The change in {name}", actual[:, part], expected[:, part], FIRST_ORDER)


@clause
def force_readings(subject: Subject) -> None:
    """Accelerations and actuator forces are those of the last substep, as in plain MuJoCo."""
    rig, rng = subject.entities, subject.rng("force readings")
    if not rig.force_keys:
        raise Lacks("no field or sensor of forces is declared")
    rig.restart(**states.airborne(rig, rng))
    rig.step()
    # New controls, so that the forces of any earlier substep are far off.
    ctrl = states.controls(rig, rng)
    expected = rig.oracle.predict(rig.read() | {"ctrl": ctrl}, rig.force_keys, 1)
    actual = rig.step(1, ctrl, substeps=1)
    for key, values in expected.items():
        # One column at a time where they differ in kind, or a slide's newtons would hide a torque.
        for column in range(values.shape[1]) if "actuator" in key else [slice(None)]:
            expect_close(f"'{key}'", actual[key][:, column], values[:, column], FIRST_ORDER)


CLAUSES = (free_fall, pendulum_period, imu, articulated_dynamics, force_readings)
