"""Measures how much of its commanded path a robot covers in an episode."""

from __future__ import annotations

import torch
from torch import Tensor

from unilab.scene import EntityData


class Odometer:
    """Adds up each step's motion along the velocity that was commanded for that step.

    Attributes:
        state: `(num_envs, 7)`, all that it remembers. Zeros mean that nothing is measured yet.
    """

    def __init__(self, data: EntityData, num_envs: int, device: torch.device) -> None:
        self._data = data
        self.state = torch.zeros(num_envs, 7, device=device)

    @property
    def commanded(self) -> Tensor:
        """The length of the commanded path, in metres."""
        return self.state[:, 0]

    @property
    def covered(self) -> Tensor:
        """Metres moved in the commanded direction. Moving against it counts as negative."""
        return self.state[:, 1]

    def reset(self, mask: Tensor) -> None:
        """Starts from zero. With no direction stored, the jump to the start is not counted."""
        self.state.masked_fill_(mask.unsqueeze(1), 0)

    def update(self, command: Tensor, dt: float) -> None:
        """Counts the step that just ended, and notes the `command` for the next one."""
        commanded, covered, last_speed, last_x, last_y, last_cos, last_sin = self.state.unbind(1)
        x, y, _ = self._data.root_link_pos_w.unbind(1)
        commanded = commanded + last_speed * dt
        covered = covered + (x - last_x) * last_cos + (y - last_y) * last_sin

        forward, left = command[:, 0], command[:, 1]
        speed = torch.hypot(forward, left)
        course, moving = self._data.heading_w + torch.atan2(left, forward), speed > 0
        columns = [commanded, covered, speed, x, y, course.cos() * moving, course.sin() * moving]
        self.state.copy_(torch.stack(columns, dim=1))
