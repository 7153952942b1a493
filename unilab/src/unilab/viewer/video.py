"""Films a policy, with or without a screen."""

from __future__ import annotations

import contextlib
from pathlib import Path

import imageio_ffmpeg

import unisim
from unilab.errors import ConfigError, RunError
from unilab.files import replacing
from unilab.training.trained import TrainedRun

_FRAME_RATE = 25


def record_video(run: TrainedRun, path: str | Path, seconds: float = 10.0, seed: int = 0) -> Path:
    """Writes an MP4 of one row under the mean action, with the camera of `env.viewer`."""
    path = Path(path).expanduser()
    if path.suffix.lower() != ".mp4":
        raise ConfigError(f"A video's name must end in .mp4, and '{path}' does not.")
    unisim.find_gl_backend()
    with (
        run.make_env(1, seed) as env,
        contextlib.closing(unisim.Playback(env.sim.backend)) as playback,
        replacing(path) as draft,
    ):
        draft.touch()
        camera, entity = dict(vars(env.cfg.viewer)), env.scene.primary_entity
        follow = None if entity.is_fixed_base else f"{entity.name}/{entity.body_names[0]}"
        stride = max(1, round(1 / (_FRAME_RATE * env.step_dt)))
        size, rate = (camera["width"], camera["height"]), 1 / (stride * env.step_dt)
        writer = imageio_ffmpeg.write_frames(draft, size, fps=rate, quality=7, macro_block_size=2)
        with contextlib.closing(writer):
            writer.send(None)
            obs, _ = env.reset()
            for step in range(max(1, round(seconds / env.step_dt))):
                if step % stride == 0:
                    writer.send(playback.render(follow=follow, **camera))
                obs = env.step(run(obs)).obs
        if not draft.stat().st_size:
            raise RunError(f"ffmpeg wrote nothing to '{path}'.")
    return path
