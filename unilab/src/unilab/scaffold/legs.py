"""Finds a robot's feet, and the base that its legs hang from."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence

import mujoco
import numpy as np

from unilab.errors import ConfigError
from unisim import suggest

_GEOM = mujoco.mjtGeom


def posed(model: mujoco.MjModel, pose: Mapping[str, float]) -> mujoco.MjData:
    """Kinematics at `pose`. Other joints are at their reference, or as near as limits allow."""
    data = mujoco.MjData(model)
    for joint in range(first_joint(model), model.njnt):
        place = model.jnt_qposadr[joint]
        rest = np.clip(model.qpos0[place], *limits(model, joint))
        data.qpos[place] = pose.get(model.joint(joint).name, rest)
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    return data


def first_joint(model: mujoco.MjModel) -> int:
    """The first that is not the root's free joint."""
    return int(model.jnt_type[0] == mujoco.mjtJoint.mjJNT_FREE.value)


def limits(model: mujoco.MjModel, joint: int) -> tuple[float, float]:
    low, high = model.jnt_range[joint] if model.jnt_limited[joint] else (-np.inf, np.inf)
    return float(low), float(high)


def lineage(model: mujoco.MjModel, body: int) -> list[int]:
    """The bodies from the root down to `body`."""
    return [*lineage(model, model.body_parentid[body]), int(body)] if body else []


def joints_above(model: mujoco.MjModel, body: int) -> list[int]:
    bodies = lineage(model, body)
    joints = range(first_joint(model), model.njnt)
    return [joint for joint in joints if model.jnt_bodyid[joint] in bodies]


def axle_of(model: mujoco.MjModel, data: mujoco.MjData, geom: int) -> int | None:
    """The joint on which `geom` rolls, if it is a wheel: an endless hinge through its middle."""
    joint = joints_above(model, model.geom_bodyid[geom])[-1]
    if model.jnt_limited[joint] or model.jnt_type[joint] != mujoco.mjtJoint.mjJNT_HINGE.value:
        return None
    off_axis = np.linalg.norm(
        np.cross(data.geom_xpos[geom] - data.xanchor[joint], data.xaxis[joint])
    )
    is_round = _GEOM(model.geom_type[geom]) not in (_GEOM.mjGEOM_BOX, _GEOM.mjGEOM_CAPSULE)
    is_level = abs(data.xaxis[joint, 2]) < 0.5
    return joint if is_round and is_level and off_axis < 0.1 * model.geom_rbound[geom] else None


def lowest(model: mujoco.MjModel, data: mujoco.MjData, geom: int) -> float:
    """The height of a geom's lowest point."""
    up, size, kind = data.geom_xmat[geom, 6:], model.geom_size[geom], _GEOM(model.geom_type[geom])
    if kind == _GEOM.mjGEOM_SPHERE:
        depth = size[0]
    elif kind == _GEOM.mjGEOM_CAPSULE:
        depth = size[0] + size[1] * abs(up[2])
    elif kind == _GEOM.mjGEOM_CYLINDER:
        depth = size[0] * np.hypot(*up[:2]) + size[1] * abs(up[2])
    elif kind == _GEOM.mjGEOM_ELLIPSOID:
        depth = np.linalg.norm(size * up)
    elif kind == _GEOM.mjGEOM_BOX:
        depth = size @ abs(up)
    else:
        depth = -(_vertices(model, geom) @ up).min()
    return float(data.geom_xpos[geom, 2] - depth)


def _vertices(model: mujoco.MjModel, geom: int) -> np.ndarray:
    start, count = (a[model.geom_dataid[geom]] for a in (model.mesh_vertadr, model.mesh_vertnum))
    return np.asarray(model.mesh_vert[start : start + count])


def tip(model: mujoco.MjModel, data: mujoco.MjData, geoms: Sequence[int]) -> np.ndarray:
    """Where a foot is: a ball's centre, the far end of a shin, or the middle of a sole."""
    if (axle := axle_of(model, data, geoms[0])) is not None:
        along = (data.geom_xpos[geoms[0]] - data.xanchor[axle]) @ data.xaxis[axle]
        return np.asarray(data.xanchor[axle] + along * data.xaxis[axle])
    ends = []
    for geom in geoms:
        kind, half = _GEOM(model.geom_type[geom]), model.geom_size[geom]
        if kind == _GEOM.mjGEOM_SPHERE:
            points = np.zeros((1, 3))
        elif kind in (_GEOM.mjGEOM_CAPSULE, _GEOM.mjGEOM_CYLINDER):
            points = np.array([[0, 0, half[1]], [0, 0, -half[1]]])
        elif kind in (_GEOM.mjGEOM_BOX, _GEOM.mjGEOM_ELLIPSOID):
            points = half * np.array(list(itertools.product((-1, 1), repeat=3)))
        else:
            points = _vertices(model, geom)
        ends.append(data.geom_xpos[geom] + points @ data.geom_xmat[geom].reshape(3, 3).T)
    points, joints = np.concatenate(ends), joints_above(model, model.geom_bodyid[geoms[0]])
    if len(joints) > 4:  # An ankle.
        return np.asarray(points[points[:, 2] < points[:, 2].min() + 0.01].mean(axis=0))
    reach = np.linalg.norm(points - data.xanchor[joints[-1]], axis=1)
    return np.asarray(points[reach >= 0.95 * reach.max()].mean(axis=0))


