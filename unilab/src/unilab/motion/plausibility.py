"""Tells a clip that no robot could follow from one that is only hard. The limits are generous."""

from __future__ import annotations

import torch

from unilab.errors import ConfigError
from unilab.motion.clip import MotionClip
from unilab.motion.skeleton import Skeleton
from unisim.math import matrix_from_quat

_HIGHEST, _DEEPEST = 1.5, -0.2
"""Of the lowest body, in metres."""
_FASTEST_ROOT, _FASTEST_JOINT = 15.0, 60.0
_BEYOND_RANGE = 0.5
"""Radians. Retargeting often overshoots a limit by less."""


def require_physical(clip: MotionClip, skeleton: Skeleton) -> None:
    """Raises with the likely cause. A fault must last, so that a flip or a glitch is none."""
    lowest = clip.body_pos_w[..., 2].amin(1)
    if lowest.min() > _HIGHEST:
        raise ConfigError(
            f"No body comes within {lowest.min():.1f} m of the ground. Give positions in metres,"
            " with z up."
        )
    if matrix_from_quat(clip.body_quat_w[:, 0])[:, 2, 2].max() < -0.5:
        raise ConfigError("The robot is upside down throughout. Check the quaternion's order.")
    if lowest.median() < _DEEPEST:
        raise ConfigError(
            f"The robot is {-lowest.median():.2f} m under the ground for most of it. Give the"
            " root's position in the world, with z up and the ground at zero."
        )
    low, high = torch.tensor(skeleton.joint_limits).reshape(-1, 2).unbind(1)
    beyond = (clip.joint_pos - clip.joint_pos.clamp(low, high)).abs() > _BEYOND_RANGE
    for name, share in zip(skeleton.joint_names, beyond.float().mean(0).tolist(), strict=True):
        if share > 0.2:
            raise ConfigError(
                f"'{name}' is over {_BEYOND_RANGE} rad beyond its range in {share:.0%} of the"
                " frames. The joints are in another order, have other signs, or are not its own."
            )
    speed = clip.body_lin_vel_w[:, 0].norm(dim=1).median()
    if speed > _FASTEST_ROOT or (clip.joint_vel.abs().median(0).values > _FASTEST_JOINT).any():
        raise ConfigError(
            f"It is too fast for a robot, whose root would move at {speed:.1f} m/s. Check its frame"
            " rate, and give positions in metres."
        )
