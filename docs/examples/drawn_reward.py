"""A class term with a `debug_vis` method is drawn in the viewer and in videos."""

import torch

import unilab


class near_height(unilab.ManagerTermBase):
    """One when the root is at `height`, and falling off as a Gaussian."""

    def __call__(self, env: unilab.ManagerBasedRlEnv, height: float, std: float) -> torch.Tensor:
        error = env.scene.entity("robot").data.root_link_pos_w[:, 2] - height
        return torch.exp(-((error / std) ** 2))

    def debug_vis(self, visualizer: unilab.DebugVisualizer) -> None:
        root = self._env.scene.entity("robot").data.root_link_pos_w[visualizer.env_idx]
        goal = root.clone()
        goal[2] = self.cfg.params["height"]
        visualizer.add_sphere(goal, radius=0.03, color=(1, 0.8, 0, 0.8))
        visualizer.add_arrow(root, goal, color=(1, 0.8, 0))
