"""Entity-level state: its defaults, and requests to write it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from torch import Tensor

from unisim.backend.runtime.reset import PackedReset
from unisim.backend.runtime.rows import Rows
from unisim.errors import InvalidRequestError
from unisim.scene.info import EntityInfo


@dataclass(frozen=True, kw_only=True)
class EntityState:
    """The state of one entity, with a leading environment dimension. `None` means absent."""

    root_pose: Tensor | None = None
    """Position and quaternion: 7 wide."""
    root_velocity: Tensor | None = None
    """Linear velocity of the root's origin, then angular, both in the world frame: 6 wide."""
    joint_pos: Tensor | None = None
    joint_vel: Tensor | None = None


@dataclass(frozen=True, kw_only=True)
class SceneResetRequest:
    """Writes to some entities in some environments. Whatever it does not name is left alone."""

    rows: Rows
    entities: Mapping[str, EntityState]
    restore_default_controls: bool = False
    """Set the named entities' controls to the keyframe's."""


def stage_entity_state(
    reset: PackedReset, entity: EntityInfo, rows: Rows, state: EntityState
) -> None:
    """Stages the fields that `state` has. A root velocity is converted with the staged pose."""
    try:
        _check(entity, state)
        if state.root_pose is not None and entity.mocap is not None:
            column = slice(entity.mocap, entity.mocap + 1)
            reset.stage("mocap_pos", rows, state.root_pose[..., None, :3], column)
            reset.stage("mocap_quat", rows, state.root_pose[..., None, 3:], column)
        elif state.root_pose is not None:
            reset.stage("qpos", rows, state.root_pose, entity.root_qpos)
        if state.root_velocity is not None:
            reset.stage_root_velocity(entity, rows, state.root_velocity)
        if state.joint_pos is not None:
            reset.stage("qpos", rows, state.joint_pos, entity.joint_qpos)
        if state.joint_vel is not None:
            reset.stage("qvel", rows, state.joint_vel, entity.joint_qvel)
    except InvalidRequestError:
        reset.discard()
        raise


def _check(entity: EntityInfo, state: EntityState) -> None:
    for name, width, writable in (
        ("root_pose", 7, entity.mobility != "fixed"),
        ("root_velocity", 6, entity.mobility == "floating"),
        ("joint_pos", len(entity.joints), True),
        ("joint_vel", len(entity.joints), True),
    ):
        value = getattr(state, name)
        if value is not None and not writable:
            raise InvalidRequestError(
                f"Entity '{entity.name}' is {entity.mobility}, so its {name} cannot be written."
            )
        if value is not None and value.shape[-1:] != (width,):
            raise InvalidRequestError(
                f"The {name} of entity '{entity.name}' is {width} wide, but the values have shape"
                f" {tuple(value.shape)}."
            )
