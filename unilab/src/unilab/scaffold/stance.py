"""Works out how a robot stands."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from unilab.errors import ConfigError
from unilab.scaffold.legs import axle_of, first_joint, joints_above, limits, lowest, posed, tip
from unilab.scaffold.model import compile_model
from unilab.scene.patterns import match_values
from unilab.training.symmetry import AsymmetryError
from unilab.training.symmetry.joints import pair_joints

_SIDES = {2: ("",), 4: ("front_", "rear_"), 6: ("front_", "middle_", "rear_")}


@dataclass
class Leg:
    site: str
    geoms: Sequence[str]
    joints: list[str]
    offset: float
    """Of its swing, as a share of a stride."""
    wheel: str | None = None
    """The joint on which the foot rolls, which is not among `joints`."""


@dataclass
class Stance:
    pose: dict[str, float]
    source: str
    height: float
    """Of the base."""
    foot_height: float
    """Of a foot's site."""
    faults: list[str]
    """What is amiss with the pose."""


def add_legs(
    spec: mujoco.MjSpec, feet: Sequence[Sequence[str]], pose: Mapping[str, float]
) -> list[Leg]:
    """Puts a site on each foot. Neighbours swing in turn, which for four legs is a trot."""
    model = compile_model(spec)
    data = posed(model, pose)
    tips = [tip(model, data, [model.geom(name).id for name in foot]) for foot in feet]
    by_side = np.argsort([-place[1] for place in tips], kind="stable").reshape(2, -1)
    rows = _SIDES.get(len(feet)) or [f"pair{i}_" for i in range(len(feet) // 2)]
    legs = {}
    for side, (label, ids) in enumerate(zip(("left", "right"), by_side, strict=True)):
        for row, i in enumerate(sorted(ids, key=lambda i: -tips[i][0])):
            body, name = data.body(model.geom(feet[i][0]).bodyid[0]), f"{rows[row]}{label}_foot"
            while spec.site(name) is not None:
                name += "_"
            place = (tips[i] - body.xpos) @ body.xmat.reshape(3, 3)
            spec.body(body.name).add_site(name=name, pos=place.round(6), group=5)
            joints = [model.joint(j).name for j in joints_above(model, body.id)]
            rolls = len(joints) > 1 and axle_of(model, data, model.geom(feet[i][0]).id) is not None
            wheel = joints.pop() if rolls else None
            legs[row, side] = Leg(name, feet[i], joints, (row + side) % 2 / 2, wheel)
    return [legs[key] for key in sorted(legs)]


def faces_sideways(model: mujoco.MjModel, legs: Sequence[Leg]) -> bool:
    """Whether each leg has more hinges about x than about y, so that it swings along y."""
    data = posed(model, {})
    axes = [np.array([data.joint(name).xaxis for name in leg.joints]) for leg in legs]
    counts = [(abs(each) > 0.7).sum(axis=0) for each in axes]
    return not _sprawls(data, legs[0]) and all(x > y for x, y, _ in counts)


def leg_length(model: mujoco.MjModel, legs: Sequence[Leg]) -> float:
    """From the hip to the foot along the leg, seen from the side unless the legs sprawl."""
    data, lengths = posed(model, {}), []
    for leg in legs:
        points = np.array(
            [*(data.joint(j).xanchor for j in _from_hip(data, leg)), data.site(leg.site).xpos]
        )
        axes = slice(None) if _sprawls(data, leg) else slice(None, None, 2)
        lengths.append(path_length(points[:, axes]))
    if np.mean(lengths) < 0.01:
        raise ConfigError(f"The leg of '{legs[0].geoms[0]}' is under 1 cm long. Use metres.")
    return float(np.mean(lengths))


def _from_hip(data: mujoco.MjData, leg: Leg) -> list[str]:
    """The leg's joints from the first that swings it forward."""
    swings = [abs(data.joint(name).xaxis[0]) < 0.7 for name in leg.joints]
    return leg.joints[swings.index(True) if any(swings) else 0 :]


def _sprawls(data: mujoco.MjData, leg: Leg) -> bool:
    return len(leg.joints) <= 4 and abs(data.joint(leg.joints[0]).xaxis[2]) > 0.7


def given_pose(model: mujoco.MjModel, by_pattern: Mapping[str, float]) -> dict[str, float]:
    """The user's angles, by joint."""
    names = [model.joint(i).name for i in range(first_joint(model), model.njnt)]
    given = match_values(by_pattern, names, "joint")
    for name, angle in given.items():
        low, high = limits(model, model.joint(name).id)
        if not low <= angle <= high:
            raise ConfigError(
                f"{angle:g} is outside the range of '{name}', {low:g} to {high:g}. Angles are in"
                " radians."
            )
    return given


def rounded_pose(model: mujoco.MjModel, data: mujoco.MjData) -> dict[str, float]:
    """The position of every joint, to three decimals and within its range."""
    pose = {}
    for joint in range(first_joint(model), model.njnt):
        rounded = np.clip(round(data.joint(joint).qpos[0], 3), *limits(model, joint))
        pose[model.joint(joint).name] = float(rounded) + 0.0
    return pose


def find_stance(
    model: mujoco.MjModel,
    legs: Sequence[Leg],
    keyframes: Mapping[str, Mapping[str, float]],
    given: Mapping[str, float],
) -> Stance:
    """From a keyframe in which it stands with bent knees, or else with its feet under its hips."""
    length = leg_length(model, legs)
    for name in keyframes:
        if _stands(model, legs, keyframes[name], length):
            pose, source = dict(keyframes[name]), f"keyframe '{name}'"
            break
    else:
        pose, source = _crouch(model, legs, length), "feet under the hips"
    data = posed(model, {**_balanced(model, pose), **given})
    pose = {**rounded_pose(model, data), **given}
    soles = _soles(model, data, legs)
    if soles.min() >= 0:
        raise ConfigError("Its feet are not below its base. Give a standing pose with --pose.")
    sites = np.array([data.site(leg.site).xpos[2] for leg in legs])
    source += ", and --pose" * bool(given)
    height, foot_height = -float(soles.min()), max(float((sites - soles).mean()), 0)
    return Stance(pose, source, height, foot_height, _faults(model, data, legs, length))


def _faults(
    model: mujoco.MjModel, data: mujoco.MjData, legs: Sequence[Leg], length: float
) -> list[str]:
    rest, faults = posed(model, {}), []
    if max(_straightness(data, leg) for leg in legs) > 0.985:
        faults.append("its knees are not bent")
    if np.ptp(_soles(model, data, legs)) > 0.05 * length:
        faults.append("its feet are not at one height")
    soles = [leg.site for leg in legs if _ankle(rest, leg)]
    if any(rest.site(site).xmat[6:] @ data.site(site).xmat[6:] < 0.995 for site in soles):
        faults.append("its soles are not flat")
    return faults


def _ankle(data: mujoco.MjData, leg: Leg) -> str | None:
    """Of a leg with a sole, the last joint that tips it forward."""
    pitching = [name for name in leg.joints if abs(data.joint(name).xaxis[1]) > 0.7]
    return pitching[-1] if len(leg.joints) > 4 and len(pitching) > 2 and not leg.wheel else None


def _corners(data: mujoco.MjData, leg: Leg) -> np.ndarray:
    """The hip, the knee, and the ankle or else the foot."""
    if not (ankle := _ankle(data, leg)):
        joints = [data.joint(name).xanchor for name in _from_hip(data, leg)]
        return np.array([*joints, data.site(leg.site).xpos])
    joints = leg.joints[: leg.joints.index(ankle) + 1]
    return np.array([j.xanchor for j in map(data.joint, joints) if abs(j.xaxis[1]) > 0.7])


def _straightness(data: mujoco.MjData, leg: Leg) -> float:
    """One for a straight leg, and less for a bent one."""
    corners = _corners(data, leg)[:, slice(None) if _sprawls(data, leg) else slice(None, None, 2)]
    return float(np.linalg.norm(corners[-1] - corners[0]) / path_length(corners))


def path_length(points: np.ndarray) -> float:
    return float(np.linalg.norm(np.diff(points, axis=0), axis=1).sum())


def _balanced(model: mujoco.MjModel, pose: Mapping[str, float]) -> Mapping[str, float]:
    """The mean of `pose` and its mirror image, if the two are nearly the same.

    A few millimetres between left and right would otherwise rule out symmetry, by way of the pose.
    """
    ids = {model.joint(joint).name: joint for joint in range(1, model.njnt)}
    try:
        mirror = pair_joints(model, 1, ids)
    except AsymmetryError:
        return pose
    angles = posed(model, pose).qpos[7:]
    image = angles[mirror.index.tolist()] * mirror.sign.tolist()
    if abs(angles - image).max() > 0.1:
        return pose
    return dict(zip(ids, (angles + image) / 2, strict=True))


def _soles(model: mujoco.MjModel, data: mujoco.MjData, legs: Sequence[Leg]) -> np.ndarray:
    return np.array([min(lowest(model, data, model.geom(g).id) for g in leg.geoms) for leg in legs])


def _stands(
    model: mujoco.MjModel, legs: Sequence[Leg], pose: Mapping[str, float], length: float
) -> bool:
    data = posed(model, pose)
    hips = np.array([data.joint(_from_hip(data, leg)[0]).xanchor for leg in legs])
    reach = hips - [data.site(leg.site).xpos for leg in legs]
    level = np.ptp(_soles(model, data, legs)) < 0.05 * length
    bent = max(_straightness(data, leg) for leg in legs) < 0.98
    return bool(level and bent and reach[:, 2].min() > 0.45 * length)


def _crouch(model: mujoco.MjModel, legs: Sequence[Leg], length: float) -> dict[str, float]:
    # Heavier animals stand straighter, since weight grows faster than strength. So do robots.
    share = np.clip(0.7 * (model.body_mass.sum() / 13) ** 0.13, 0.7, 0.85)
    rest = posed(model, {})
    pose: dict[str, float] = {}
    hips = np.array([rest.joint(_from_hip(rest, leg)[0]).xanchor for leg in legs])
    for leg, hip in zip(legs, hips, strict=True):
        foot = rest.site(leg.site).xpos
        if _sprawls(rest, leg):
            target, weights = [*foot[:2], hips[:, 2].mean() - 0.4 * length], [0.05, 0.05, 1]
        elif _ankle(rest, leg):  # Only the part above the ankle folds.
            corners = _corners(rest, leg)
            ankle = corners[0] - [0, 0, 0.95 * path_length(corners[:, ::2])]
            target, weights = foot + (ankle - corners[-1]) * [1, 0, 1], [1, 1, 1]
        else:
            target, weights = [hip[0], foot[1], hips[:, 2].mean() - share * length], [1, 1, 1]
        pose |= _reach(model, leg, np.array(target), np.array(weights) / length)
    return pose


def _reach(
    model: mujoco.MjModel, leg: Leg, target: np.ndarray, weights: np.ndarray
) -> dict[str, float]:
    """The leg's angles nearest to the model's own that put its foot at `target`."""
    data, site = posed(model, {}), model.site(leg.site).id
    ids = [model.joint(name).id for name in leg.joints]
    places, dofs = model.jnt_qposadr[ids], model.jnt_dofadr[ids]
    low, high = np.array([limits(model, joint) for joint in ids]).T
    margin = np.where(np.isfinite(low), 0.05 * (high - low), 0)
    rest, level = data.qpos[places], data.site_xmat[site].reshape(3, 3).copy()
    flat = float(len(ids) > 4)  # A sole stays level, and a wheel that steers stays upright.
    has_ankle = _ankle(data, leg) is not None
    forward = data.xaxis[ids, 1]
    jacobian, tries = np.zeros((6, model.nv)), []
    for swing, bend in itertools.product((0.5, -0.5), (-1, 1)):
        angles = rest + swing * forward
        angles[np.flatnonzero(abs(forward) > 0.7)[1:2]] += bend
        for _ in range(60):
            data.qpos[places] = angles = angles.clip(low + margin, high - margin)
            mujoco.mj_kinematics(model, data)
            mujoco.mj_comPos(model, data)
            mujoco.mj_jacSite(model, data, jacobian[:3], jacobian[3:], site)
            turn = np.cross(data.site_xmat[site].reshape(3, 3).T, level.T).sum(axis=0) / 2
            scale = np.r_[weights, flat, flat * (not leg.wheel), flat]
            error = np.r_[target - data.site_xpos[site], turn] * scale
            slope = jacobian[:, dofs] * scale[:, None]
            step = np.linalg.solve(slope.T @ slope + 0.003 * np.eye(len(ids)), slope.T @ error)
            angles = angles + step.clip(-0.3, 0.3)
        angles = data.qpos[places]
        # Where both bends are as near, a knee points backwards, unless the leg has an ankle.
        corners = _corners(data, leg)
        ahead = np.sign(corners[-2, 0] - corners[-1, 0]) * (-1 if has_ankle else 1)
        cost = 100 * np.linalg.norm(error) + np.linalg.norm(angles - rest) + 0.01 * ahead
        tries.append((cost, angles.tolist()))
    return dict(zip(leg.joints, min(tries)[1], strict=True))
