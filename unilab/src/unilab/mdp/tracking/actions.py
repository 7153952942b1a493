"""The actions that follow a motion clip."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from unilab.config import NonNegative
from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.mdp.actions import JointAction, JointActionCfg
from unilab.mdp.tracking.command import motion_of
from unilab.rows import select


@dataclass(kw_only=True)
class MotionOffsetActionCfg(JointActionCfg):
    """An action that adds a correction to the joint positions of a motion's next frame."""

    control = "position"

    command_name: str
    """The name of the motion command."""
    lead_time: NonNegative | dict[str, NonNegative] = 0.0
    """Seconds by which targets run ahead, at the clip's velocity: one number, or by name pattern.

    A servo lags by its damping over its stiffness, and this makes up for that.
    """

    def build(self, env: ManagerBasedRlEnv) -> MotionOffsetAction:
        return MotionOffsetAction(self, env)


class MotionOffsetAction(JointAction):
    cfg: MotionOffsetActionCfg

    def __init__(self, cfg: MotionOffsetActionCfg, env: ManagerBasedRlEnv) -> None:
        super().__init__(cfg, env)
        self.motion_command = motion_of(env, cfg.command_name)
        self.lead_time = self._per_joint(cfg.lead_time, 0.0) if cfg.lead_time else None

    def _offset(self) -> Tensor:
        motion = self.motion_command
        offset = self.offset + select(motion.joint_pos, self.target_ids)
        if self.lead_time is None:
            return offset
        return offset + select(motion.joint_vel, self.target_ids) * self.lead_time


@dataclass(kw_only=True)
class MotionReplayActionCfg(MotionOffsetActionCfg):
    """Makes joints follow a motion with no correction. It takes none of the policy's outputs."""

    def validate(self) -> None:
        if self.scale != 1:
            raise ConfigError("A replay has no action to scale. Leave 'scale' out.")

    def build(self, env: ManagerBasedRlEnv) -> MotionReplayAction:
        return MotionReplayAction(self, env)


class MotionReplayAction(MotionOffsetAction):
    @property
    def action_dim(self) -> int:
        return 0

    def _scaled(self, actions: Tensor) -> Tensor:
        return torch.zeros_like(self.offset)
