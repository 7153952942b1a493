"""Contact forces and friction, against statics."""

from __future__ import annotations

import numpy as np

from unisim import CONTACT_FIELDS, SENSOR_PREFIX
from unisim_contracts import experiments, models, scenes
from unisim_contracts.checks import EXACT, ROUNDING, Tolerance, expect, expect_close
from unisim_contracts.clause import Clause, clause
from unisim_contracts.rotations import matrix
from unisim_contracts.scenes import GRAVITY, TIMESTEP
from unisim_contracts.subject import Subject

BALANCE = Tolerance(0, 0.02)
"""Of forces on a body at rest: what an iterative solver and a slow creep leave unbalanced."""

SINKING = Tolerance(2e-3)
"""Of where a body rests: soft contacts let it sink by a millimetre or so."""

_STOOL_WEIGHT = models.STOOL_MASS * GRAVITY


@clause
def resting_height(subject: Subject) -> None:
    """A body comes to rest on the ground, neither in it nor above it."""
    stool, run = subject.physics.info.entity("stool"), experiments.long_run(subject)
    position = experiments.settled(run, "qpos")[:, stool.root_qpos][:, :3]
    expect_close("The stool's position", position, [0, 0, models.STOOL_HEIGHT], SINKING)


@clause
def resting_weight(subject: Subject) -> None:
    """A resting body presses with its weight, and a sensor sees only the pair that it names."""
    shares = {
        "stool_on_ground": 1,
        "ground_on_stool": -1,
        "foot_on_any": models.STOOL_LOADS[2],
        "stool_on_tray": 0,
    }
    subject.require_sensors(subject.physics, *shares)
    for name, share in shares.items():
        force = experiments.settled(experiments.long_run(subject), SENSOR_PREFIX + name)
        expect_close(f"The force '{name}'", force, [0, 0, -share * _STOOL_WEIGHT], BALANCE)


@clause
def touch_sensors(subject: Subject) -> None:
    """A touch sensor reads the normal force within its site."""
    subject.require_sensors(subject.physics, "touch")
    force = experiments.settled(experiments.long_run(subject), "sensor:touch")
    expect_close("The touch of one foot", force, models.STOOL_LOADS[1] * _STOOL_WEIGHT, BALANCE)


@clause
def slope_friction(subject: Subject) -> None:
    """A block holds on a slope below its friction angle, and slides by Coulomb's law above it."""
    rig, run = subject.physics, experiments.long_run(subject)
    velocity, time = run["qvel"][-1, :, rig.info.entity("block").root_qvel], experiments.times(rig)
    gentle, steep = (
        velocity[rows, :3] @ matrix(experiments.ramp_quat(name))[:, 0]
        for name, rows in experiments.RAMP_ROWS.items()
    )
    # Regularized friction creeps. Without friction, the block would reach 2.5 m/s.
    expect_close("The speed down the gentle slope", gentle, 0, Tolerance(0.01))
    angle = models.RAMP_ANGLES["steep"]
    felt = np.tan(angle) - steep / (time[-1] * GRAVITY * np.cos(angle))
    # A friction pyramid gives the whole coefficient along its axes, and 0.71 of it between them.
    nearest = np.clip(felt, models.FRICTION / np.sqrt(2), models.FRICTION)
    expect_close("The coefficient on the steep slope", felt, nearest, Tolerance(0, 0.05))


@clause
def contact_force_frame(subject: Subject) -> None:
    """On a slope and in a pinch grip, the net force is in the world frame and balances weight."""
    subject.require_sensors(subject.physics, "block_on_any", "cube_on_gripper", "cube_on_left")
    run = experiments.long_run(subject)
    on_slope = experiments.settled(run, "sensor:block_on_any")[experiments.RAMP_ROWS["gentle"]]
    expect_close("On a slope", on_slope, [0, 0, -models.BLOCK_MASS * GRAVITY], BALANCE)
    weight = np.array([0, 0, -models.CUBE_MASS * GRAVITY])
    # The fingers' forces, which nearly cancel, are what the solver's error is a share of.
    of_grip = Tolerance(BALANCE.relative * models.GRIP_FORCE)
    expect_close("In a grip", experiments.settled(run, "sensor:cube_on_gripper"), weight, of_grip)
    squeeze = -models.GRIP_FORCE * np.array([np.cos(scenes.GRIP_YAW), np.sin(scenes.GRIP_YAW), 0])
    # A finger that sinks into the cube is that much nearer its target, and pushes that much less.
    sunk = Tolerance(0, BALANCE.relative + SINKING.absolute / models.GRIP_TARGET)
    on_left = experiments.settled(run, "sensor:cube_on_left")
    expect_close("On one finger", on_left, squeeze + weight / 2, sunk)


