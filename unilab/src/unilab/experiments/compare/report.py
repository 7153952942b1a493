"""A comparison as plain data."""

from __future__ import annotations

import collections
import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from unilab.experiments.compare.groups import Group, Run, differences
from unilab.runs.overrides import overlap

FORMAT_VERSION = 1

Report = dict[str, Any]
Scores = dict[str, float | None]

_SCORING = (("env", "rewards"), ("env", "episode_length_s"), ("env", "scale_rewards_by_dt"))


def training_scores(run: Run) -> Scores:
    """From the end of its curves, with the noise of exploration."""
    return {
        "return": run.final("Train/mean_return"),
        "episode_steps": run.final("Train/mean_episode_length"),
    }


def evaluation_scores(run: Run, episodes: int, seed: int) -> Scores:
    """As `unilab eval` gives them."""
    from unilab.evaluation.evaluate import evaluate
    from unilab.training.trained import TrainedRun

    if not run.saved_iteration:
        return {"return": None}
    result = evaluate(TrainedRun(run.path), episodes, seed)
    scores = {key: result[key] for key in ("return", "episode_seconds")}
    return scores | {"fall_rate": result["falls"] / episodes, **result["tracking_error"]}


def minutes_so_far(run: Run) -> dict[int, float]:
    """The time of training up to each iteration, without its start and its pauses."""
    total, minutes = 0.0, {}
    for step, rate in run.curves.get("Train/samples_per_second", {}).items():
        minutes[step] = total = total + run.samples_per_iteration / max(rate, 1e-9) / 60
    return minutes


def make_report(
    groups: Sequence[Group], scores: Mapping[Run, Scores], episodes: int | None, seed: int
) -> Report:
    """With no `episodes`, the scores are those of training."""
    differing = dict(differences([group.runs[0].config for group in groups]))
    described = []
    for index, group in enumerate(groups):
        runs = [_describe_run(run, run in group.counted, scores[run]) for run in group.runs]
        counted = [run["scores"] for run in runs if run["counted"]]
        names = dict.fromkeys(name for found in counted for name in found)
        described.append(
            {
                "name": group.name,
                "config": {key: values[index] for key, values in differing.items()},
                "scores": {name: _spread([found.get(name) for found in counted]) for name in names},
                "runs": runs,
            }
        )
    return {
        "format_version": FORMAT_VERSION,
        "episodes": episodes,
        "seed": seed if episodes else None,
        "groups": described,
        "notes": list(_notes(groups, list(differing))),
    }


def _describe_run(run: Run, is_counted: bool, scores: Scores) -> dict[str, Any]:
    scores = scores | {"minutes": max(minutes_so_far(run).values(), default=None)}
    return {
        "path": str(run.path),
        "seed": run.seed,
        "iteration": run.iteration,
        "finished": run.is_finished,
        "counted": is_counted,
        "scores": {k: x if x is not None and math.isfinite(x) else None for k, x in scores.items()},
    }


def _spread(values: Sequence[float | None]) -> dict[str, float | None] | None:
    if not (known := [value for value in values if value is not None]):
        return None
    std = statistics.stdev(known) if len(known) > 1 else None
    return {"mean": statistics.fmean(known), "std": std, "min": min(known), "max": max(known)}


def _notes(groups: Sequence[Group], keys: Sequence[str]) -> Iterator[str]:
    paths = [tuple(key.split(".")) for key in keys]
    if any(overlap(path, scoring) for path in paths for scoring in _SCORING):
        yield "The rewards or the length of an episode differ, so returns are not on one scale."
    for group in groups:
        counted = group.counted
        for run in (run for run in group.runs if not run.is_finished):
            place = f"iteration {run.iteration} of {run.max_iterations}"
            left_out = ", and is left out" * (run not in counted)
            yield f"'{run.path}' is unfinished, at {place}{left_out}."
        for run in (run for run in counted if "Train/mean_return" not in run.curves):
            yield f"'{run.path}' has no curve of returns: no episode ended, or its file is gone."
        for seed, count in collections.Counter(run.seed for run in counted).items():
            if count > 1:
                yield f"{count} runs of {group.name} have seed {seed}, so its spread is too small."
