"""What a run shows as it goes: curves, videos and a progress bar."""

from __future__ import annotations

import contextlib
import math
import sys
import time
from typing import Any

from tqdm import tqdm

from unilab.runs.cfg import TrainingCfg
from unilab.runs.run_folder import RunFolder
from unilab.training.logs.events import EventFile
from unilab.training.logs.videos import Filmer
from unilab.training.logs.weights_and_biases import wandb_log
from unilab.training.logs.window import EpisodeWindow
from unilab.training.reporting import Figures


class _Console:
    """Standard error, which a closed terminal or pipe must not turn into a failure of the run."""

    def __init__(self) -> None:
        self._stream, self.is_broken_pipe = sys.stderr, False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> None:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError as error:
            self.is_broken_pipe |= isinstance(error, BrokenPipeError)

    def flush(self) -> None:
        """`write` has done so."""


class Reporter(contextlib.ExitStack):
    """Use it in a `with` block, so that wandb learns how the run ended."""

    def __init__(
        self, training: TrainingCfg, folder: RunFolder, done: int, samples_per_iteration: int
    ) -> None:
        super().__init__()
        self._window, self._events = (
            EpisodeWindow(training.episode_window),
            EventFile(folder.path, done),
        )
        self._filmer, self._total = None, training.max_iterations
        with contextlib.ExitStack() as stack:
            self._wandb = wandb = stack.enter_context(wandb_log(training, folder, done))
            if training.video_interval:
                on_video = wandb.add_video if wandb else None
                self._filmer = Filmer(folder, training.video_seconds, on_video)
                stack.callback(self._filmer.close)
            self.push(stack.pop_all())
        self._samples, self._last = samples_per_iteration, time.perf_counter()
        self._reward, self._console = math.nan, _Console()
        self._bar = tqdm(
            file=self._console,
            dynamic_ncols=True,
            initial=done,
            total=self._total,
            mininterval=0.2 if sys.stderr.isatty() else 10,
            bar_format="{percentage:3.0f}% |{bar:20}| {n}/{total}{postfix}, {remaining} left",
        )
        self.callback(self._bar.close)

    @property
    def reader_has_left(self) -> bool:
        """Whether the progress bar goes to a pipe that was closed, as `head` does."""
        return self._console.is_broken_pipe

    def report(self, iteration: int, figures: Figures) -> None:
        now = time.perf_counter()
        rate, self._last = self._samples / (now - self._last), now
        figures = {**self._window.average(figures), "Train/samples_per_second": rate}
        self._events.add(iteration, figures)
        if self._wandb:
            self._wandb.add(iteration, figures)
        if self._filmer:
            self._filmer.collect()
        self._reward = figures.get("Train/mean_return", self._reward)
        reward = "..." if math.isnan(self._reward) else f"{self._reward:.1f}"
        self._bar.set_postfix_str(f"episode reward {reward}, {rate:,.0f} samples/s", refresh=False)
        self._bar.update()

    def film(self, iteration: int) -> None:
        """Begins a video of a checkpoint that is on disk, and waits for that of the last one."""
        if self._filmer:
            self._filmer.start(iteration)
            self._filmer.collect(wait=iteration >= self._total)
