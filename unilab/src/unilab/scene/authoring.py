"""Turns a `SceneCfg` into the declaration that `unisim` composes. Runs once, at the start.

This is the one module of the runtime that may touch `mujoco`, and only to edit an `MjSpec`.
"""

from __future__ import annotations

import mujoco

import unisim
from unilab.errors import ConfigError, blaming
from unilab.scene.actuators import ActuatorCfg
from unilab.scene.cfg import (
    CollisionCfg,
    EntityCfg,
    InitialStateCfg,
    ModelCfg,
    SceneCfg,
)
from unilab.scene.patterns import match_names, match_values
from unilab.scene.sensors import SceneNames


def declare_scene(
    cfg: SceneCfg, options: unisim.SimOptions, terrain: unisim.TerrainSpec | None
) -> unisim.SceneSpec:
    """The scene with its actuators, collision filters and sensors in place."""
    entities, names = [], SceneNames(cfg)
    for name, entity in cfg.physical_entities.items():
        with blaming(f"Entity '{name}'"):
            spec, init_state = _author(entity, entity, entity.init_state)
            variants = [
                _author(entity, variant, variant.init_state or entity.init_state)
                for variant in entity.variants
            ]
        names.add(name, "body", [body.name for body in spec.bodies[1:]])
        names.add(name, "geom", [g.name for g in spec.geoms if g.contype or g.conaffinity])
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
    return unisim.SceneSpec(entities=entities, terrain=terrain, sensors=sensors, options=options)


def _author(
    entity: EntityCfg, model: ModelCfg, init: InitialStateCfg
) -> tuple[mujoco.MjSpec, unisim.InitialState]:
    source = model.source_path if model.spec_fn is None else model.spec_fn()
    spec = unisim.load_model(source)
    joints = [joint for joint in spec.joints if joint.type != mujoco.mjtJoint.mjJNT_FREE]
    joint_names = [joint.name for joint in joints]
    if entity.collisions:
        _set_collisions(spec, entity.collisions)
    actuators = entity.articulation.actuators if entity.articulation else ()
    match_names([p for a in actuators for p in a.target_names_expr], joint_names, "joint")
    for actuator in actuators:
        for i in match_names(actuator.target_names_expr, joint_names, "joint"):
            _add_actuator(spec, joints[i], actuator)
    return spec, unisim.InitialState(
        pos=init.pos,
        rot=init.rot,
        lin_vel=init.lin_vel,
        ang_vel=init.ang_vel,
        joint_pos=match_values(init.joint_pos or {}, joint_names, "joint"),
        joint_vel=match_values(init.joint_vel or {}, joint_names, "joint"),
    )


def _set_collisions(spec: mujoco.MjSpec, collisions: tuple[CollisionCfg, ...]) -> None:
    geoms = list(spec.geoms)
    names = [geom.name for geom in geoms]
    if any(cfg.disable_other_geoms for cfg in collisions):
        for geom in geoms:
            geom.contype = geom.conaffinity = 0
    for cfg in collisions:
        if cfg.friction is not None and not 1 <= len(cfg.friction) <= 3:
            raise ConfigError(f"A friction has one to three numbers, not {cfg.friction}.")
        for geom in (geoms[i] for i in match_names(cfg.geom_names_expr, names, "geom")):
            geom.contype, geom.conaffinity = cfg.contype, cfg.conaffinity
            geom.condim, geom.priority = cfg.condim, cfg.priority
            for name in ("friction", "solref", "solimp"):
                if (values := getattr(cfg, name)) is not None:
                    getattr(geom, name)[: len(values)] = values


def _remove_actuators(spec: mujoco.MjSpec, joint: mujoco.MjsJoint) -> None:
    """Removes those that the model has on `joint`, for one that is named after it."""
    on_joint = (mujoco.mjtTrn.mjTRN_JOINT, mujoco.mjtTrn.mjTRN_JOINTINPARENT)
    for i, actuator in reversed(list(enumerate(spec.actuators))):
        if actuator.target != joint.name or actuator.trntype not in on_joint:
            continue
        for key in spec.keys:
            key.ctrl = [value for k, value in enumerate(key.ctrl) if k != i]
        for sensor in spec.sensors:
            if (sensor.objtype, sensor.objname) == (mujoco.mjtObj.mjOBJ_ACTUATOR, actuator.name):
                sensor.objname = joint.name
        spec.delete(actuator)


def _add_actuator(spec: mujoco.MjSpec, joint: mujoco.MjsJoint, cfg: ActuatorCfg) -> None:
    if cfg.armature is not None:
        joint.armature = cfg.armature
    if cfg.frictionloss is not None:
        joint.frictionloss = cfg.frictionloss
    if cfg.viscous_damping is not None:
        joint.damping[0] = cfg.viscous_damping
    if cfg.engine_kind is None:
        return
    _remove_actuators(spec, joint)
    added = spec.add_actuator(name=joint.name, target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    settings = vars(cfg)
    if cfg.engine_kind == "position":
        added.set_to_position(kp=settings["stiffness"], kv=settings["damping"])
    elif cfg.engine_kind == "velocity":
        added.set_to_velocity(kv=settings["damping"])
    else:
        added.set_to_motor()
    # A model's default class may limit controls, which would clip targets unseen.
    added.ctrllimited, added.gear = False, (1, 0, 0, 0, 0, 0)
    limit = settings.get("effort_limit")
    added.forcelimited, added.forcerange = limit is not None, (-(limit or 0), limit or 0)
