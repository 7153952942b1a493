"""Records a policy's motion as a clip."""

from __future__ import annotations

import torch

from unilab.errors import RunError
from unilab.motion import MotionClip
from unilab.training.trained import TrainedRun


def record_motion(run: TrainedRun, seconds: float, seed: int = 0) -> MotionClip:
    """The primary entity in one unbroken episode under the mean action, about its origin."""
    with run.make_env(1, seed) as env:
        data, frames = env.scene.primary_entity.data, []
        obs, _ = env.reset()
        for step in range(round(seconds / env.step_dt)):
            if env.reset_buf.any():
                raise RunError(
                    f"The episode ended after {step * env.step_dt:.2f} s. Lower --seconds, or try"
                    " another --seed."
                )
            pos = data.body_link_pos_w - env.scene.env_origins
            bodies = (data.body_link_quat_w, data.body_link_lin_vel_w, data.body_link_ang_vel_w)
            frames.append((data.joint_pos, data.joint_vel, pos, *bodies))
            obs = env.step(run(obs)).obs
        return MotionClip(1 / env.step_dt, *(torch.cat(x).cpu() for x in zip(*frames, strict=True)))
