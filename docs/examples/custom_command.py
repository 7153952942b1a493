"""A command term samples a goal at each reset, and again whenever its timer runs out."""

from dataclasses import dataclass

import torch

import unilab


@dataclass(kw_only=True)
class JointTargetCommandCfg(unilab.CommandTermCfg):
    entity_name: str
    joint_name: str
    position_range: tuple[float, float]

    def build(self, env: unilab.ManagerBasedRlEnv) -> "JointTargetCommand":
        return JointTargetCommand(self, env)


class JointTargetCommand(unilab.CommandTerm):
    """A position for one joint to reach."""

    cfg: JointTargetCommandCfg

    def __init__(self, cfg: JointTargetCommandCfg, env: unilab.ManagerBasedRlEnv) -> None:
        super().__init__(cfg, env)
        self.robot = env.scene.entity(cfg.entity_name)
        (self.joint_id,), _ = self.robot.find_joints(cfg.joint_name)
        self.target = torch.zeros(env.num_envs, 1, device=env.device)
        self.metrics["error"] = torch.zeros(env.num_envs, device=env.device)

    @property
    def command(self) -> torch.Tensor:
        return self.target

    def _resample_command(self, env_ids: torch.Tensor) -> None:
        # `env.rng` samples for every environment, so select afterwards.
        self.target[env_ids] = self._env.rng.uniform(*self.cfg.position_range, (1,))[env_ids]

    def _update_command(self, env_ids: torch.Tensor | None) -> None:
        """The target stays where it is between samples."""

    def _update_metrics(self) -> None:
        position = self.robot.data.joint_pos[:, self.joint_id]
        self.metrics["error"][:] = (position - self.target[:, 0]).abs()