def _reduction(reduce: str, summary: str) -> Clause:
    def check(subject: Subject) -> None:
        subject.require_sensors(subject.physics, reduce)
        sensor = subject.physics.info.sensor(reduce)
        reading = experiments.long_run(subject)[SENSOR_PREFIX + reduce][-1]
        edges = np.cumsum([CONTACT_FIELDS[name] for name in sensor.contact_fields])[:-1]
        for slots in reading.reshape(len(reading), sensor.contact_slots, -1):
            if reduce == "none":
                expect_close("The unused slot", slots[-1], 0, EXACT)
                slots = slots[:-1]
            _check_slots(
                reduce, dict(zip(sensor.contact_fields, np.hsplit(slots, edges), strict=True))
            )

    return Clause(f"contact-{reduce}", summary, check)


def _check_slots(reduce: str, fields: dict[str, np.ndarray]) -> None:
    """`fields` is what the resting stool's sensor holds, each as `(slots, width)`."""
    loads, feet = np.array(models.STOOL_LOADS), np.pad(models.STOOL_FEET, ((0, 0), (0, 1)))
    order = np.argsort(-loads)[: len(next(iter(fields.values())))]
    if reduce == "none" and "pos" in fields:  # Any order will do.
        order = np.linalg.norm(fields["pos"][:, None] - feet, axis=-1).argmin(1)
        expect(len(set(order)) == len(feet), f"Not one contact for each foot: {fields['pos']}")
    elif reduce == "none" and "force" in fields:
        order = order[np.argsort(np.argsort(-fields["force"][:, 0]))]

    # A sphere on a plane has no torque of its own, and the loads have none about their centroid.
    expected: dict[str, tuple[object, Tolerance]] = {
        "found": (len(feet), EXACT),
        "torque": (0, Tolerance(SINKING.absolute * _STOOL_WEIGHT)),
    }
    if reduce == "netforce":
        expected |= {"force": ([0, 0, -_STOOL_WEIGHT], BALANCE), "pos": (0, SINKING)}
    else:
        expected |= {
            "force": (np.outer(loads[order], [_STOOL_WEIGHT, 0, 0]), BALANCE),
            "pos": (feet[order], SINKING),
            "dist": (-SINKING.absolute / 2, Tolerance(SINKING.absolute / 2)),
            "normal": ([0, 0, -1], ROUNDING),
        }
        if "tangent" in fields:
            tangent = fields["tangent"]
            parts = np.stack([np.linalg.norm(tangent, axis=1), tangent[:, 2]], axis=1)
            expect_close("The tangent's length and height", parts, [1, 0], ROUNDING)
    for name in fields.keys() & expected.keys():
        values, tolerance = expected[name]
        expect_close(f"The contacts' '{name}'", fields[name], np.asarray(values), tolerance)


@clause
def substep_records(subject: Subject) -> None:
    """The forces recorded for each substep of a landing add up to the motion, oldest first."""
    rig = subject.physics
    subject.require_sensors(rig, "stool_on_ground")
    stool, key = rig.info.entity("stool"), "record:stool_on_ground"
    z, vz = stool.root_qpos.start + 2, stool.root_qvel.start + 2
    qpos, qvel = rig.default("qpos"), rig.default("qvel")
    # The environments touch down in different substeps.
    qpos[:, z] += (np.array(rig.rows) + 0.3) * 0.5 * TIMESTEP
    qvel[:, vz] = -0.5
    rig.restart()
    rig.step(2)
    before = rig.restart(qpos=qpos, qvel=qvel)
    expect_close("The record of a new episode", before[key], 0, EXACT)
    for _ in range(3):
        after = rig.step()
        record = after[key]
        expect_close("The newest reading", record[:, -1], after["sensor:stool_on_ground"], EXACT)
        gains = TIMESTEP * (-record[..., 2] / models.STOOL_MASS - GRAVITY)
        speeds = before["qvel"][:, vz, None] + gains.cumsum(1)
        # Each is 2 % of what the landing speed amounts to.
        expect_close("The speed", after["qvel"][:, vz], speeds[:, -1], Tolerance(0.01))
        travel = after["qpos"][:, z] - before["qpos"][:, z]
        slack = Tolerance(0.01 * TIMESTEP * rig.substeps)
        expect_close("The travel", travel, TIMESTEP * speeds.sum(1), slack)
        before = after


CLAUSES = (
    resting_height,
    resting_weight,
    touch_sensors,
    slope_friction,
    contact_force_frame,
    _reduction("none", "Unreduced, each contact fills one slot with every declared field."),
    _reduction("mindist", "Reduced by distance, the deepest contacts come first."),
    _reduction("maxforce", "Reduced by force, the strongest contacts come first."),
    _reduction("netforce", "Reduced to a net force, contacts act at their centre of pressure."),
    substep_records,
)
