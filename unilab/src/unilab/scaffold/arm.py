"""Works out an arm's hand, pose and servos, and its task."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

import unilab
import unisim
from unilab.errors import ConfigError, blaming
from unilab.scaffold.collisions import collide_whole_body, name_collision_geoms
from unilab.scaffold.legs import joints_above, limits, lineage, posed
from unilab.scaffold.model import compile_model, read_robot
from unilab.scaffold.servos import Choices, Servo, describe_servos, group_servos, patterns, short
from unilab.scaffold.stance import given_pose, path_length, rounded_pose

RECIPE_FILE = Path(unilab.__file__).parent / "tasks/manipulation/_reach.yaml"
_HAND_SITE = re.compile(r"attachment|tcp|grasp|pinch|tool|end.?effector|(\b|_)ee(\b|_)", re.I)
_SLOWEST, _FASTEST = 25.0, 60.0
"""Bounds on a servo's natural frequency, in rad/s."""
_SAG = 0.03
"""The most that gravity may pull a joint from its target, in radians or metres."""


@dataclass
class Arm:
    spec: mujoco.MjSpec
    mass: float
    length: float
    """From the first joint to the site, along the links."""
    hand: str
    site: str
    pose: dict[str, float]
    source: str
    servos: dict[Servo, list[str]]
    scales: dict[str, float]
    """The action scale of each joint that the policy drives."""
    notes: list[str]


def find_hand(spec: mujoco.MjSpec) -> str | None:
    """The last link before any fingers, or `None` if the robot branches too early for an arm."""
    body = max(spec.worldbody.bodies, key=lambda tree: len(tree.find_all("joint")), default=None)
    hand, joints = None, 0
    while body is not None:
        if own := [joint for joint in body.joints if joint.type != mujoco.mjtJoint.mjJNT_FREE]:
            hand, joints = body.name, joints + len(own)
        limbs = [child for child in body.bodies if child.find_all("joint")]
        if len(limbs) > 1:  # Legs may hang from a waist, or from three joints that hold a plane.
            return hand if joints > 3 else None
        body = limbs[0] if limbs else None
    return hand


def work_out_arm(spec: mujoco.MjSpec, hand: str, chosen: Choices) -> Arm:
    """Everything that a reaching task needs to know of the arm in `spec`, which it edits."""
    if spec.body(hand) is None:
        names = [body.name for body in spec.bodies[1:]]
        raise ConfigError(f"--hand: there is no body '{hand}'. {unisim.suggest(hand, names)}")
    robot = read_robot(spec, hand, floats=False)
    model = compile_model(spec)
    chain = [model.joint(joint).name for joint in joints_above(model, model.body(hand).id)]
    if not (driven := [name for name in chain if name in robot.efforts]):
        raise ConfigError(f"No joint with an actuator moves the hand '{hand}'. Name one: --hand.")
    with blaming("--pose"):
        given = given_pose(model, chosen.pose or {})
    pose, source = _pose(model, chain, robot.keyframes, given)
    site = _add_site(spec, model, hand, pose)
    name_collision_geoms(spec, [])
    model = compile_model(spec)
    data = posed(model, pose)
    points = [*(data.joint(name).xanchor for name in chain), data.site(site).xpos]
    length = path_length(np.array(points))
    if length < 0.01:
        raise ConfigError(f"The hand '{hand}' is within 1 cm of the first joint. Use metres.")
    notes = [*collide_whole_body(spec, pose, gap=0.01 * length), *robot.notes()]

    inertias, loads = _demands(model, pose, chain)
    servos = {
        name: _servo(model.joint(name), inertias, loads, effort, chosen)
        for name, effort in robot.efforts.items()
    }
    if weak := [n for n, servo in servos.items() if servo.effort_limit < loads[model.joint(n).id]]:
        notes.append(f"The effort limit of {', '.join(weak)} cannot hold the arm in every pose.")
    if any(servo.armature for servo in servos.values()):
        notes.append("The armature is a guess. Yours is rotor inertia times gear ratio squared.")
    scales = {name: chosen.action_scale or short(0.5 * _unit(model, name)) for name in driven}
    mass = float(model.body_mass.sum())
    return Arm(spec, mass, length, hand, site, pose, source, group_servos(servos), scales, notes)


def _unit(model: mujoco.MjModel, joint: str) -> float:
    """What stands for a radian: for a slide, half of its range."""
    low, high = limits(model, model.joint(joint).id)
    slides = model.joint(joint).type == mujoco.mjtJoint.mjJNT_SLIDE.value
    return (high - low) / 2 if slides and math.isfinite(high) else 1


