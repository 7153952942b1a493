"""Reads a compiled model into a `SceneInfo`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import mujoco

from unisim.scene.declarations import CONTACT_FIELDS, CONTACT_REDUCTIONS, ObjectRef
from unisim.scene.info import (
    ActuatorInfo,
    BodyInfo,
    EntityInfo,
    FrameInfo,
    JointInfo,
    NameInfo,
    SceneInfo,
    SensorInfo,
)


def describe(model: mujoco.MjModel, entity_names: Sequence[str]) -> SceneInfo:
    """The metadata of `model`, whose first keyframe is its default state."""
    joints = tuple(_joint(model, i) for i in range(model.njnt))
    sensors = (_sensor(model, i) for i in range(model.nsensor))
    return SceneInfo(
        nq=model.nq,
        nv=model.nv,
        timestep=float(model.opt.timestep),
        bodies=tuple(
            BodyInfo(name=b.name, parent=int(b.parentid[0]), mass=float(b.mass[0]))
            for b in map(model.body, range(model.nbody))
        ),
        joints=joints,
        geoms=_frames(map(model.geom, range(model.ngeom))),
        sites=_frames(map(model.site, range(model.nsite))),
        actuators=tuple(_actuator(model, i) for i in range(model.nu)),
        sensors={sensor.name: sensor for sensor in sensors if sensor.name},
        entities={name: _entity(model, joints, name) for name in entity_names},
        tendons=_names(model.tendon, model.ntendon),
        pairs=_names(model.pair, model.npair),
        cameras=_names(model.camera, model.ncam),
        lights=_names(model.light, model.nlight),
        materials=_names(model.material, model.nmat),
        textures=_names(model.texture, model.ntex),
    )


def _label(enum: Any, value: int) -> str:
    return str(enum(int(value)).name.split("_", 1)[1].lower())


def _bounds(limited: bool, values: Sequence[float]) -> tuple[float, float]:
    return (float(values[0]), float(values[1])) if limited else (-math.inf, math.inf)


def _span(ids: Iterable[int]) -> range:
    found = list(ids)
    return range(found[0], found[-1] + 1) if found else range(0)


def _names(view: Callable[[int], Any], count: int) -> tuple[NameInfo, ...]:
    return tuple(NameInfo(name=view(i).name) for i in range(count))


def _frames(views: Iterable[Any]) -> tuple[FrameInfo, ...]:
    return tuple(FrameInfo(name=view.name, body=int(view.bodyid[0])) for view in views)


def _joint(model: mujoco.MjModel, i: int) -> JointInfo:
    kind: Any = _label(mujoco.mjtJoint, model.jnt_type[i])
    adr = int(model.jnt_qposadr[i])
    return JointInfo(
        name=model.joint(i).name,
        kind=kind,
        body=int(model.jnt_bodyid[i]),
        qpos_adr=adr,
        qvel_adr=int(model.jnt_dofadr[i]),
        limits=_bounds(model.jnt_limited[i], model.jnt_range[i]),
        default_pos=tuple(model.key_qpos[0, adr : adr + (7 if kind == "free" else 1)].tolist()),
    )


def _actuator(model: mujoco.MjModel, i: int) -> ActuatorInfo:
    gain = float(model.actuator_gainprm[i, 0])
    offset, spring, damper = model.actuator_biasprm[i, :3].tolist()
    bias = _label(mujoco.mjtBias, model.actuator_biastype[i])
    kind: Literal["position", "velocity", "motor", "other"] = "other"
    if (
        _label(mujoco.mjtGain, model.actuator_gaintype[i]) == "fixed"
        and _label(mujoco.mjtDyn, model.actuator_dyntype[i]) == "none"
    ):
        if bias == "none" and gain == 1:
            kind = "motor"
        elif bias == "affine" and offset == 0 and spring == -gain:
            kind = "position"
        elif bias == "affine" and offset == spring == 0 and damper == -gain:
            kind = "velocity"
    driven = {_label(mujoco.mjtTrn, model.actuator_trntype[i]): int(model.actuator_trnid[i, 0])}
    return ActuatorInfo(
        name=model.actuator(i).name,
        kind=kind,
        joint=driven.get("joint"),
        tendon=driven.get("tendon"),
        site=driven.get("site"),
        gear=float(model.actuator_gear[i, 0]),
        stiffness=gain if kind == "position" else 0.0,
        damping=-damper if kind in ("position", "velocity") else 0.0,
        ctrl_range=_bounds(model.actuator_ctrllimited[i], model.actuator_ctrlrange[i]),
        force_range=_bounds(model.actuator_forcelimited[i], model.actuator_forcerange[i]),
        default_ctrl=float(model.key_ctrl[0, i]),
    )


def _sensor(model: mujoco.MjModel, i: int) -> SensorInfo:
    kind = _label(mujoco.mjtSensor, model.sensor_type[i])

    def ref(obj_type: int, obj_id: int) -> ObjectRef | None:
        if obj_id < 0:
            return None
        label = _label(mujoco.mjtObj, obj_type)
        name = mujoco.mj_id2name(model, int(obj_type), int(obj_id))
        return ObjectRef("subtree" if kind == "contact" and label == "xbody" else label, name)

    contact: dict[str, Any] = {}
    if kind == "contact":
        bits, reduce, slots = model.sensor_intprm[i].tolist()
        contact = {
            "contact_fields": tuple(f for k, f in enumerate(CONTACT_FIELDS) if bits >> k & 1),
            "contact_reduce": CONTACT_REDUCTIONS[reduce],
            "contact_slots": slots,
        }
    return SensorInfo(
        name=model.sensor(i).name,
        kind=kind,
        adr=int(model.sensor_adr[i]),
        width=int(model.sensor_dim[i]),
        obj=ref(model.sensor_objtype[i], model.sensor_objid[i]),
        ref=ref(model.sensor_reftype[i], model.sensor_refid[i]),
        cutoff=float(model.sensor_cutoff[i]),
        reads_forces=_label(mujoco.mjtStage, model.sensor_needstage[i]) == "acc",
        **contact,
    )


def _entity(model: mujoco.MjModel, all_joints: Sequence[JointInfo], name: str) -> EntityInfo:
    prefix = f"{name}/"
    root = next(i for i in range(model.nbody) if model.body(i).name.startswith(prefix))
    bodies = _span(i for i in range(model.nbody) if model.body_rootid[i] == root)
    own = _span(i for i, joint in enumerate(all_joints) if joint.body in bodies)
    floats = bool(own) and all_joints[own[0]].kind == "free"
    joints = own[1:] if floats else own
    q, v = (all_joints[own[0]].qpos_adr, all_joints[own[0]].qvel_adr) if own else (0, 0)
    joint_q, joint_v = q + 7 * floats, v + 6 * floats
    mocap = int(model.body_mocapid[root])

    def named(view: Callable[[int], Any], count: int) -> range:
        return _span(i for i in range(count) if view(i).name.startswith(prefix))

    def carried(body_ids: Iterable[int]) -> range:
        return _span(i for i, body in enumerate(body_ids) if int(body) in bodies)

    return EntityInfo(
        name=name,
        mobility="floating" if floats else "fixed" if mocap < 0 else "kinematic",
        bodies=bodies,
        joints=joints,
        geoms=carried(model.geom_bodyid),
        sites=carried(model.site_bodyid),
        actuators=named(model.actuator, model.nu),
        tendons=named(model.tendon, model.ntendon),
        pairs=carried(model.geom_bodyid[model.pair_geom1]),
        cameras=carried(model.cam_bodyid),
        lights=carried(model.light_bodyid),
        materials=named(model.material, model.nmat),
        textures=named(model.texture, model.ntex),
        root_qpos=slice(q, joint_q),
        root_qvel=slice(v, joint_v),
        joint_qpos=slice(joint_q, joint_q + len(joints)),
        joint_qvel=slice(joint_v, joint_v + len(joints)),
        mocap=mocap if mocap >= 0 else None,
    )
