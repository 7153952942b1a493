"""Turns a `SceneCfg` into the declaration that `unisim` composes. Runs once, at the start.

This and `limits` are the only modules of the runtime that touch `mujoco`, to edit an `MjSpec`.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import mujoco

import unisim
from unilab.errors import ConfigError, blaming
from unilab.scene import limits
from unilab.scene.actuator_cfg import ActuatorCfg
from unilab.scene.cfg import (
    CollisionCfg,
    EntityCfg,
    InitialStateCfg,
    ModelCfg,
    SceneCfg,
)
from unilab.scene.dc_motor import BuiltinDcMotorActuatorCfg, set_to_dc_motor
from unilab.scene.patterns import match_names, match_values, matches
from unilab.scene.sensors import SceneNames

_ALWAYS_SET = ("contype", "conaffinity", "condim", "priority")
_OF_MUSCLES = (
    *("timeconst", "tausmooth", "range", "force", "scale"),
    *("lmin", "lmax", "vmax", "fpmax", "fvmax"),
)


def declare_scene(
    cfg: SceneCfg, options: unisim.SimOptions, terrain: unisim.TerrainSpec | None
) -> unisim.SceneSpec:
    """The scene with its actuators, collision filters and sensors in place."""
    entities, names, drawn_groups = [], SceneNames(cfg), set()
    for name, entity in cfg.physical_entities.items():
        with blaming(f"Entity '{name}'"):
            spec, init_state = _author(entity, entity, entity.init_state)
            variants = [
                _author(entity, variant, variant.init_state or entity.init_state)
                for variant in entity.variants
            ]
        names.add(name, "body", [body.name for body in spec.bodies[1:]])
        names.add(name, "geom", [g.name for g in spec.geoms if g.contype or g.conaffinity])
        drawn_groups |= {
            g.group for g in spec.geoms if not (entity.collides and (g.contype or g.conaffinity))
        }
        entities.append(
            unisim.EntitySpec(
                name=name,
                source=spec,
                init_state=init_state,
                kinematic=entity.kinematic,
                collides=entity.collides,
                variants=[unisim.EntityVariant(source=s, init_state=i) for s, i in variants],
                variant_assignment=entity.variant_assignment,
                origin=str(entity.source_path or ""),
            )
        )
    sensors: list[unisim.SensorSpec | unisim.ContactSensorSpec] = []
    for sensor in cfg.sensors:
        with blaming(f"Sensor '{sensor.name}'"):
            sensors += sensor.declare(names)
    return unisim.SceneSpec(
        entities=entities,
        terrain=terrain,
        sensors=sensors,
        options=options,
        visual=any(sensor.sees_visual_parts(drawn_groups) for sensor in cfg.sensors),
        cameras=[camera for sensor in cfg.sensors for camera in sensor.declare_cameras()],
    )


def _author(
    entity: EntityCfg, model: ModelCfg, init: InitialStateCfg
) -> tuple[mujoco.MjSpec, unisim.InitialState]:
    source = model.source_path if model.spec_fn is None else model.spec_fn()
    spec = unisim.load_model(source)
    if entity.fixed_base:
        bolt_down(spec)
    joints = [joint for joint in spec.joints if joint.type != mujoco.mjtJoint.mjJNT_FREE]
    joint_names = [joint.name for joint in joints]
    if entity.collisions:
        _set_collisions(spec, entity.collisions)
    actuators = entity.articulation.actuators if entity.articulation else ()
    _add_actuators(spec, actuators, {"joint": joints, "tendon": spec.tendons, "site": spec.sites})
    for joint in joints:
        limits.move_effort_limit_to_actuator(spec, joint)
    pose = match_values(init.joint_pos or {}, joint_names, "joint")
    return spec, unisim.InitialState(
        pos=init.pos,
        rot=init.rot,
        lin_vel=init.lin_vel,
        ang_vel=init.ang_vel,
        joint_pos=limits.default_pose_within_limits(spec, pose, init.enforce_limits),
        joint_vel=match_values(init.joint_vel or {}, joint_names, "joint"),
    )


def bolt_down(spec: mujoco.MjSpec) -> None:
    """Removes the free joint. The root stays where the model, or its first keyframe, has it."""
    for joint in [joint for joint in spec.joints if joint.type == mujoco.mjtJoint.mjJNT_FREE]:
        root, keys = joint.parent, [(list(key.qpos), list(key.qvel)) for key in spec.keys]
        for key in spec.keys:
            key.qpos = key.qvel = []
        spec.delete(joint)
        for key, (qpos, qvel) in zip(spec.keys, keys, strict=True):
            key.qpos, key.qvel = qpos[7:], qvel[6:]
        if keys and len(qpos := keys[0][0]) >= 7:
            root.pos, root.quat = qpos[:3], qpos[3:7]
            root.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
        # MuJoCo keeps a link from colliding with its parent, unless that is fixed to the world.
        base = _rigid_part(root)
        moving = (child for body in base for child in body.bodies if child.joints)
        links = [body for child in moving for body in _rigid_part(child)]
        for first, second in itertools.product(base, links):
            if first.geoms and second.geoms:
                spec.add_exclude(bodyname1=first.name, bodyname2=second.name)


def _rigid_part(body: mujoco.MjsBody) -> list[mujoco.MjsBody]:
    """`body`, and the bodies below it that no joint parts from it."""
    fixed = (child for child in body.bodies if not child.joints)
    return [body, *(part for child in fixed for part in _rigid_part(child))]


def _set_collisions(spec: mujoco.MjSpec, collisions: tuple[CollisionCfg, ...]) -> None:
    geoms = list(spec.geoms)
    names = [geom.name for geom in geoms]
    if any(cfg.disable_other_geoms for cfg in collisions):
        for geom in geoms:
            geom.contype = geom.conaffinity = 0
    for cfg in collisions:
        chosen = [geoms[i] for i in match_names(cfg.geom_names_expr, names, "geom")]
        for key in (*_ALWAYS_SET, "friction", "solref", "solimp", "margin", "gap"):
            with blaming(f"The collisions' {key}"):
                _set_geoms(chosen, key, getattr(cfg, key))


def _set_geoms(geoms: list[mujoco.MjsGeom], key: str, given: Any) -> None:
    by_pattern = given if isinstance(given, dict) else {".*": given}
    for pattern in by_pattern:
        match_names(pattern, [geom.name for geom in geoms], "geom among geom_names_expr")
    for geom in geoms:
        value = next((v for pattern, v in by_pattern.items() if matches(pattern, geom.name)), None)
        if value is None and key in _ALWAYS_SET:
            raise ConfigError(f"No pattern matches '{geom.name}'. End with one for '.*'.")
        if isinstance(value, tuple | list):
            if not 1 <= len(value) <= 3:
                raise ConfigError(f"A {key} has one to three numbers, not {value}.")
            getattr(geom, key)[: len(value)] = value
        elif value is not None:
            setattr(geom, key, value)


def _add_actuators(
    spec: mujoco.MjSpec, actuators: Sequence[ActuatorCfg], parts: Mapping[str, Sequence[Any]]
) -> None:
    replaced: list[str] = []
    configured: list[str] = []
    for kind, items in parts.items():
        patterns = [
            p for a in actuators if a.transmission_type == kind for p in a.target_names_expr
        ]
        match_names(patterns, [item.name for item in items], kind)
    for cfg in actuators:
        kind, items = cfg.transmission_type, parts[cfg.transmission_type]
        driven = [
            items[i] for i in match_names(cfg.target_names_expr, [x.name for x in items], kind)
        ]
        if cfg.engine_kind is not None and kind == "joint":
            efforts = {joint.name: limits.take_effort_limit(spec, joint) for joint in driven}
            limit = vars(cfg).get("effort_limit")
            limits.warn_of_raised_efforts(efforts, limit and limit * vars(cfg).get("gear", 1))
            replaced += efforts
        configured += [tendon.name for tendon in driven if kind == "tendon"]
        for item in driven:
            _add_actuator(spec, item, cfg)
    limits.disarm_tendon_actuators(spec, replaced, configured)


def _remove_actuators(spec: mujoco.MjSpec, driven: Any) -> None:
    """Removes those that the model has on a joint, tendon or site, for one named after it."""
    names = [actuator.name for actuator in limits.actuators_on(spec, driven)]
    for i, actuator in reversed(list(enumerate(spec.actuators))):
        if actuator.name not in names:
            continue
        for key in spec.keys:
            key.ctrl = [value for k, value in enumerate(key.ctrl) if k != i]
        for sensor in spec.sensors:
            if (sensor.objtype, sensor.objname) == (mujoco.mjtObj.mjOBJ_ACTUATOR, actuator.name):
                sensor.objname = driven.name
        spec.delete(actuator)


def _add_actuator(spec: mujoco.MjSpec, driven: Any, cfg: ActuatorCfg) -> None:
    if cfg.armature is not None:
        driven.armature = cfg.armature
    if cfg.frictionloss is not None:
        driven.frictionloss = cfg.frictionloss
    if cfg.viscous_damping is not None:
        driven.damping[0] = cfg.viscous_damping
    if cfg.engine_kind is None:
        return
    _remove_actuators(spec, driven)
    kind = getattr(mujoco.mjtTrn, f"mjTRN_{cfg.transmission_type.upper()}")
    added = spec.add_actuator(name=driven.name, target=driven.name, trntype=kind)
    settings = vars(cfg)
    # A model's default class may limit controls, which would clip targets unseen.
    added.ctrllimited, added.gear = False, (settings.get("gear", 1), 0, 0, 0, 0, 0)
    if cfg.engine_kind == "position":
        added.set_to_position(kp=settings["stiffness"], kv=settings["damping"])
    elif cfg.engine_kind == "velocity":
        added.set_to_velocity(kv=settings["damping"])
    elif cfg.engine_kind == "muscle":
        added.set_to_muscle(**{key: settings[key] for key in _OF_MUSCLES})
        added.lengthrange = settings["length_range"]
    elif isinstance(cfg, BuiltinDcMotorActuatorCfg):
        set_to_dc_motor(added, cfg)
    else:
        added.set_to_motor()
    limit = settings.get("effort_limit")
    added.forcelimited, added.forcerange = limit is not None, (-(limit or 0), limit or 0)
