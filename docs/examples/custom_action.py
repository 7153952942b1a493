"""An action term turns its columns of the policy's output into targets for the actuators."""

from dataclasses import dataclass

import torch

import unilab


@dataclass(kw_only=True)
class SmoothEffortActionCfg(unilab.ActionTermCfg):
    joint_names: tuple[str, ...]
    scale: float
    """The force or torque that an action of 1 settles at."""
    smoothing: float = 0.5
    """The fraction of the last effort that remains after a control step."""

    def build(self, env: unilab.ManagerBasedRlEnv) -> "SmoothEffortAction":
        return SmoothEffortAction(self, env)


class SmoothEffortAction(unilab.ActionTerm):
    """Applies the action as a joint effort, through a low-pass filter."""

    cfg: SmoothEffortActionCfg

    def __init__(self, cfg: SmoothEffortActionCfg, env: unilab.ManagerBasedRlEnv) -> None:
        super().__init__(cfg, env)
        self.robot = env.scene.entity(cfg.entity_name)
        self.joint_ids, _ = self.robot.find_joints(cfg.joint_names)
        self.raw = torch.zeros(env.num_envs, self.action_dim, device=env.device)
        self.effort = torch.zeros_like(self.raw)

    @property
    def action_dim(self) -> int:
        return len(self.joint_ids)

    @property
    def raw_action(self) -> torch.Tensor:
        return self.raw

    def process_actions(self, actions: torch.Tensor) -> None:
        self.raw[:] = actions
        self.effort.lerp_(actions * self.cfg.scale, 1 - self.cfg.smoothing)

    def apply_actions(self) -> None:
        self.robot.set_joint_effort_target(self.effort, self.joint_ids)

    def reset(self, env_ids: torch.Tensor) -> None:
        self.raw[env_ids] = 0
        self.effort[env_ids] = 0
