"""Plays one policy on every engine, and says where they part."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

import unisim
from unilab.errors import ConfigError, RunError
from unilab.evaluation.crosscheck.conditions import Layout
from unilab.evaluation.crosscheck.page import render
from unilab.evaluation.crosscheck.process import play_apart
from unilab.evaluation.crosscheck.report import Absence, summarize
from unilab.evaluation.crosscheck.trial import Outcome, Trial
from unilab.evaluation.crosscheck.verdict import judge
from unilab.files import write_atomically
from unilab.pages.html import writable
from unilab.training.trained import TrainedRun, chosen_keys, episode_seed

__all__ = ["crosscheck"]

MOST_EPISODES, MOST_SECONDS = 4096, 3600
_USUAL_SECONDS = 10.0


def crosscheck(
    run: TrainedRun,
    *,
    backends: Sequence[str] | None = None,
    episodes: int = 32,
    seconds: float | None = None,
    seed: int = 0,
    min_score: float | None = None,
    out: str | Path | None = None,
) -> dict[str, Any]:
    """Plays the same episodes on each engine, and gives what `unilab crosscheck --json` prints.

    Args:
        run: Its backend is the reference, which always plays, and scores 1.
        backends: The engines to compare with it. `None` takes all that can run here.
        episodes: On each engine. Each point of a sweep replays a quarter of them.
        seconds: Where episodes are cut short. `None` is 10, or the task's own length if that is
            less or was overridden.
        seed: Of the starts, commands, pushes and noise.
        min_score: The result's `passed` is true only if every other engine scores this.
        out: Where to write the page. `None` writes none.
    """
    if isinstance(backends, str):
        raise ConfigError(f"Backends are a list of names: write [{backends!r}].")
    seed, length = episode_seed(run, seed), run.cfg.env.episode_length_s
    if seconds is None:
        is_chosen = length and ("env", "episode_length_s") in chosen_keys(run)
        seconds = length if is_chosen else min(length or math.inf, _USUAL_SECONDS)
    if not (1 <= episodes <= MOST_EPISODES and 0 < seconds <= MOST_SECONDS):
        raise ConfigError(
            f"A crosscheck takes from 1 to {MOST_EPISODES} episodes, of up to {MOST_SECONDS} s."
        )
    page = None if out is None else writable(Path(out).expanduser())
    for name in set(backends or ()) - set(unisim.list_backends()):
        unisim.get_profile(name)  # Raises, with the nearest name.
    wanted = unisim.list_backends() if backends is None else backends
    names = [*dict.fromkeys([run.cfg.env.sim.backend, *wanted])]
    device = run.cfg.env.sim.device or _common_device(names)
    trial = Trial(run=run, layout=Layout(episodes), seed=seed, seconds=seconds, device=device)
    results = {name: _attempt(trial, name) for name in names}
    report = summarize(trial, results)
    report |= judge(report, backends or (), min_score)
    report["page"] = None if page is None else str(page)
    if page is not None:
        outcomes = {name: r for name, r in results.items() if isinstance(r, Outcome)}
        write_atomically(page, render(report, outcomes).encode(errors="replace"))
    return report


def _common_device(names: Sequence[str]) -> str:
    """One for all, since a CPU and a GPU sample different numbers from the same seed."""
    if not torch.cuda.is_available():
        return "cpu"
    for name in names:
        try:
            profile = unisim.get_profile(name)
            if profile.is_installed() and "cpu" not in profile.torch_devices:
                return str(unisim.resolve_device(profile, None))
        except unisim.UnisimError:
            continue  # Its attempt gives the reason.
    return "cpu"


def _attempt(trial: Trial, name: str) -> Outcome | Absence:
    try:
        profile = unisim.get_profile(name, trial.python_of(name))
    except unisim.UnisimError as error:
        return Absence("failed", str(error))
    try:
        profile.require_installed()
        unisim.resolve_device(profile, trial.device)
    except unisim.UnisimError as error:
        return Absence("unavailable", str(error))
    if trial.device in profile.debug_devices and not trial.run.cfg.env.sim.device:
        needs = profile.platform_needs or "another device"
        fix = f"Add sim.device={trial.device} to run it slowly without one."
        return Absence("unavailable", f"It needs {needs}. {fix}")
    with tqdm(
        total=1,
        desc=name,
        mininterval=0.2 if sys.stderr.isatty() else 10,
        miniters=0,
        bar_format="{desc:9} {percentage:3.0f}% |{bar:20}| {elapsed}",
    ) as bar:
        try:
            outcome = play_apart(trial, name, lambda done: bar.update(done - bar.n))
        except unisim.UnsupportedError as error:
            return Absence("unsupported", str(error))
        except RunError as error:
            return Absence("failed", str(error))
        bar.update(1 - bar.n)
        return outcome
