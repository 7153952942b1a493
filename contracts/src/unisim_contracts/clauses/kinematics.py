"""Orders, frames and signs, on the awkward robot."""

from __future__ import annotations

import numpy as np

from unisim import SENSOR_PREFIX, ObjectRef
from unisim_contracts import scenes, states
from unisim_contracts.checks import ROUNDING, Tolerance, expect_close
from unisim_contracts.clause import Finding, Status, clause
from unisim_contracts.rig import to_array
from unisim_contracts.rotations import matrix, turn_between, unit
from unisim_contracts.subject import Subject


@clause
def quaternion_order(subject: Subject) -> None:
    """Quaternions are `wxyz`, as written and as read: a child body lands where it should."""
    rig = subject.entities
    origin, quat = np.array([0.3, -0.2, 2.0]), unit([0.7, -0.5, 0.1, 0.3])
    qpos = rig.default("qpos")
    qpos[:, rig.info.entity("robot").root_qpos] = [*origin, *quat]
    now = rig.restart(qpos=qpos)
    # The shoulder turns about this body's origin, so its angle does not move it.
    child = rig.body("robot/upper_arm")
    position = origin + matrix(quat) @ rig.backend.scene.model.body_pos[child]
    expect_close("A child body's position", now["body_pos"][:, child], position, ROUNDING)
    read = now["body_quat"][:, rig.body("robot/trunk")]
    expect_close("The root's quaternion", read * np.sign(read @ quat)[:, None], quat, ROUNDING)
    rig.expect("The state as read", now, {"qpos": qpos})


@clause
def velocity_frames(subject: Subject) -> None:
    """Velocities are the rates of the poses, and writing what was read changes nothing."""
    rig = subject.entities
    state = states.airborne(rig, subject.rng("velocity frames"))
    start = rig.restart(**state)
    rig.expect("The state as read", start, state)
    rewritten = rig.write(None, qpos=start["qpos"], qvel=start["qvel"])
    rig.expect("After writing what was read", rewritten, {k: start[k] for k in rig.state_keys})

    # An integrator moves a pose by the velocity at the start of its step, at the end, or between,
    # and turning bends the path by under a hundredth of the speed.
    end = rig.step(substeps=1)
    turns = [
        [turn_between(*pair) for pair in zip(*quats, strict=True)]
        for quats in zip(start["body_quat"], end["body_quat"], strict=True)
    ]
    moves = {"body_lin_vel": end["body_pos"] - start["body_pos"], "body_ang_vel": np.array(turns)}
    for key, move in moves.items():
        rate = move / scenes.TIMESTEP
        nearest = np.clip(rate, np.minimum(start[key], end[key]), np.maximum(start[key], end[key]))
        expect_close(f"'{key}' against the pose's difference", nearest, rate, Tolerance(0, 0.01))


@clause
def joint_order(subject: Subject) -> None:
    """Each column of `qpos` and `qvel` moves the joint that the scene names, and no other."""
    rig = subject.entities
    robot = rig.info.entity("robot")
    qpos, qvel = rig.default("qpos"), np.zeros_like(rig.default("qvel"))
    # The robot has as many joints as there are environments.
    qpos[:, robot.joint_qpos] = 0.1 * np.eye(len(robot.joints))
    qvel[:, robot.joint_qvel] = np.eye(len(robot.joints))
    now = rig.restart(qpos=qpos, qvel=qvel)
    state = {"qpos": qpos, "qvel": qvel}
    expected = rig.oracle.predict(state, ["body_pos", "body_quat", "body_lin_vel", "body_ang_vel"])
    rig.expect("With one joint moved in each environment", now, state | expected)


@clause
def frame_states(subject: Subject) -> None:
    """Bodies, centres of mass, sites and geoms match plain MuJoCo, in the world and base frames."""
    rig, rng = subject.entities, subject.rng("frame states")
    keys = [key for key in rig.state_keys if not key.startswith(SENSOR_PREFIX)]
    for _ in range(2 if subject.quick else 20):
        rig.restart(**states.airborne(rig, rng))
        rig.expect_current("At a random state", keys)


@clause
def state_sensors(subject: Subject) -> Finding | None:
    """Sensors of poses and velocities match plain MuJoCo."""
    rig, rng = subject.entities, subject.rng("state sensors")
    keys = [key for key in rig.state_keys if key.startswith(SENSOR_PREFIX)]
    for _ in range(2 if subject.quick else 20):
        rig.restart(**states.airborne(rig, rng))
        rig.expect_current("At a random state", keys)
    kinds = {rig.info.sensor(key.removeprefix(SENSOR_PREFIX)).kind for key in keys}
    if kinds - rig.backend.get_scene_capabilities().sensor_kinds:
        return Finding(Status.ADAPTED, "Computed by unisim from the published state.")
    return None


@clause
def fresh_after_step(subject: Subject) -> None:
    """After a step, poses and velocities are those of the new state, not of the last substep."""
    rig = subject.entities
    rig.restart(**states.airborne(rig, subject.rng("fresh after step")))
    for substeps in (1, 3):
        rig.step(substeps=substeps)
        rig.expect_current(f"After a step of {substeps} substeps")


@clause
def jacobians(subject: Subject) -> Finding:
    """The Jacobians of bodies, sites and geoms match plain MuJoCo, after a reset and a step."""
    rig = subject.entities
    frames = [("site", "robot/tip"), ("geom", "robot/foot"), ("body", "object/box")]
    views = {ref: rig.backend.get_jacobian(ref) for ref in (ObjectRef(*pair) for pair in frames)}
    start = states.airborne(rig, subject.rng("jacobians"))
    for advance in (lambda: rig.restart(**start), rig.step):
        now = advance()
        for frame, view in views.items():
            expected = [rig.oracle.jacobian(now, row, frame) for row in rig.rows]
            expect_close(f"The Jacobian of '{frame.name}'", to_array(view), expected, ROUNDING)
    return Finding(Status.ADAPTED, "Computed by unisim from the published state.")


CLAUSES = (
    quaternion_order,
    velocity_frames,
    joint_order,
    frame_states,
    state_sensors,
    fresh_after_step,
    jacobians,
)
