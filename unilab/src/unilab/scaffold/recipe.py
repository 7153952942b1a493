"""Works out a robot's legs, pose and servos. The Go1's numbers are scaled by dynamic similarity.

Lengths go with the leg, times with its square root, and torques with weight times leg length.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import mujoco

from unilab.errors import ConfigError, blaming
from unilab.scaffold.collisions import (
    collide_visuals_if_bare,
    collide_whole_body,
    name_collision_geoms,
)
from unilab.scaffold.legs import find_base, find_feet, low_ends
from unilab.scaffold.model import compile_model, read_robot, rebase, turn_to_face_x
from unilab.scaffold.reference import LEG_LENGTH, MASS, ROBOT, reference_value
from unilab.scaffold.servos import Choices, Servo, group_servos, short
from unilab.scaffold.stance import (
    Leg,
    Stance,
    add_legs,
    faces_sideways,
    find_stance,
    given_pose,
    leg_length,
)
from unilab.scaffold.standing import StandingTrial

_STIFFER = (1, 1.2, 1.45, 1.75, 2)
"""The first with which the robot stands is taken."""


@dataclass
class Recipe:
    spec: mujoco.MjSpec
    base: str
    mass: float
    leg_length: float
    legs: list[Leg]
    stance: Stance
    servos: dict[Servo, list[str]]
    """The joints of each."""
    stepping: list[str]
    """The joints that the policy drives to a position."""
    wheels: list[str]
    """Those whose speed it sets."""
    action_scale: float
    notes: list[str]

    @property
    def size(self) -> float:
        return self.leg_length / LEG_LENGTH

    @property
    def weight(self) -> float:
        return self.mass / MASS


def work_out(spec: mujoco.MjSpec, chosen: Choices) -> Recipe:
    """Everything that a walking task needs to know of the robot in `spec`, which it edits."""
    original = spec.copy()
    robot, turned = read_robot(spec, chosen.base), bool(chosen.forward or chosen.up)
    if turned:
        turn_to_face_x(spec, chosen.forward or "x", chosen.up or "z")
    notes = [] if chosen.feet else list(collide_visuals_if_bare(spec))
    model = compile_model(spec)
    with blaming("--pose"):
        given = given_pose(model, chosen.pose or {})
    # A keyframe may fold some legs, and the model's zero may hold them all out sideways.
    poses = [{**pose, **given} for pose in (*robot.keyframes.values(), {})]
    rough = max(poses, key=lambda pose: len(low_ends(model, pose)))
    feet = find_feet(model, rough, chosen.feet)
    base = chosen.base or find_base(model, feet)
    feet = name_collision_geoms(spec, feet)
    spec = rebase(spec, base, turned)
    legs = add_legs(spec, feet, rough)
    model = compile_model(spec)
    if chosen.forward is None and faces_sideways(model, legs):
        forward = "z" if chosen.up in ("y", "-y") else "y"
        recipe = work_out(original, replace(chosen, forward=forward))
        guess = f"Its legs swing along {forward}, which is taken for forward."
        recipe.notes.append(f"{guess} If it faces the other way, give --forward=-{forward}.")
        return recipe
    stance = find_stance(model, legs, robot.keyframes, given)
    stepping = [j for j in robot.efforts if any(j in leg.joints for leg in legs)]
    for leg in legs:
        if not set(leg.joints) & set(stepping):
            raise ConfigError(
                f"The model has actuators, but none on {', '.join(leg.joints)}. Add them."
            )
    wheels = [leg.wheel for leg in legs if leg.wheel in robot.efforts and leg.wheel]
    mass, length = float(model.body_mass.sum()), leg_length(model, legs)
    notes += [*collide_whole_body(spec, stance.pose, gap=0.01 * length), *robot.notes()]

    options = [_servos(model, robot.efforts, wheels, length, chosen, k) for k in _STIFFER]
    by_joint = options[0]
    if len(legs) > 2 and chosen.stiffness is None:  # A biped stands only with a policy.
        if standing := next(filter(StandingTrial(spec, stance).stands, options), None):
            by_joint = standing
        else:
            notes.append("No gains were found with which it stands. Give --pose or --stiffness.")
    servos = [by_joint[name] for name in stepping]
    reach = min(servo.effort_limit / servo.stiffness for servo in servos if servo.stiffness)
    # An action of one should leave the weakest motor some torque to spare.
    most = reference_value("env.actions.joint_pos.scale")
    scale = chosen.action_scale or short(min(most, max(0.6 * reach, most / 2)))

    if stance.faults:
        notes.append(f"In this pose {' and '.join(stance.faults)}. Give a better one with --pose.")
    if turned:
        notes.append("The base has new axes, so turn a real robot's IMU readings to match them.")
    if any(servo.armature for servo in by_joint.values()):
        notes.append("The armature is a guess. Yours is rotor inertia times gear ratio squared.")
    if wheels:
        notes.append(
            "The policy sets the speed of each wheel. The rewards gait, stride and steps still ask"
            " the feet to step: take them out for a robot that only rolls."
        )
    if len(legs) != 4:
        notes.append(f"The rewards suit four legs. With {len(legs)}, expect to tune them.")
    grouped = group_servos(by_joint)
    return Recipe(spec, base, mass, length, legs, stance, grouped, stepping, wheels, scale, notes)


def _servos(
    model: mujoco.MjModel,
    efforts: dict[str, float],
    wheels: Sequence[str],
    length: float,
    chosen: Choices,
    factor: float,
) -> dict[str, Servo]:
    """The Go1's servo, scaled for each joint, and `factor` times as stiff."""
    size, torque = length / LEG_LENGTH, model.body_mass.sum() * length / (MASS * LEG_LENGTH)
    go1 = reference_value(f"{ROBOT}.articulation.actuators")[0]
    stiffness = chosen.stiffness or short(go1["stiffness"] * torque * factor)
    damping = go1["damping"] / go1["stiffness"] * stiffness * math.sqrt(size)
    servos = {}
    for name, effort in efforts.items():
        joint = model.joint(name)
        added = short(max(damping - joint.damping[0], damping / 4))
        servos[name] = Servo(
            None if name in wheels else stiffness,
            added if chosen.damping is None else chosen.damping,
            short(30 * torque) if math.isinf(effort) else round(effort, 4),
            None if joint.armature[0] else short(0.006 * torque * size),
        )
    return servos
