"""A comparison as one page of tables and curves."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Mapping, Sequence
from html import escape

import numpy as np

from unilab.experiments.compare import tables
from unilab.experiments.compare.groups import Group, Run
from unilab.experiments.compare.report import Report, minutes_so_far
from unilab.pages.html import document, figure, legend, note, table

Places = Mapping[Run, Mapping[int, float]]
"""Where each iteration of each run lies, along the bottom of a chart."""

_POINTS, _LONGEST_LABEL = 150, 80
_RETURN = "Train/mean_return"
_SECTIONS = {
    "Train": "Training",
    "Episode_Reward": "Reward terms",
    "Episode_Termination": "Terminations",
    "Episode_Metrics": "Metrics",
    "Metrics": "Commands",
    "Curriculum": "Curricula",
    "Loss": "Losses",
}


def render(report: Report, groups: Sequence[Group], title: str) -> str:
    styles = {group.name: style for style, group in enumerate(groups)}
    body = [
        f'<p class="note">UniLab compare</p><h1>{escape(title)}</h1><h2>Scores</h2>',
        table(tables.scores_table(report), styles),
        *map(note, [tables.method(report), *report["notes"]]),
        note(
            "In a chart, a line is a group's mean. Its band spans the lowest run and the highest."
        ),
    ]
    if config := tables.config_table(report):
        body += ["<h2>What differs</h2>", table(config, {})]
    body += _curves(groups, _labels(report))
    body += ["<h2>Runs</h2>", table(tables.runs_table(report), {})]
    return document(f"{title}: compare", body)


def _labels(report: Report) -> dict[str, int]:
    """Each group's name, with its values if they are few."""
    labels, keys = {}, tables.inline_keys(report)
    for style, group in enumerate(report["groups"]):
        values = ", ".join(f"{key}={tables.value_text(group['config'][key])}" for key in keys)
        labels[group["name"] + f": {values}" * (0 < len(values) < _LONGEST_LABEL)] = style
    return labels


def _curves(groups: Sequence[Group], labels: Mapping[str, int]) -> Iterator[str]:
    runs = [run for group in groups for run in group.counted]
    tags = dict.fromkeys(tag for run in runs for tag in run.curves)
    # By iterations, a run with more samples in each would seem to learn faster.
    by_samples = len({run.samples_per_iteration for run in runs}) > 1
    places = {}
    for run in runs:
        size = run.samples_per_iteration / 1e6 if by_samples else 1
        places[run] = {step: step * size for points in run.curves.values() for step in points}
    for section in dict.fromkeys([*_SECTIONS, *map(_section, tags)]):
        if not (inside := [tag for tag in tags if _section(tag) == section]):
            continue
        yield f"<h2>{escape(_SECTIONS.get(section, section))}</h2>"
        yield f'{legend(labels)}<div class="charts">'
        for tag in sorted(inside, key=lambda tag: tag != _RETURN):
            yield _chart(groups, tag, places, "million samples" if by_samples else "iterations")
            if tag == _RETURN:
                minutes = {run: at for group in groups for run, at in _mean_minutes(group).items()}
                yield _chart(groups, tag, minutes, "minutes of training")
        yield "</div>"


def _mean_minutes(group: Group) -> Places:
    """One clock for a group, whose mean would otherwise fall as its faster runs end."""
    clocks = [minutes_so_far(run) for run in group.counted]
    steps = {step for clock in clocks for step in clock}
    mean = {step: statistics.fmean(c[step] for c in clocks if step in c) for step in steps}
    return dict.fromkeys(group.counted, mean)


def _section(tag: str) -> str:
    return tag.partition("/")[0] if "/" in tag else "Other"


def _chart(groups: Sequence[Group], tag: str, places: Places, axis_title: str) -> str:
    lines, bands = {}, {}
    for style, group in enumerate(groups):
        curves = [_points(run.curves.get(tag, {}), places[run]) for run in group.counted]
        if not (curves := [curve for curve in curves if len(curve)]):
            continue
        xs, ys = _resample(curves)
        lines[style] = list(zip(xs, np.nanmean(ys, axis=0), strict=True))
        if len(curves) > 1:
            low, high = (list(zip(xs, f(ys, axis=0), strict=True)) for f in (np.nanmin, np.nanmax))
            bands[style] = low + high[::-1]
    return figure(tag.partition("/")[2] or tag, "", lines, axis_title, bands=bands)


def _points(curve: Mapping[int, float], places: Mapping[int, float]) -> np.ndarray:
    pairs = sorted((places[step], y) for step, y in curve.items() if step in places)
    points = np.array(pairs).reshape(-1, 2)
    return points[np.isfinite(points).all(axis=1)]


def _resample(curves: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Shared places, and each curve's height at them, which is NaN beyond its ends."""
    first, last = min(c[0, 0] for c in curves), max(c[-1, 0] for c in curves)
    xs = np.linspace(first, last, min(_POINTS, max(map(len, curves))))
    heights = np.full((len(curves), len(xs)), np.nan)
    for row, curve in zip(heights, curves, strict=True):
        # Means of neighbours, so that a long curve's spikes are not picked at random.
        bins = np.arange(len(curve)) * min(_POINTS, len(curve)) // len(curve)
        x, y = (np.bincount(bins, column) / np.bincount(bins) for column in curve.T)
        within = (curve[0, 0] <= xs) & (xs <= curve[-1, 0])
        row[within] = np.interp(xs[within], x, y)
    reached = np.isfinite(heights).any(axis=0)
    return xs[reached], heights[:, reached]
