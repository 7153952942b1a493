"""Randomization of sizes, poses, limits, springs and tendons. It needs `mujoco` or `mjwarp`."""

from __future__ import annotations

import math

import torch

from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.managers import requires_model_fields
from unilab.mdp.common import ROBOT
from unilab.mdp.dr.sampling import (
    XYZ,
    Distribution,
    Operation,
    Ranges,
    by_axis,
    chosen_columns,
    field_event,
    turn_event,
)
from unilab.rows import accepts_mask, index_of, select
from unilab.scene import SceneEntityCfg
from unisim import Rows
from unisim.math import constant

_SPHERE, _BOX = 2, 6
"""The first and the last of MuJoCo's types of geom that have a size."""


def _require_primitives(env: ManagerBasedRlEnv, geoms: list[int]) -> None:
    backend = env.sim.backend
    for geom in geoms:
        if not _SPHERE <= backend.scene.model.geom_type[geom] <= _BOX:
            raise ConfigError(
                f"Geom '{backend.info.geoms[geom].name or geom}' is a mesh, which has no size to"
                " change. Name the others in geom_names."
            )


def _require_limits(env: ManagerBasedRlEnv, joints: list[int]) -> None:
    for joint in (env.sim.backend.info.joints[i] for i in joints):
        if math.isinf(joint.limits[1]):
            raise ConfigError(
                f"Joint '{joint.name}' has no limits. Name the others in joint_names."
            )


body_pos = field_event(
    "body_pos", "body_local_pos", "body", "add", XYZ, "The place of bodies on their parents."
)
body_quat = turn_event(
    "body_quat", "body_local_quat", "body", "The orientation of bodies on their parents."
)
geom_pos = field_event(
    "geom_pos", "geom_local_pos", "geom", "abs", XYZ, "The place of geoms on their bodies."
)
geom_quat = turn_event(
    "geom_quat", "geom_local_quat", "geom", "The orientation of geoms on their bodies."
)
geom_size = field_event(
    "geom_size",
    "geom_size",
    "geom",
    "scale",
    XYZ,
    "The sizes of geoms other than meshes, but not their masses.",
    _require_primitives,
)
site_pos = field_event(
    "site_pos", "site_local_pos", "site", "abs", XYZ, "The place of sites on their bodies."
)
site_quat = turn_event(
    "site_quat", "site_local_quat", "site", "The orientation of sites on their bodies."
)
joint_default_pos = field_event(
    "joint_default_pos",
    "qpos0",
    "coordinate",
    "add",
    (),
    "The position that joints read in the pose in which the model is written.",
)
joint_stiffness = field_event(
    "joint_stiffness", "jnt_stiffness", "joint", "abs", (), "The passive spring of joints."
)
tendon_armature = field_event(
    "tendon_armature", "tendon_armature", "tendon", "abs", (), "The inertia of tendons."
)
tendon_damping = field_event(
    "tendon_damping", "tendon_damping", "tendon", "abs", (), "The passive damping of tendons."
)
tendon_friction = field_event(
    "tendon_friction", "tendon_frictionloss", "tendon", "abs", (), "The dry friction of tendons."
)
tendon_stiffness = field_event(
    "tendon_stiffness", "tendon_stiffness", "tendon", "abs", (), "The passive spring of tendons."
)
_joint_range = field_event("", "jnt_range", "joint", "abs", (0, 1), "", _require_limits)
_pair_friction = field_event("", "pair_friction", "pair", "abs", (0,), "")


@accepts_mask
@requires_model_fields("jnt_range")
def joint_limits(
    env: ManagerBasedRlEnv,
    env_ids: Rows,
    ranges: Ranges,
    asset_cfg: SceneEntityCfg = ROBOT,
    distribution: Distribution = "uniform",
    operation: Operation = "abs",
    axes: list[int] | None = None,
    shared_random: bool = False,
) -> None:
    """The lower limit of joints, which is axis 0, and the upper. The soft limits follow."""
    _joint_range(env, env_ids, ranges, asset_cfg, distribution, operation, axes, shared_random)
    entity = env.scene.entity(asset_cfg.name)
    joints, columns = (
        index_of(asset_cfg.joint_ids, env.device),
        chosen_columns(entity, asset_cfg, "joint"),
    )
    limits = select(env.sim.transaction.read("jnt_range"), columns)
    articulation, middle = entity.cfg.articulation, limits.mean(-1, keepdim=True)
    soft = middle.lerp(limits, articulation.soft_joint_pos_limit_factor if articulation else 1.0)
    for held, new in (
        (entity.data.joint_pos_limits, limits),
        (entity.data.soft_joint_pos_limits, soft),
    ):
        held[:, joints] = torch.where(env.mask(env_ids).view(-1, 1, 1), new, held[:, joints])


@accepts_mask
@requires_model_fields("pair_friction")
def pair_friction(
    env: ManagerBasedRlEnv,
    env_ids: Rows,
    ranges: Ranges,
    asset_cfg: SceneEntityCfg = ROBOT,
    distribution: Distribution = "uniform",
    operation: Operation = "abs",
    axes: list[int] | None = None,
    shared_random: bool = False,
    isotropic: bool = False,
) -> None:
    """The friction of explicit pairs. Its axes are two of sliding, one of spin and two of rolling.

    With `isotropic`, the second axis of sliding takes the first's value, and likewise of rolling.
    """
    _pair_friction(env, env_ids, ranges, asset_cfg, distribution, operation, axes, shared_random)
    if isotropic:
        columns = chosen_columns(env.scene.entity(asset_cfg.name), asset_cfg, "pair")
        rolls = not by_axis(ranges, axes or (0,), 5).keys().isdisjoint((3, 4))
        sources = constant((0, 0, 2, 3, 3 if rolls else 4), env.device, torch.long)
        values = select(env.sim.transaction.read("pair_friction"), columns)[..., sources]
        env.sim.transaction.write("pair_friction", env.mask(env_ids), values, columns)


jnt_range, jnt_stiffness, qpos0 = joint_limits, joint_stiffness, joint_default_pos
tendon_frictionloss = tendon_friction
