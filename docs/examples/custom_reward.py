"""A reward term is a function of the environment that returns one value for each environment."""

import torch

import unilab


def near_target(
    env: unilab.ManagerBasedRlEnv, command_name: str, std: float, joints: unilab.SceneEntityCfg
) -> torch.Tensor:
    """One when the joints are at the commanded positions, and falling off as a Gaussian."""
    position = env.scene.entity(joints.name).data.joint_pos[:, joints.joint_ids]
    error = position - env.command_manager.get_command(command_name)
    return torch.exp(-error.square().sum(dim=1) / std**2)
