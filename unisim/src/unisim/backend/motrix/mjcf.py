"""Writes a compiled model as flat MJCF, so that Motrix infers and inherits nothing.

Elements are named by kind and number, as in `body3`, since not all of the scene's have a name.
"""

from __future__ import annotations

from typing import Any
from xml.etree import ElementTree as ET

import mujoco
import numpy as np

_Joint, _Equality = mujoco.mjtJoint, mujoco.mjtEq
_TOUCH = mujoco.mjtSensor.mjSENS_TOUCH.value
_SIZES = {"sphere": 1, "capsule": 2, "cylinder": 2, "box": 3, "ellipsoid": 3}
_SURFACE = ("contype", "conaffinity", "condim", "priority", "friction", "solref", "solimp")


def flat_mjcf(m: mujoco.MjModel) -> str:
    """Everything that bears on motion, the sites and touch sensors. Height fields are stand-ins."""
    root = ET.Element("mujoco")
    _add(root, "compiler", angle="radian")
    _add(root, "option", timestep=m.opt.timestep, gravity=m.opt.gravity)
    assets, bodies = _add(root, "asset"), [_add(root, "worldbody")]
    for i in range(1, m.nbody):
        bodies.append(_add_body(bodies[m.body_parentid[i]], m, i))
    for i in range(m.njnt):
        _add_joint(bodies[m.jnt_bodyid[i]], m, i)
    for i, name in enumerate(anchors(m)):
        if name == f"anchor{i}":
            _add(
                bodies[i], "body", name=name, pos=m.jnt_pos[m.body_jntadr[i] + m.body_jntnum[i] - 1]
            )
    for i in np.flatnonzero(m.geom_contype | m.geom_conaffinity).tolist():
        _add_geom(bodies[m.geom_bodyid[i]], assets, m, i)
    touches, sensors = np.flatnonzero(m.sensor_type == _TOUCH).tolist(), _add(root, "sensor")
    for i in touches:
        _add(sensors, "touch", name=f"sensor{i}", site=f"site{m.sensor_objid[i]}")
    for i in range(m.nsite):
        kind, frame = _kind(m.site_type[i]), {"pos": m.site_pos[i], "quat": m.site_quat[i]}
        if i in m.sensor_objid[touches]:
            frame |= {"type": kind, "size": m.site_size[i, : _SIZES[kind]]}
        _add(bodies[m.site_bodyid[i]], "site", name=f"site{i}", **frame)
    actuators, contact, equality = (_add(root, tag) for tag in ("actuator", "contact", "equality"))
    for i in range(m.neq):
        _add_equality(equality, m, i)
    for i in range(m.nu):
        _add_actuator(actuators, m, i)
    for signature in m.exclude_signature:
        _add(contact, "exclude", body1=f"body{signature >> 16}", body2=f"body{signature & 0xFFFF}")
    return ET.tostring(root, encoding="unicode")


def anchors(m: mujoco.MjModel) -> list[str]:
    """For each body, the link that marks the joint which it and all bodies welded to it hang from.

    That point is the origin of Motrix's own rigid body. It applies external forces there, and gets
    the velocity of any other point wrong: it subtracts what the rotation adds.
    """
    names = []
    for i, weld in enumerate(m.body_weldid):
        if not m.body_jntnum[weld]:
            names.append(f"body{i}")
        elif m.jnt_pos[m.body_jntadr[weld] + m.body_jntnum[weld] - 1].any():
            names.append(f"anchor{weld}")
        else:
            names.append(f"body{weld}")
    return names


def _add(parent: ET.Element, tag: str, **attributes: Any) -> ET.Element:
    text = {
        key: value if isinstance(value, str) else " ".join(map(repr, np.ravel(value).tolist()))
        for key, value in attributes.items()
        if value is not None
    }
    return ET.SubElement(parent, tag, text)


def _kind(shape: int) -> str:
    return str(mujoco.mjtGeom(shape).name.removeprefix("mjGEOM_").lower())


def _add_body(parent: ET.Element, m: mujoco.MjModel, i: int) -> ET.Element:
    body = _add(
        parent,
        "body",
        name=f"body{i}",
        pos=m.body_pos[i],
        quat=m.body_quat[i],
        mocap="true" if m.body_mocapid[i] >= 0 else None,
        gravcomp=m.body_gravcomp[i],
    )
    _add(
        body,
        "inertial",
        pos=m.body_ipos[i],
        quat=m.body_iquat[i],
        mass=m.body_mass[i],
        diaginertia=m.body_inertia[i],
    )
    return body


