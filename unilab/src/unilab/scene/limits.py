"""Holds a config against the limits in its model, so that neither overrides the other unseen."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import mujoco

from unilab.errors import ConfigError, UnilabWarning

_TRANSMISSIONS = {
    mujoco.MjsJoint: (mujoco.mjtTrn.mjTRN_JOINT, mujoco.mjtTrn.mjTRN_JOINTINPARENT),
    mujoco.MjsTendon: (mujoco.mjtTrn.mjTRN_TENDON,),
    mujoco.MjsSite: (mujoco.mjtTrn.mjTRN_SITE,),
}
_ENDLESS = (-math.inf, math.inf)
_SLACK = 1e-4
"""A limit that was typed with fewer digits is still the same limit."""


def actuators_on(spec: mujoco.MjSpec, driven: Any) -> list[mujoco.MjsActuator]:
    """Those of a joint, tendon or site."""
    kinds = _TRANSMISSIONS[type(driven)]
    return [a for a in spec.actuators if a.target == driven.name and a.trntype in kinds]


def _bounds(limited: int, bounds: Sequence[float]) -> tuple[float, float]:
    low, high = map(float, bounds)
    return (low, high) if limited != mujoco.mjtLimited.mjLIMITED_FALSE and low < high else _ENDLESS


def _largest(limited: int, bounds: Sequence[float]) -> float:
    return max(map(abs, _bounds(limited, bounds)))


def _clear_effort_limit(joint: mujoco.MjsJoint) -> None:
    joint.actfrclimited, joint.actfrcrange = mujoco.mjtLimited.mjLIMITED_AUTO, (0, 0)


def take_effort_limit(spec: mujoco.MjSpec, joint: mujoco.MjsJoint) -> float:
    """The most that the model lets act on `joint`, which then has no limit of its own."""
    efforts = []
    for actuator in actuators_on(spec, joint):
        most = _largest(actuator.forcelimited, actuator.forcerange)
        if not actuator.biasprm.any() and actuator.gainprm[0]:
            control = _largest(actuator.ctrllimited, actuator.ctrlrange)
            most = min(most, control * abs(actuator.gainprm[0]))
        efforts.append(most * abs(actuator.gear[0]))
    own = _largest(joint.actfrclimited, joint.actfrcrange)
    _clear_effort_limit(joint)
    return min(own, sum(efforts) or math.inf)


def warn_of_raised_efforts(models: Mapping[str, float], configured: float | None) -> None:
    """`models` has the model's limit for each joint of one actuator config."""
    limit = math.inf if configured is None else configured
    if raised := {name: most for name, most in models.items() if limit > most * (1 + _SLACK)}:
        listed = ", ".join(f"'{name}' to {most:g}" for name, most in raised.items())
        given = "no effort_limit" if configured is None else f"an effort_limit of {configured:g}"
        warnings.warn(
            f"The model limits the effort of {listed}, but the configured actuator has {given},"
            " and that is what acts. Set effort_limit to what the motor gives.",
            UnilabWarning,
            stacklevel=1,
        )


def move_effort_limit_to_actuator(spec: mujoco.MjSpec, joint: mujoco.MjsJoint) -> None:
    """MuJoCo applies a joint's limit after `actuator_force`, which would not be what acts."""
    low, high = _bounds(joint.actfrclimited, joint.actfrcrange)
    if math.isinf(high) or joint.actgravcomp:
        return
    actuators = actuators_on(spec, joint)
    if len(actuators) == 1 and (gear := actuators[0].gear[0]):
        (actuator,) = actuators
        low, high = sorted((low / gear, high / gear))
        own_low, own_high = _bounds(actuator.forcelimited, actuator.forcerange)
        actuator.forcelimited, actuator.forcerange = True, (max(low, own_low), min(high, own_high))
        _clear_effort_limit(joint)


def disarm_tendon_actuators(
    spec: mujoco.MjSpec, replaced: Sequence[str], configured: Sequence[str]
) -> None:
    """Those that pull on the joints `replaced` would fight the configured actuators.

    They keep their place among the controls, which stored runs rely on, and give no force.
    Those of the tendons `configured` are wanted.
    """
    for actuator in spec.actuators:
        tendon = actuator.trntype == mujoco.mjtTrn.mjTRN_TENDON and spec.tendon(actuator.target)
        pulled = [w.target.name for w in tendon.path if _wraps_joint(w)] if tendon else []
        shared = [name for name in pulled if name in replaced]
        if shared and actuator.target not in configured:
            actuator.forcelimited, actuator.forcerange = True, (-1e-12, 1e-12)
            warnings.warn(
                f"The model's actuator '{actuator.name}' pulls on '{shared[0]}' through the tendon"
                f" '{actuator.target}'. The configured actuator replaces it, so it gives no force.",
                UnilabWarning,
                stacklevel=1,
            )


def _wraps_joint(wrap: mujoco.MjsWrap) -> bool:
    return bool(wrap.type == mujoco.mjtWrap.mjWRAP_JOINT)


def default_pose_within_limits(
    spec: mujoco.MjSpec, given: Mapping[str, float], enforce: bool
) -> dict[str, float]:
    """`given`, and the nearest limit for each joint whose own default is outside of its range."""
    joints = [joint for joint in spec.joints if joint.type != mujoco.mjtJoint.mjJNT_FREE]
    root_numbers = 7 * (len(spec.joints) - len(joints))
    keyed = list(spec.keys[0].qpos)[root_numbers:] if spec.keys else []
    pose, notes = dict(given), []
    for i, joint in enumerate(joints):
        in_degrees = joint.type == mujoco.mjtJoint.mjJNT_HINGE and joint.compiler.degree
        unit = math.radians(1) if in_degrees else 1
        low, high = (unit * limit for limit in _bounds(joint.limited, joint.range))
        value = given.get(joint.name, keyed[i] if i < len(keyed) else unit * joint.ref)
        if low - _SLACK <= value <= high + _SLACK:
            continue
        note = (
            f"The default of '{joint.name}', {value:g}, is outside its range, {low:g} to {high:g}"
        )
        if not enforce:
            notes.append(f"{note}, so it jumps at each reset.")
        elif joint.name in given:
            raise ConfigError(f"{note}. Correct init_state.joint_pos, whose angles are in radians.")
        else:
            pose[joint.name] = min(max(value, low), high)
            notes.append(f"{note}, so it starts at {pose[joint.name]:g}.")
    if notes:
        advice = "Give a default within the range, in init_state.joint_pos."
        warnings.warn(" ".join([*notes, advice]), UnilabWarning, stacklevel=1)
    return pose
