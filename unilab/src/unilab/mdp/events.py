"""Event terms that set or disturb state."""

from __future__ import annotations

from typing import ClassVar

import torch
from torch import Tensor

from unilab.config import Range, TimeRange
from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.managers import EventTermCfg, requires_model_fields
from unilab.mdp.common import ROBOT, AxisRanges, sample_axes, sample_pose
from unilab.rows import accepts_mask, select
from unilab.scene import Entity, SceneEntityCfg
from unisim import Rows
from unisim.math import constant, quat_mul


def resolve_env_ids(env: ManagerBasedRlEnv, env_ids: Tensor | None) -> Tensor:
    """For an event of your own: `env_ids`, or the id of every environment if that is `None`."""
    return torch.arange(env.num_envs, device=env.device) if env_ids is None else env_ids


def _place(env: ManagerBasedRlEnv, entity: Entity, mask: Tensor, pos: Tensor, quat: Tensor) -> None:
    entity.write_root_link_pose_to_sim(torch.cat([pos + env.scene.env_origins, quat], 1), mask)


@accepts_mask
def reset_scene_to_default(env: ManagerBasedRlEnv, env_ids: Rows) -> None:
    """Puts every entity in its default state, at the environment's origin."""
    mask = env.mask(env_ids)
    for entity in dict.fromkeys(env.scene.entities.values()):
        data = entity.data
        if entity.is_mocap or not entity.is_fixed_base:
            _place(
                env, entity, mask, data.default_root_state[:, :3], data.default_root_state[:, 3:7]
            )
        if not entity.is_fixed_base:
            entity.write_root_link_velocity_to_sim(data.default_root_state[:, 7:], mask)
        if entity.is_articulated:
            entity.write_joint_state_to_sim(
                data.default_joint_pos, data.default_joint_vel, None, mask
            )


@accepts_mask
def reset_root_state_uniform(
    env: ManagerBasedRlEnv,
    env_ids: Rows,
    pose_range: AxisRanges,
    velocity_range: AxisRanges | None = None,
    asset_cfg: SceneEntityCfg = ROBOT,
) -> None:
    """Sets the root to its default state at the environment's origin, plus uniform offsets."""
    entity, mask = env.scene.entity(asset_cfg.name), env.mask(env_ids)
    if entity.info.mobility == "fixed" and not pose_range and not velocity_range:
        return  # It is where it would be put.
    position, quat, velocity = entity.data.default_root_state.split_with_sizes((3, 4, 6), dim=1)
    shift, turn = sample_pose(env, pose_range)
    _place(env, entity, mask, position + shift, quat_mul(quat, turn))
    if velocity_range:
        velocity = velocity + sample_axes(env, velocity_range)
    if velocity_range or not entity.is_mocap:
        entity.write_root_link_velocity_to_sim(velocity, mask)


@accepts_mask
def reset_root_state_from_flat_patches(
    env: ManagerBasedRlEnv,
    env_ids: Rows,
    patch_name: str = "spawn",
    pose_range: AxisRanges | None = None,
    velocity_range: AxisRanges | None = None,
    asset_cfg: SceneEntityCfg = ROBOT,
) -> None:
    """Sets the root to its default height over a random flat patch of its tile, plus offsets."""
    entity, mask, terrain = env.scene.entity(asset_cfg.name), env.mask(env_ids), env.scene.terrain
    if terrain is None or patch_name not in terrain.flat_patches:
        raise ConfigError(
            f"The terrain has no flat patches named '{patch_name}'. Add them to the"
            " flat_patch_sampling of a tile, or use reset_root_state_uniform."
        )
    patches = terrain.flat_patches[patch_name]
    chosen = env.rng.integers(0, patches.shape[2] - 1)
    ground = patches[terrain.terrain_levels, terrain.terrain_types, chosen]
    position, quat, velocity = entity.data.default_root_state.split_with_sizes((3, 4, 6), dim=1)
    shift, turn = sample_pose(env, pose_range or {})
    position = ground + position * constant((0, 0, 1), env.device) + shift
    entity.write_root_link_pose_to_sim(torch.cat([position, quat_mul(quat, turn)], 1), mask)
    entity.write_root_link_velocity_to_sim(velocity + sample_axes(env, velocity_range or {}), mask)