def _add_joint(body: ET.Element, m: mujoco.MjModel, i: int) -> None:
    if m.jnt_type[i] == _Joint.mjJNT_FREE:
        _add(body, "freejoint", name=f"joint{i}")
        return
    dof, adr = m.jnt_dofadr[i], m.jnt_qposadr[i]
    _add(
        body,
        "joint",
        name=f"joint{i}",
        type="hinge" if m.jnt_type[i] == _Joint.mjJNT_HINGE else "slide",
        pos=m.jnt_pos[i],
        axis=m.jnt_axis[i],
        ref=m.qpos0[adr],
        range=m.jnt_range[i] if m.jnt_limited[i] else None,
        solreflimit=m.jnt_solref[i],
        solimplimit=m.jnt_solimp[i],
        stiffness=m.jnt_stiffness[i],
        springref=m.qpos_spring[adr],
        damping=m.dof_damping[dof],
        armature=m.dof_armature[dof],
        frictionloss=m.dof_frictionloss[dof],
        solreffriction=m.dof_solref[dof],
        solimpfriction=m.dof_solimp[dof],
    )


def _add_geom(body: ET.Element, assets: ET.Element, m: mujoco.MjModel, i: int) -> None:
    kind, name = _kind(m.geom_type[i]), f"geom{i}"
    data = m.geom_dataid[i]
    shape: dict[str, Any]
    if kind == "mesh":
        vertices = m.mesh_vert[m.mesh_vertadr[data] :][: m.mesh_vertnum[data]]
        _add(assets, "mesh", name=name, vertex=vertices)
        shape = {"mesh": name}
    elif kind == "hfield":
        size = m.hfield_size[data]
        _add(assets, "hfield", name=name, size=size, nrow=2, ncol=2, elevation=(0, 0, 0, 1))
        shape = {"hfield": name}
    else:
        shape = {"size": (0, 0, 1) if kind == "plane" else m.geom_size[i, : _SIZES[kind]]}
    _add(
        body,
        "geom",
        name=name,
        type=kind,
        pos=m.geom_pos[i],
        quat=m.geom_quat[i],
        **shape,
        **{key: getattr(m, f"geom_{key}")[i] for key in _SURFACE},
    )


def _add_actuator(parent: ET.Element, m: mujoco.MjModel, i: int) -> None:
    joint, gear = m.actuator_trnid[i, 0], m.actuator_gear[i, 0]
    forces = m.actuator_forcerange[i] if m.actuator_forcelimited[i] else None
    if m.jnt_actfrclimited[joint] and gear:  # Motrix reads a joint's limit, but does not apply it.
        limits = np.sort(m.jnt_actfrcrange[joint] / gear)
        forces = limits if forces is None else forces.clip(*limits)
    _add(
        parent,
        "general",
        name=f"actuator{i}",
        joint=f"joint{joint}",
        gear=gear,
        gainprm=m.actuator_gainprm[i, :3],
        biastype="affine",
        biasprm=m.actuator_biasprm[i, :3] * (m.actuator_biastype[i] != 0),
        ctrlrange=m.actuator_ctrlrange[i] if m.actuator_ctrllimited[i] else None,
        forcerange=forces,
    )


def _add_equality(parent: ET.Element, m: mujoco.MjModel, i: int) -> None:
    kind, data = _Equality(m.eq_type[i]).name.removeprefix("mjEQ_").lower(), m.eq_data[i]
    on_sites = m.eq_objtype[i] == mujoco.mjtObj.mjOBJ_SITE
    ends = "joint" if kind == "joint" else "site" if on_sites else "body"
    terms: dict[str, Any] = {f"{ends}1": f"{ends}{m.eq_obj1id[i]}"}
    if m.eq_obj2id[i] >= (ends == "body"):  # Else the other end is the world.
        terms[f"{ends}2"] = f"{ends}{m.eq_obj2id[i]}"
    if kind == "joint":
        terms["polycoef"] = data[:5]
    elif not on_sites:
        terms["anchor"] = data[:3]
    if kind == "weld":
        terms |= {"torquescale": data[10], "relpose": None if on_sites else data[3:10]}
    _add(parent, kind, solref=m.eq_solref[i], solimp=m.eq_solimp[i], **terms)
