"""What the user does to the robot that is shown: steer it, push it, and pull at its bodies."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
import viser

from unilab.envs import ManagerBasedRlEnv
from unilab.mdp import UniformVelocityCommand
from unilab.scene import DebugVisualizer
from unisim.math import quat_apply, yaw_quat

_DIRECTIONS = {"Front": (1, 0, 0), "Back": (-1, 0, 0), "Left": (0, 1, 0), "Right": (0, -1, 0)}
_PULL_PER_METRE = 20.0
"""The acceleration, in m/s^2, that a drag of one metre would give the whole entity."""


class Hand:
    """The browser's events arrive in other threads, and only `apply` touches the environment."""

    def __init__(self, gui: viser.GuiApi, env: ManagerBasedRlEnv) -> None:
        commands = env.command_manager
        steerable = (
            name
            for name in commands.active_terms
            if isinstance(commands.get_term(name), UniformVelocityCommand)
        )
        self._command_name = next(steerable, None)
        allows = env.sim.backend.get_dr_capabilities().allows
        self.can_pull = allows("body_wrench", "interval")
        self._pushes: list[str] = []
        self._dragged: tuple[int, np.ndarray] | None = None
        self._pulled: tuple[ManagerBasedRlEnv, int, int] | None = None
        self._sliders: list[Any] = []
        if self._command_name is not None:
            self._steers = gui.add_checkbox("Steer by hand", False)
            self._sliders = [
                gui.add_slider(label, -1.0, 1.0, 0.05, 0.0) for label in ("Forward", "Left", "Turn")
            ]
            self.fit_sliders(env)
        if not env.scene.primary_entity.is_fixed_base and allows("push", "interval"):
            buttons = gui.add_button_group("Push to the", list(_DIRECTIONS))
            buttons.on_click(lambda _: self._pushes.append(buttons.value))
            self._strength = gui.add_slider("Push (m/s)", 0.1, 4.0, 0.1, 1.0)

    def fit_sliders(self, env: ManagerBasedRlEnv) -> None:
        """Gives the sliders the ranges of the command, which a curriculum may have changed."""
        if self._command_name is not None:
            ranges = env.command_manager.get_term(self._command_name).cfg.ranges
            bounds = (ranges.lin_vel_x, ranges.lin_vel_y, ranges.ang_vel_z)
            for slider, (low, high) in zip(self._sliders, bounds, strict=True):
                slider.min, slider.max = min(low, 0.0), max(high, 0.0)
                slider.value = min(max(slider.value, slider.min), slider.max)
                slider.disabled = slider.min == slider.max

    @property
    def is_dragging(self) -> bool:
        return self._dragged is not None

    def drag(self, body: int, way: np.ndarray | None) -> None:
        self._dragged = None if way is None else (body, way)

    def apply(self, env: ManagerBasedRlEnv, index: int) -> None:
        """Precedes each step."""
        if self._command_name is not None and self._steers.value:
            term = env.command_manager.get_term(self._command_name)
            term.hold(index, [slider.value for slider in self._sliders])
        while self._pushes:
            self._push(env, index, self._pushes.pop())
        self._pull(env, index)

    def debug_vis(self, visualizer: DebugVisualizer, data: Any) -> None:
        """Draws the pull, on the bodies as `data` poses them."""
        if dragged := self._dragged:
            body, way = dragged
            visualizer.add_arrow(data.xipos[body], data.xipos[body] + way, (0.2, 0.2, 0.2), 0.008)

    def _push(self, env: ManagerBasedRlEnv, index: int, direction: str) -> None:
        entity = env.scene.primary_entity
        velocity = entity.data.root_link_vel_w
        kick = self._strength.value * velocity.new_tensor(_DIRECTIONS[direction])
        velocity[:, :3] += quat_apply(yaw_quat(entity.data.root_link_quat_w), kick)
        entity.write_root_link_velocity_to_sim(velocity, env.mask([index]))

    def _pull(self, env: ManagerBasedRlEnv, index: int) -> None:
        if self._pulled is not None and self._pulled[0] is env:
            _set_force(*self._pulled, torch.zeros(3))
        self._pulled = None
        if dragged := self._dragged:
            body, way = dragged
            model = env.sim.backend.scene.model
            mass = model.body_subtreemass[model.body_rootid[body]]
            self._pulled = (env, index, body)
            _set_force(*self._pulled, torch.tensor(way * mass * _PULL_PER_METRE))


def _set_force(env: ManagerBasedRlEnv, index: int, body: int, force: torch.Tensor) -> None:
    wrench = torch.cat([force, torch.zeros(3)]).to(env.device, torch.float32)
    env.sim.transaction.write("body_wrench", [index], wrench.view(1, 1, 6), [body])