@accepts_mask
def reset_joints_by_offset(
    env: ManagerBasedRlEnv,
    env_ids: Rows,
    position_range: Range,
    velocity_range: Range,
    asset_cfg: SceneEntityCfg = ROBOT,
) -> None:
    """Sets the joints to their default state plus uniform offsets, within the soft limits."""
    entity, ids = env.scene.entity(asset_cfg.name), asset_cfg.joint_ids
    data, shape = entity.data, (entity.num_joints,)
    position = data.default_joint_pos + env.rng.uniform(*position_range, shape)
    position = position.clamp(*data.soft_joint_pos_limits.unbind(-1))
    velocity = data.default_joint_vel
    if any(velocity_range):
        velocity = velocity + env.rng.uniform(*velocity_range, shape)
    entity.write_joint_state_to_sim(
        select(position, ids), select(velocity, ids), ids, env.mask(env_ids)
    )


@accepts_mask
@requires_model_fields("push")
def push_by_setting_velocity(
    env: ManagerBasedRlEnv,
    env_ids: Rows,
    velocity_range: AxisRanges,
    asset_cfg: SceneEntityCfg = ROBOT,
) -> None:
    """Adds a uniform sample to the root's velocity, in the world frame."""
    entity = env.scene.entity(asset_cfg.name)
    shared = entity.data.shared
    velocity = torch.cat([shared.root_lin_vel_w, shared.root_ang_vel_w], dim=1)
    velocity.add_(sample_axes(env, velocity_range))
    entity.write_root_link_velocity_to_sim(velocity, env.mask(env_ids))


@accepts_mask
@requires_model_fields("body_wrench")
def apply_external_force_torque(
    env: ManagerBasedRlEnv,
    env_ids: Rows,
    force_range: Range,
    torque_range: Range,
    asset_cfg: SceneEntityCfg = ROBOT,
) -> None:
    """Applies a uniform force and torque to each body, until the next call or the next reset."""
    entity, ids = env.scene.entity(asset_cfg.name), asset_cfg.body_ids
    shape = (entity.num_bodies, 3)
    force, torque = env.rng.uniform(*force_range, shape), env.rng.uniform(*torque_range, shape)
    entity.write_external_wrench_to_sim(
        select(force, ids), select(torque, ids), env.mask(env_ids), ids
    )


@requires_model_fields("body_wrench")
class apply_body_impulse:
    """A `step` event that waits for a random time, and then applies a random wrench for a while."""

    _stored_state: ClassVar = {"time_left": "time_left", "pushing": "pushing"}

    def __init__(self, cfg: EventTermCfg, env: ManagerBasedRlEnv) -> None:
        if cfg.mode != "step":
            raise ConfigError("It keeps its own timers, so its mode must be 'step'.")
        self._env, self._cfg = env, cfg
        self.time_left = torch.zeros(env.num_envs, device=env.device)
        self.pushing = torch.zeros_like(self.time_left, dtype=torch.bool)

    @accepts_mask
    def reset(self, env_ids: Rows = None) -> None:
        mask, rest = self._env.mask(env_ids), self._env.rng.uniform(*self._cfg.params["cooldown_s"])
        torch.where(mask, rest, self.time_left, out=self.time_left)
        self.pushing &= ~mask

    def __call__(
        self,
        env: ManagerBasedRlEnv,
        env_ids: Rows,
        force_range: Range,
        torque_range: Range,
        duration_s: TimeRange,
        cooldown_s: TimeRange,
        asset_cfg: SceneEntityCfg = ROBOT,
    ) -> None:
        entity, ids, rng = env.scene.entity(asset_cfg.name), asset_cfg.body_ids, env.rng
        self.time_left -= env.step_dt
        due = self.time_left < 1e-6
        self.pushing ^= due
        span = torch.where(self.pushing, rng.uniform(*duration_s), rng.uniform(*cooldown_s))
        torch.where(due, span, self.time_left, out=self.time_left)
        force, torque = (
            select(rng.uniform(low, high, (entity.num_bodies, 3)), ids)
            * self.pushing[:, None, None]
            for low, high in (force_range, torque_range)
        )
        entity.write_external_wrench_to_sim(force, torque, due, ids)


@accepts_mask
def hold_default_pose(
    env: ManagerBasedRlEnv, env_ids: Rows, asset_cfg: SceneEntityCfg = ROBOT
) -> None:
    """Sets the targets of joints that no action drives to their default pose, and not to zero."""
    entity, ids = env.scene.entity(asset_cfg.name), asset_cfg.joint_ids
    pose = select(entity.data.default_joint_pos, ids)
    entity.set_joint_position_target(pose, ids, env.mask(env_ids))
