"""Films a policy, with or without a screen."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from pathlib import Path

import imageio_ffmpeg

import unisim
from unilab.errors import ConfigError, RunError
from unilab.files import replacing
from unilab.viewer.player import Agent, Player, Subject

_FRAME_RATE = 25


def record_video(
    run: Subject,
    path: str | Path,
    seconds: float = 10.0,
    seed: int = 0,
    *,
    agent: Agent | None = None,
    draw: Sequence[str] | None = None,
    caption: str = "",
) -> Path:
    """Writes an MP4 of one environment. `draw` and `caption` are those of `env.render`."""
    path = Path(path).expanduser()
    if path.suffix.lower() != ".mp4":
        raise ConfigError(f"A video's name must end in .mp4, and '{path}' does not.")
    unisim.find_gl_backend()
    with (
        contextlib.closing(Player(run, 1, seed, agent, contacts=bool(draw))) as player,
        replacing(path) as draft,
    ):
        draft.touch()
        env = player.env
        stride = max(1, round(1 / (_FRAME_RATE * env.step_dt)))
        size, rate = (env.cfg.viewer.width, env.cfg.viewer.height), 1 / (stride * env.step_dt)
        writer = imageio_ffmpeg.write_frames(draft, size, fps=rate, quality=7, macro_block_size=2)
        with contextlib.closing(writer):
            writer.send(None)
            for step in range(max(1, round(seconds / env.step_dt))):
                if step % stride == 0:
                    writer.send(env.render(draw=draw, caption=caption))
                player.step()
        if not draft.stat().st_size:
            raise RunError(f"ffmpeg wrote nothing to '{path}'.")
    return path