def _pose(
    model: mujoco.MjModel,
    chain: Sequence[str],
    keyframes: Mapping[str, Mapping[str, float]],
    given: Mapping[str, float],
) -> tuple[dict[str, float], str]:
    if keyframes:
        name, pose = next(iter(keyframes.items()))
        source = f"keyframe '{name}'"
    else:
        pose, source = {}, "the model's own, but mid-range for a joint that is near a limit there"
        rest = posed(model, {})
        for name in chain:
            low, high = limits(model, model.joint(name).id)
            if min(rest.joint(name).qpos - low, high - rest.joint(name).qpos) < 0.1 * (high - low):
                pose = {**pose, name: (low + high) / 2}
    whole = rounded_pose(model, posed(model, {**pose, **given}))
    return {**whole, **given}, source + ", and --pose" * bool(given)


def _add_site(
    spec: mujoco.MjSpec, model: mujoco.MjModel, hand: str, pose: Mapping[str, float]
) -> str:
    """The model's own site for a tool, or a new one at the far end of the hand."""
    data, part = posed(model, pose), model.body(hand).weldid[0]
    for site in map(model.site, range(model.nsite)):
        if model.body_weldid[site.bodyid[0]] == part and _HAND_SITE.search(site.name):
            return str(site.name)
    own = model.body(hand).id
    below = np.array([own in lineage(model, body) for body in range(model.nbody)])
    points = np.concatenate([data.xpos[below], data.xipos[below]])
    reach = np.linalg.norm(points - data.xpos[own], axis=1)
    place = points[reach >= 0.9 * reach.max()].mean(axis=0) - data.xpos[own]
    name = "hand"
    while spec.site(name) is not None:
        name += "_"
    spec.body(hand).add_site(
        name=name, pos=(place @ data.xmat[own].reshape(3, 3)).round(6), group=5
    )
    return name


def _demands(
    model: mujoco.MjModel, pose: Mapping[str, float], chain: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The largest inertia and weight that each joint bears, in poses around the default."""
    data, rng = posed(model, pose), np.random.default_rng(0)
    default = data.qpos.copy()
    spread = [_unit(model, name) * (name in chain) for name in pose]
    low, high = np.array([limits(model, joint) for joint in range(model.njnt)]).T
    inertias, loads, unit, column = np.zeros((4, model.nv))
    for _ in range(64):
        data.qpos = (default + rng.uniform(-0.8, 0.8, model.nq) * spread).clip(low, high)
        mujoco.mj_fwdPosition(model, data)
        mujoco.mj_fwdVelocity(model, data)
        loads = np.maximum(loads, abs(data.qfrc_bias))
        for joint in range(model.nv):
            unit[:] = np.arange(model.nv) == joint
            mujoco.mj_mulM(model, data, column, unit)
            inertias[joint] = max(inertias[joint], column[joint])
    return inertias, loads


def _servo(
    joint: Any, inertias: np.ndarray, loads: np.ndarray, effort: float, chosen: Choices
) -> Servo:
    """Critically damped, and stiff enough for the joint's inertia and for its load."""
    slides = joint.type == mujoco.mjtJoint.mjJNT_SLIDE.value
    inertia, load = inertias[joint.id], loads[joint.id]
    least = 200 if slides else min(0.5 * effort, 5)  # A wrist bears nothing, and must still hold.
    stiffness = chosen.stiffness or short(max(inertia * _SLOWEST**2, load / _SAG, least))
    armature = None if joint.armature[0] else short(stiffness / _FASTEST**2)
    damping = 2 * math.sqrt(stiffness * (inertia + (armature or 0)))
    added = short(max(damping - joint.damping[0], damping / 4))
    return Servo(
        stiffness,
        added if chosen.damping is None else chosen.damping,
        short(max(3 * load, 0.1 * stiffness)) if math.isinf(effort) else round(effort, 4),
        armature,
    )


def reaching_task(arm: Arm) -> dict[str, Any]:
    """What the task adds to the recipe, as plain data. It lacks the `model_file`."""
    robot = {
        "init_state": {"joint_pos": dict(zip(patterns(arm.pose), arm.pose.values(), strict=True))},
        "articulation": {"actuators": describe_servos(arm.servos)},
    }
    driven = patterns(arm.scales)
    scales = dict(zip(driven, arm.scales.values(), strict=True))
    events: dict[str, Any] = {"reset_joints": {"params": {"asset_cfg": {"joint_names": driven}}}}
    if len(arm.scales) < sum(map(len, arm.servos.values())):
        events["hold_other_joints"] = {"func": "hold_default_pose", "mode": "reset"}
    env = {
        "viewer": {"lookat": [0, 0, short(0.3 * arm.length)], "distance": short(2 * arm.length)},
        "scene": {"entities": {"robot": robot}},
        "actions": {"joint_pos": {"actuator_names": driven, "scale": scales}},
        "commands": {"target": {"site_name": patterns([arm.site])[0]}},
        "events": events,
        "rewards": {
            "near": {"params": {"std": short(0.3 * arm.length)}},
            "there": {"params": {"std": short(0.05 * arm.length)}},
        },
    }
    return {"defaults": [RECIPE_FILE.name], "env": env}