def low_ends(model: mujoco.MjModel, pose: Mapping[str, float]) -> list[list[int]]:
    """The geoms at the end of each limb that reaches down, unlike an arm, a head or a tail."""
    data, moving = posed(model, pose), np.unique(model.body_weldid)
    ends = set(moving) - set(model.body_weldid[model.body_parentid[moving]])
    ends = {body for body in ends if len(joints_above(model, body)) > 1}
    feet = [_foot_of(model, data, model.body_weldid == body) for body in sorted(ends)]
    base = data.subtree_com[1, 2]
    depths = [base - lowest(model, data, foot[0]) if foot else 0 for foot in feet]
    enough = max(0.7 * max(depths, default=0), 0)
    return [foot for foot, depth in zip(feet, depths, strict=True) if depth > enough]


def find_feet(
    model: mujoco.MjModel, pose: Mapping[str, float], named: Sequence[str] | None
) -> list[list[str]]:
    """The geoms of each foot. `named` has a body or a geom for each."""
    data = posed(model, pose)
    feet = [_named_foot(model, data, name) for name in named] if named else low_ends(model, pose)
    names = [[model.geom(geom).name for geom in foot] for foot in feet]
    if len(feet) < 2 or len(feet) % 2:
        found = ", ".join(model.body(model.geom_bodyid[foot[0]]).name for foot in feet)
        raise ConfigError(
            f"A walking robot has pairs of feet, but {len(feet)} were found{found and ': '}{found}."
            " A foot is a geom that collides, at the low end of a limb of two joints or more, with"
            " z up. Name each with --feet, or another axis with --up. For an arm, give --hand."
        )
    limbs = [model.body_weldid[model.geom_bodyid[foot[0]]] for foot in feet]
    for limb in limbs:
        if limbs.count(limb) > 1:
            raise ConfigError(f"--feet: two are on '{model.body(limb).name}'. Name one for a leg.")
    return names


def _named_foot(model: mujoco.MjModel, data: mujoco.MjData, name: str) -> list[int]:
    bodies, geoms = (
        [view(i).name for i in range(count)]
        for view, count in ((model.body, model.nbody), (model.geom, model.ngeom))
    )
    if name in bodies:
        body = bodies.index(name)
        below = np.array([body in lineage(model, other) for other in range(model.nbody)])
        foot = _foot_of(model, data, below & (model.body_weldid == model.body_weldid[body]))
    elif name and name in geoms:
        foot = [geoms.index(name)]
    else:
        hint = suggest(name, filter(None, [*bodies[1:], *geoms]))
        raise ConfigError(f"--feet: there is no body or geom '{name}'. {hint}")
    if not foot:
        raise ConfigError(f"--feet: body '{name}' has no geom that collides. Give it one.")
    if not joints_above(model, model.geom_bodyid[foot[0]]):
        raise ConfigError(f"--feet: '{name}' is fixed to the base, so it cannot step.")
    return foot


def _foot_of(model: mujoco.MjModel, data: mujoco.MjData, bodies: np.ndarray) -> list[int]:
    """The geoms to stand on, among those of `bodies`, a mask of one rigid part."""
    solid = (model.geom_contype | model.geom_conaffinity) != 0
    geoms = [int(geom) for geom in np.flatnonzero(solid & bodies[model.geom_bodyid])]
    joints = joints_above(model, model.geom_bodyid[geoms[0]]) if geoms else []
    if not joints:
        return geoms
    if len(joints) > 4:  # An ankle, with a sole.
        floor = min(lowest(model, data, geom) for geom in geoms)
        return [geom for geom in geoms if lowest(model, data, geom) < floor + 0.01]

    def reach(geom: int) -> float:
        # A shin often ends inside the ball of its foot, or pokes just through it.
        ball = model.geom_size[geom, 0] * (model.geom_type[geom] == _GEOM.mjGEOM_SPHERE.value)
        return float(np.linalg.norm(tip(model, data, [geom]) - data.xanchor[joints[-1]]) + 2 * ball)

    return [max(geoms, key=reach)]


def find_base(model: mujoco.MjModel, feet: Sequence[Sequence[str]]) -> str:
    """The last body that every leg hangs from, among those that are fixed to the root."""
    lines = [lineage(model, model.geom(foot[0]).bodyid[0]) for foot in feet]
    shared = [b for b in lines[0] if model.body_weldid[b] == 1 and all(b in ln for ln in lines)]
    return str(model.body(shared[-1]).name)
