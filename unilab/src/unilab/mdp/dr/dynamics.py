"""Randomization of masses, friction, gains and gravity."""

from __future__ import annotations

import math

import torch

from unilab.config import Range
from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.managers import requires_model_fields
from unilab.mdp.common import ROBOT
from unilab.mdp.dr.sampling import (
    XYZ,
    Distribution,
    Operation,
    Pair,
    Ranges,
    by_axis,
    combine,
    field_event,
    sample_range,
)
from unilab.rows import accepts_mask, index_of, select
from unilab.scene import SceneEntityCfg
from unilab.scene.actuators import IdealPdActuator
from unisim import Rows
from unisim.math import constant

geom_friction = field_event(
    "geom_friction",
    "geom_friction",
    "geom",
    "abs",
    (0,),
    "The friction of geoms. It is the sliding friction, unless `axes` chooses others.",
)
body_mass = field_event(
    "body_mass", "body_mass", "body", "scale", (), "The mass of bodies, but not their inertia."
)
body_inertia = field_event(
    "body_inertia",
    "body_inertia",
    "body",
    "scale",
    XYZ,
    "The principal moments of inertia of bodies.",
)
body_com_offset = field_event(
    "body_com_offset", "body_ipos", "body", "add", XYZ, "The centre of mass, in the body's frame."
)
joint_armature = field_event(
    "joint_armature", "dof_armature", "dof", "abs", (), "The rotor inertia of joints."
)
joint_damping = field_event(
    "joint_damping", "dof_damping", "dof", "abs", (), "The passive damping of joints."
)
joint_friction = field_event(
    "joint_friction", "dof_frictionloss", "dof", "abs", (), "The dry friction of joints."
)
# The same, under the names of MuJoCo's fields.
body_ipos = body_com_offset
dof_armature, dof_damping, dof_frictionloss = joint_armature, joint_damping, joint_friction


@accepts_mask
@requires_model_fields("gravity")
def gravity(
    env: ManagerBasedRlEnv,
    env_ids: Rows,
    ranges: Ranges,
    distribution: Distribution = "uniform",
    operation: Operation = "add",
) -> None:
    """The acceleration of gravity. It changes along z, unless `ranges` is given by axis."""
    for axis, pair in by_axis(ranges, (2,)).items():
        sample = sample_range(env, pair, distribution, 1)
        env.sim.transaction.write("gravity", env.mask(env_ids), sample, [axis], operation)


@accepts_mask
@requires_model_fields("actuator_kp", "actuator_kd")
def pd_gains(
    env: ManagerBasedRlEnv,
    env_ids: Rows,
    kp_range: Pair,
    kd_range: Pair,
    asset_cfg: SceneEntityCfg = ROBOT,
    distribution: Distribution = "uniform",
    operation: Operation = "scale",
) -> None:
    """Stiffness and damping of the chosen actuators, whether in the engine or in Torch."""
    entity, mask = env.scene.entity(asset_cfg.name), env.mask(env_ids)
    ids = asset_cfg.actuator_ids
    chosen = list(range(entity.num_actuators)[ids] if isinstance(ids, slice) else ids)
    kp, kd = (
        sample_range(env, pair, distribution, entity.num_actuators) for pair in (kp_range, kd_range)
    )
    for actuator in entity.actuators:
        if not isinstance(actuator, IdealPdActuator):
            continue
        own = actuator.ctrl_ids
        hit = mask.unsqueeze(1) & constant(tuple(i in chosen for i in own), env.device, torch.bool)
        for gain, default, sample in (
            (actuator.stiffness, actuator.default_stiffness, kp),
            (actuator.damping, actuator.default_damping, kd),
        ):
            torch.where(hit, combine(default, select(sample, own), operation), gain, out=gain)
        chosen = [i for i in chosen if i not in own]
    if chosen:
        columns = entity.columns(entity.info.actuators, chosen)
        for field, sample in (("actuator_kp", kp), ("actuator_kd", kd)):
            env.sim.transaction.write(field, mask, select(sample, chosen), columns, operation)


@accepts_mask
@requires_model_fields("actuator_forcerange")
def effort_limits(
    env: ManagerBasedRlEnv,
    env_ids: Rows,
    effort_limit_range: Pair,
    asset_cfg: SceneEntityCfg = ROBOT,
    distribution: Distribution = "uniform",
    operation: Operation = "scale",
) -> None:
    """The force limit of the chosen actuators, in both directions. Each must have one."""
    entity = env.scene.entity(asset_cfg.name)
    columns = entity.columns(entity.info.actuators, asset_cfg.actuator_ids)
    every = env.sim.backend.info.actuators
    actuators = every[columns] if isinstance(columns, slice) else [every[i] for i in columns]
    for actuator in actuators:
        if math.isinf(actuator.force_range[1]):
            raise ConfigError(f"Actuator '{actuator.name}' has no effort limit. Give it one.")
    sample = sample_range(env, effort_limit_range, distribution, len(actuators)).unsqueeze(-1)
    if operation != "scale":
        sample = sample * constant((-1, 1), env.device)
    env.sim.transaction.write("actuator_forcerange", env.mask(env_ids), sample, columns, operation)


@accepts_mask
def encoder_bias(
    env: ManagerBasedRlEnv, env_ids: Rows, bias_range: Range, asset_cfg: SceneEntityCfg = ROBOT
) -> None:
    """The error of each joint's encoder, which shifts biased observations and position targets."""
    bias = env.scene.entity(asset_cfg.name).data.encoder_bias
    joints = index_of(asset_cfg.joint_ids, env.device)
    sample = env.rng.uniform(*bias_range, bias.shape[1:])
    bias[:, joints] = torch.where(env.mask(env_ids).unsqueeze(1), sample, bias)[:, joints]
