"""A report's figures as text, for the terminal and the page alike."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

from unilab.evaluation.evidence import levels_text

Report = dict[str, Any]

SWEEP_TITLES = {"friction": "Friction", "payload": "Payload", "delay": "Action delay"}


def ran(report: Report) -> dict[str, Any]:
    return {name: e for name, e in report["engines"].items() if e["status"] == "ran"}


def join(names: Iterable[str]) -> str:
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last


def score_text(score: float | None) -> str:
    """Rounded down, so that a score under a bar never reads as on it."""
    return "none" if score is None else f"{math.floor(round(score * 1000, 6)) / 1000:.3f}"


def sweep_value(report: Report, sweep: str, value: float) -> str:
    if sweep == "friction":
        return f"x{value:g}"
    if sweep == "payload":
        return f"+{value * report['robot_mass']:.2g} kg"
    return f"{value * report['step_seconds'] * 1000:.3g} ms"


def heading(report: Report) -> str:
    levels = report["terrain_levels"]
    return (
        "{task}, iteration {iteration}, seed {seed}: {episodes} episodes of up to {seconds:g} s on"
        " each engine".format(**report)
    ) + (f", on terrain levels {levels_text(levels)}" if levels else "")


def results_table(report: Report) -> list[list[str]]:
    """A header, and a row for each engine that ran."""
    engines = ran(report)
    errors: dict[str, Any] = next((e["tracking_error"] for e in engines.values()), {})
    rows = [["engine", "score", "return", *errors, "falls (95 % range)", "energy, J/s"]]
    for name, engine in engines.items():
        low, high = (round(100 * end) for end in engine["fall_rate_interval"])
        rows.append(
            [
                name,
                score_text(engine["score"]),
                _spread(engine["return"]),
                *map(_spread, engine["tracking_error"].values()),
                f"{engine['falls']} of {report['episodes']} ({low}-{high} %)",
                _spread(engine["energy_per_second"]),
            ]
        )
    return rows


def gaps(report: Report) -> list[tuple[str, str]]:
    """Each thing that was not measured, and why. Those with one reason share a line."""
    engines, found = ran(report), []
    absent: dict[str, list[str]] = {}
    for name, engine in report["engines"].items():
        if name not in engines:
            failed = "It failed. " * (engine["status"] == "failed")
            absent.setdefault(failed + engine["reason"], []).append(name)
    found += [(", ".join(names), reason) for reason, names in absent.items()]
    skipped: dict[tuple[str, str], list[str]] = {}
    for name, engine in engines.items():
        for item in engine["skipped"].items():
            skipped.setdefault(item, []).append(name)
    for (what, reason), names in skipped.items():
        where = "" if len(names) == len(engines) else f" on {join(names)}"
        found.append((what + " sweep" * (what in SWEEP_TITLES) + where, reason))
    if engines and not any(engine["tracking_error"] for engine in engines.values()):
        found.append(("tracking error", "The task has no command with a metric."))
    return found


def _spread(figure: dict[str, float | None] | None) -> str:
    """To three digits of the mean."""
    mean, std = (None, None) if figure is None else (figure["mean"], figure["std"])
    if mean is None or std is None:
        return "none"
    places = min(4, max(0, 2 - math.floor(math.log10(abs(mean) or 1))))
    return f"{mean:.{places}f} +- {std:.{places}f}"
