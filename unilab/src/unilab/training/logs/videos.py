"""Films a run's checkpoints while it trains."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import unisim
from unilab.errors import UnilabWarning
from unilab.runs.run_folder import RunFolder


class Filmer:
    """Runs `unilab play --video`, one at a time. Training goes on, even if a driver crashes there.

    Args:
        folder: The run's.
        seconds: The length of each video.
        on_video: Takes the iteration and the file of each video that is ready.
    """

    def __init__(
        self, folder: RunFolder, seconds: float, on_video: Callable[[int, Path], None] | None
    ) -> None:
        unisim.find_gl_backend()  # Fails now, and not after the first interval.
        self._folder, self._seconds, self._on_video = folder, max(seconds, 0.01), on_video
        self._process: subprocess.Popen[bytes] | None = None
        self._iteration = 0

    def start(self, iteration: int) -> None:
        """Begins to film a checkpoint that is on disk, once the video before it is ready."""
        self.collect(wait=True)
        self._iteration = iteration
        command = [sys.executable, "-m", "unilab", "play", str(self._folder.path.absolute())]
        command += [f"--checkpoint={self._folder.checkpoint_path(iteration)}"]
        command += [f"--video={self._path}", f"--seconds={self._seconds}"]
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=self._errors)

    def collect(self, wait: bool = False) -> None:
        """Hands on the video that is under way, if it is ready."""
        if self._process is None or (not wait and self._process.poll() is None):
            return
        status, self._process = self._process.wait(), None
        with self._errors as file:
            file.seek(0)
            lines = file.read().decode(errors="replace").strip().splitlines()
        if status:
            cause = lines[-1].removeprefix("error: ") if lines else f"It ended with {status}."
            message = f"Iteration {self._iteration} has no video. {cause}"
            warnings.warn(message, UnilabWarning, stacklevel=2)
        elif self._on_video:
            self._on_video(self._iteration, self._path)

    def close(self) -> None:
        """Drops the video that is under way."""
        if self._process is not None:
            self._process.terminate()
            self._process.wait()
            self._errors.close()

    @property
    def _path(self) -> Path:
        return self._folder.path / "videos" / f"iteration_{self._iteration:06d}.mp4"
