"""The commands that place objects and ask for one to be brought to a point."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor

from unilab.config import Cfg, Positive, Range
from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.managers import CommandTerm, CommandTermCfg
from unilab.rows import accepts_mask
from unilab.scene import DebugVisualizer
from unisim.math import constant, quat_from_euler_xyz

_FIXED_TARGET = (0.4, 0.0, 0.3)


@dataclass(kw_only=True)
class TargetPositionRangeCfg(Cfg):
    """A box around the environment's origin, in metres."""

    x: Range = (0.3, 0.5)
    """The range along x."""
    y: Range = (-0.2, 0.2)
    """The range along y."""
    z: Range = (0.2, 0.4)
    """The range along z."""


@dataclass(kw_only=True)
class ObjectPoseRangeCfg(Cfg):
    """Where an object is put, from the environment's origin, in metres and radians."""

    x: Range = (0.3, 0.35)
    """The range along x."""
    y: Range = (-0.1, 0.1)
    """The range along y."""
    z: Range = (0.02, 0.05)
    """The range along z."""
    yaw: Range = (-math.pi, math.pi)
    """The range of the turn about z."""


@dataclass(kw_only=True)
class BaseLiftingCommandCfg(CommandTermCfg):
    """What the commands for one object and for several have in common."""

    success_threshold: Positive = 0.05
    """The distance within which the object counts as being at the point, in metres."""
    difficulty: Literal["fixed", "dynamic"] = "fixed"
    """`fixed` always asks for (0.4, 0, 0.3), and `dynamic` samples `target_position_range`."""
    target_position_range: TargetPositionRangeCfg = field(default_factory=TargetPositionRangeCfg)
    """The box in which the point is sampled."""
    object_pose_range: ObjectPoseRangeCfg | None = field(default_factory=ObjectPoseRangeCfg)
    """Where each object is put, at rest, with each new command. `None` leaves it where it is."""

    TargetPositionRangeCfg = TargetPositionRangeCfg
    ObjectPoseRangeCfg = ObjectPoseRangeCfg


@dataclass(kw_only=True)
class LiftingCommandCfg(BaseLiftingCommandCfg):
    """A point in the world to which an object should be brought."""

    entity_name: str
    """The name of the object."""

    def build(self, env: ManagerBasedRlEnv) -> LiftingCommand:
        return LiftingCommand(self, env, (self.entity_name,))


@dataclass(kw_only=True)
class MultiCubeLiftingCommandCfg(BaseLiftingCommandCfg):
    """The same for several objects, of which each command chooses one."""

    entity_names: Annotated[tuple[str, ...], Field(min_length=1)]
    """The names of the objects."""
    object_pose_range: ObjectPoseRangeCfg | None = field(
        default_factory=lambda: ObjectPoseRangeCfg(x=(0.25, 0.4), y=(-0.15, 0.15))
    )
    """Where each object is put, at rest, with each new command. `None` leaves it where it is."""

    def build(self, env: ManagerBasedRlEnv) -> MultiCubeLiftingCommand:
        return MultiCubeLiftingCommand(self, env, self.entity_names)


class LiftingCommand(CommandTerm):
    """The command is the point, in the world frame.

    Its metrics are the object's height, its distance from the point, whether it is there, and
    whether it has been there since the command was given.
    """

    cfg: BaseLiftingCommandCfg
    _stored_state: ClassVar = {"target": "target_pos", "chosen": "target_selection"}

    def __init__(
        self, cfg: BaseLiftingCommandCfg, env: ManagerBasedRlEnv, names: tuple[str, ...]
    ) -> None:
        super().__init__(cfg, env)
        self._objects = [env.scene.entity(name) for name in names]
        self.target_pos = torch.zeros(self.num_envs, 3, device=self.device)
        """The point in the world frame, `(num_envs, 3)`."""
        self.target_selection = torch.zeros(self.num_envs, dtype=torch.long, device=self.device)
        """The index of the object to bring there."""
        for name in ("object_height", "position_error", "at_goal", "episode_success"):
            self.metrics[name] = torch.zeros(self.num_envs, device=self.device)

    @property
    def command(self) -> Tensor:
        return self.target_pos

    def target_object_pos(self) -> Tensor:
        """The position of the object to bring, in the world frame."""
        places = torch.stack([each.data.shared.root_pos_w for each in self._objects], dim=1)
        return places.gather(1, self.target_selection.view(-1, 1, 1).expand(-1, 1, 3)).squeeze(1)

    @property
    def target_geom_ids(self) -> Tensor:
        """`(num_envs, geoms)`: the scene's ids of that object's geoms, some of them repeated."""
        spans = [each.info.geoms for each in self._objects]
        most = max(map(len, spans))
        table = tuple(tuple(span[i % len(span)] for i in range(most)) for span in spans)
        return constant(table, self.device, torch.long)[self.target_selection]

    def _update_metrics(self) -> None:
        place, metrics = self.target_object_pos(), self.metrics
        metrics["object_height"].copy_(place[:, 2])
        metrics["position_error"].copy_((self.target_pos - place).norm(dim=1))
        metrics["at_goal"].copy_(metrics["position_error"] < self.cfg.success_threshold)
        metrics["episode_success"].clamp_(min=metrics["at_goal"])

    @accepts_mask
    def _resample_command(self, env_ids: Tensor) -> None:
        env, cfg, mask = self._env, self.cfg, self._env.mask(env_ids)
        origins, box, poses = (
            env.scene.env_origins,
            cfg.target_position_range,
            cfg.object_pose_range,
        )
        point = constant(_FIXED_TARGET, self.device)
        if cfg.difficulty == "dynamic":
            point = env.rng.within([box.x, box.y, box.z])
        torch.where(mask.unsqueeze(1), origins + point, self.target_pos, out=self.target_pos)
        chosen = env.rng.integers(0, len(self._objects) - 1)
        torch.where(mask, chosen, self.target_selection, out=self.target_selection)
        self.metrics["episode_success"].masked_fill_(mask, 0)
        if poses is None:
            return
        for entity in self._objects:
            place, yaw = env.rng.within([poses.x, poses.y, poses.z, poses.yaw]).split([3, 1], dim=1)
            quat = quat_from_euler_xyz(0 * yaw[:, 0], 0 * yaw[:, 0], yaw[:, 0])
            state = torch.cat([origins + place, quat, place.new_zeros(self.num_envs, 6)], dim=1)
            entity.write_root_state_to_sim(state, mask)

    @accepts_mask
    def _update_command(self, env_ids: Tensor | None) -> None:
        """The point stays where it is."""

    def _debug_vis_impl(self, visualizer: DebugVisualizer) -> None:
        visualizer.add_sphere(self.target_pos[visualizer.env_idx], 0.02, (1.0, 0.5, 0.0))


class MultiCubeLiftingCommand(LiftingCommand):
    """A `LiftingCommand` whose `target_selection` is sampled among several objects."""


def lifting_of(env: ManagerBasedRlEnv, command_name: str) -> LiftingCommand:
    term = env.command_manager.get_term(command_name)
    if not isinstance(term, LiftingCommand):
        raise ConfigError(f"It needs '{command_name}' to be a LiftingCommandCfg.")
    return term
