"""Draws a log's joints against the model's."""

from __future__ import annotations

import io
import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from unilab_robot.simulation.replay import Comparison

_COLUMNS, _SHOWN_TICKS = 3, 150


def plot(comparison: Comparison, path: Path) -> None:
    """Each joint over the seconds in which the two differ most, and the error by delay."""
    squares = np.square(comparison.real - comparison.simulated).sum(1)
    first = np.convolve(squares, np.ones(min(_SHOWN_TICKS, len(squares))), "valid").argmax()
    shown = slice(first, first + _SHOWN_TICKS)
    time, rows = comparison.time[shown], math.ceil(len(comparison.joints) / _COLUMNS) + 1
    figure = Figure(figsize=(14, 1.9 * rows), layout="constrained")

    fit = figure.add_subplot(rows, _COLUMNS, 1)
    fit.plot([delay * 1000 for delay in comparison.errors], list(comparison.errors.values()), "k.-")
    least, most = comparison.trained_delays
    fit.axvspan(least * 1000, most * 1000, color="tab:green", alpha=0.2, label="Trained")
    fit.set(xlabel="Delay (ms)", ylabel="Error (rad)", ylim=0)
    fit.set_title(f"The least error is at {comparison.delay * 1000:.0f} ms", fontsize=10)
    fit.legend(loc="lower right")

    for i, name in enumerate(comparison.joints):
        axes = figure.add_subplot(rows, _COLUMNS, _COLUMNS + 1 + i)
        axes.step(time, comparison.target[shown, i], "0.8", where="post", label="Target")
        axes.plot(time, comparison.real[shown, i], "tab:blue", label="Real")
        axes.plot(time, comparison.simulated[shown, i], "--", color="tab:orange", label="Simulated")
        axes.set_title(name, fontsize=10)
        axes.set_ylabel("" if i % _COLUMNS else "Position (rad)")
        axes.set_xlabel("Time in the log (s)" if i >= len(comparison.joints) - _COLUMNS else "")
    figure.legend(*axes.get_legend_handles_labels(), loc="upper center")

    content, draft = io.BytesIO(), path.with_name(f".{path.name}.draft")
    figure.savefig(content, format=path.suffix[1:].lower())
    draft.write_bytes(content.getvalue())
    draft.replace(path)
