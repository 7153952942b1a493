"""Works out a robot's legs, pose and servos. The Go1's numbers are scaled by dynamic similarity.

Lengths go with the leg, times with its square root, and torques with weight times leg length.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import mujoco

import unisim
from unilab.errors import ConfigError, blaming
from unilab.scaffold.collisions import collide_whole_body, name_collision_geoms
from unilab.scaffold.legs import find_base, find_feet, low_ends
from unilab.scaffold.model import compile_model, read_robot, rebase
from unilab.scaffold.reference import LEG_LENGTH, MASS, ROBOT, reference_value
from unilab.scaffold.stance import Leg, Stance, add_legs, find_stance, given_pose, leg_length
from unilab.scaffold.standing import StandingTrial

_STIFFER = (1, 1.2, 1.45, 1.75, 2)
"""The first with which the robot stands is taken."""


@dataclass(frozen=True)
class Choices:
    """What the user decided. `None` is worked out."""

    base: str | None = None
    feet: Sequence[str] | None = None
    pose: dict[str, float] | None = None
    stiffness: float | None = None
    damping: float | None = None
    action_scale: float | None = None


@dataclass(frozen=True)
class Servo:
    stiffness: float
    damping: float
    effort_limit: float
    armature: float | None
    """`None` keeps the model's."""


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
    """The joints that the policy drives."""
    action_scale: float
    notes: list[str]

    @property
    def size(self) -> float:
        return self.leg_length / LEG_LENGTH

    @property
    def weight(self) -> float:
        return self.mass / MASS


def work_out(file: Path, chosen: Choices) -> Recipe:
    """Everything that a walking task needs to know of the robot in `file`."""
    spec = unisim.load_model(file)
    with blaming(f"'{file}'"):
        robot = read_robot(spec, chosen.base)
        model = compile_model(spec)
        with blaming("--pose"):
            given = given_pose(model, chosen.pose or {})
        # A keyframe may fold some legs, and the model's zero may hold them all out sideways.
        poses = [{**pose, **given} for pose in (*robot.keyframes.values(), {})]
        rough = max(poses, key=lambda pose: len(low_ends(model, pose)))
        feet = find_feet(model, rough, chosen.feet)
        base = chosen.base or find_base(model, feet)
        feet = name_collision_geoms(spec, feet)
        spec = rebase(spec, base)
        legs = add_legs(spec, feet, rough)
        model = compile_model(spec)
        stance = find_stance(model, legs, robot.keyframes, given)
        stepping = [j for j in robot.efforts if any(j in leg.joints for leg in legs)]
        for leg in legs:
            if not set(leg.joints) & set(stepping):
                raise ConfigError(
                    f"The model has actuators, but none on {', '.join(leg.joints)}. Add them."
                )
        mass, length = float(model.body_mass.sum()), leg_length(model, legs)
        notes = list(collide_whole_body(spec, stance.pose, gap=0.01 * length))

    options = [_servos(model, robot.efforts, length, chosen, factor) for factor in _STIFFER]
    by_joint = options[0]
    if len(legs) > 2 and chosen.stiffness is None:  # A biped stands only with a policy.
        by_joint = next(filter(StandingTrial(spec, stance).stands, options), by_joint)
    servos: dict[Servo, list[str]] = {}
    for name, servo in by_joint.items():
        servos.setdefault(servo, []).append(name)
    reach = min(by_joint[name].effort_limit / by_joint[name].stiffness for name in stepping)
    # An action of one should leave the weakest motor some torque to spare.
    most = reference_value("env.actions.joint_pos.scale")
    scale = chosen.action_scale or short(min(most, max(0.6 * reach, most / 2)))

    if robot.left_out:
        notes.append(f"The copy of the model leaves out its {', '.join(robot.left_out)}.")
    if unknown := [name for name, effort in robot.efforts.items() if math.isinf(effort)]:
        which = "its joints" if len(unknown) == len(robot.efforts) else ", ".join(unknown)
        notes.append(f"The model gives no effort limit for {which}, so that is a guess.")
    if any(servo.armature for servo in servos):
        notes.append("The armature is a guess. Yours is rotor inertia times gear ratio squared.")
    if len(legs) != 4:
        notes.append(f"The rewards suit four legs. With {len(legs)}, expect to tune them.")
    return Recipe(spec, base, mass, length, legs, stance, servos, stepping, scale, notes)


def _servos(
    model: mujoco.MjModel, efforts: dict[str, float], length: float, chosen: Choices, factor: float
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
            stiffness,
            added if chosen.damping is None else chosen.damping,
            short(30 * torque) if math.isinf(effort) else round(effort, 4),
            None if joint.armature[0] else short(0.006 * torque * size),
        )
    return servos


def short(value: float) -> float:
    """To three figures."""
    return float(f"{value:.3g}")


def patterns(names: Iterable[str]) -> list[str]:
    """Patterns that match just these names."""
    return [re.sub(r"([.^$*+?{}\[\]\\|()])", r"\\\1", name) for name in names]
