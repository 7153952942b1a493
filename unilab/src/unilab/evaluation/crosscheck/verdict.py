"""Says in plain words what a crosscheck shows, and whether it passes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from unilab.evaluation.crosscheck.conditions import SWEEPS
from unilab.evaluation.crosscheck.report import EARLY_SECONDS, SAME_METHOD
from unilab.evaluation.crosscheck.wording import (
    SWEEP_TITLES,
    Report,
    join,
    ran,
    score_text,
    sweep_value,
)
from unilab.evaluation.evidence import too_few

USUAL_BAR = 0.9
"""The score from which a policy is said to hold, unless `min_score` gives another."""


def judge(report: Report, named: Sequence[str], min_score: float | None) -> dict[str, Any]:
    """The keys `score`, `min_score`, `passed` and `verdict` of a report."""
    engines, reference = ran(report), report["reference"]
    scores = {name: engine["score"] for name, engine in engines.items() if name != reference}
    lowest = min(scores.values()) if scores and None not in scores.values() else None
    owed = [
        name
        for name, engine in report["engines"].items()
        if name not in engines and (name in (reference, *named) or engine["status"] == "failed")
    ]
    bar = USUAL_BAR if min_score is None else min_score
    level, headline = _conclude(report, scores, bar, owed)
    reached = min_score is None or (lowest is not None and lowest >= min_score)
    sound = reference in engines and not _mostly_falls(report)
    shortage = too_few(report["episodes"])
    details = [*_doubts(report), *(_sweeps(report, bar) if sound and not shortage else ())]
    if shortage and shortage not in headline:
        details.append(shortage)
    return {
        "score": lowest,
        "min_score": min_score,
        "passed": reached and not owed,
        "verdict": {"level": level, "headline": headline, "details": details},
    }


def _conclude(
    report: Report, scores: dict[str, Any], bar: float, owed: list[str]
) -> tuple[str, str]:
    engines, reference, total = ran(report), report["reference"], report["episodes"]
    if reference not in engines:
        return "unknown", (
            f"There is no score, since {reference}, the reference, did not run. Add backend=NAME"
            " to take another."
        )
    if None in scores.values():
        return "unknown", f"There is no score, since the return on {reference} is zero."
    missing = f" {join(owed)} should have run, and did not." if owed else ""
    if under := [f"{score_text(s)} on {name}" for name, s in scores.items() if s < bar]:
        return "fails", (
            f"The policy does not carry over: it scores {join(under)}, under the bar of"
            f" {bar:g}.{missing}"
        )
    if not scores:
        return "unknown", f"Nothing was compared: no engine but {reference} ran."
    worst = min(scores, key=lambda name: float(score_text(scores[name])))
    lowest = f"The lowest score is {score_text(scores[worst])}, on {worst}."
    if owed:
        return "unknown", f"The check is incomplete:{missing} {lowest}"
    own = engines[reference]
    if _mostly_falls(report):
        return "unknown", (
            f"The policy falls in {own['falls']} of {total} episodes on {reference} itself, so its"
            " scores say little. Train it further."
        )
    if falling := [
        f"{engine['falls']} on {name}"
        for name, engine in engines.items()
        if engine["fall_rate_interval"][0] > own["fall_rate_interval"][1]
    ]:
        return "fails", (
            f"The policy keeps its return, but falls more often: in {total} episodes,"
            f" {join(falling)}, against {own['falls']} on {reference}."
        )
    if not (independent := [name for name in scores if engines[name]["same_as"] is None]):
        return "unknown", (
            f"The policy does as well on {join(scores)}, but that shows little: no engine here"
            f" moves differently from {reference} in this task."
        )
    if shortage := too_few(total):
        return "unknown", f"{shortage} {lowest}"
    if unsure := [name for name in scores if engines[name]["score_interval"][0] < bar]:
        return "unknown", (
            f"{total} episodes are too few to tell whether the score on {join(unsure)} is over the"
            f" bar of {bar:g}. Raise --episodes. {lowest}"
        )
    return "holds", f"The policy carries over from {reference} to {join(independent)}. {lowest}"


def _doubts(report: Report) -> Iterator[str]:
    engines = ran(report)
    for first in engines:
        if twins := [name for name, engine in engines.items() if engine["same_as"] == first]:
            yield (
                f"{join([first, *twins])} count as one piece of evidence: their velocities agree"
                f" within {SAME_METHOD * 100:g} % over the first {EARLY_SECONDS:g} s, as those of"
                " engines with one method do."
            )
    if strays := [name for name, engine in engines.items() if engine["same_start"] is False]:
        yield (
            f"Episodes on {join(strays)} did not start as on {report['reference']}. Have every"
            " term sample from env.rng."
        )
    for name, engine in engines.items():
        if engine["diverged"]:
            yield f"On {name}, {engine['diverged']} of the falls are episodes that diverged."


def _mostly_falls(report: Report) -> bool:
    return bool(report["engines"][report["reference"]]["falls"] * 2 > report["episodes"])


def _holds(engine: dict[str, Any], bar: float) -> bool:
    return engine["score"] is not None and engine["score"] >= bar


def _sweeps(report: Report, bar: float) -> Iterator[str]:
    """For each sweep: how far the policy holds on every engine, and where it first does not."""
    engines = {n: e for n, e in ran(report).items() if n == report["reference"] or _holds(e, bar)}
    where = "" if engines == ran(report) else f", on {join(engines)} alone"
    for sweep, (neutral, _) in SWEEPS.items():
        found: dict[float, list[tuple[float, str, int]]] = {}
        for name, engine in engines.items():
            for point in engine["sweeps"].get(sweep, ()):
                if point["score"] is not None:
                    entry = (point["score"], name, point["falls"])
                    found.setdefault(point["value"], []).append(entry)
        if not found:
            continue
        worst = {
            v: min(entries, key=lambda e: float(score_text(e[0]))) for v, entries in found.items()
        }
        bad = [value for value in worst if worst[value][0] < bar]
        below, above = [v for v in bad if v <= neutral][-1:], [v for v in bad if v >= neutral][:1]
        held = [v for v in worst if all(v > b for b in below) and all(v < a for a in above)]
        texts = {value: sweep_value(report, sweep, value) for value in worst}
        parts = [f"holds from {texts[held[0]]} to {texts[held[-1]]}"] if len(held) > 1 else []
        for value in dict.fromkeys([*below, *above]):
            score, name, falls = worst[value]
            fell = f", where {falls} of {report['sweep_episodes']} episodes fall" if falls else ""
            parts.append(f"at {texts[value]} the score is {score_text(score)} on {name}{fell}")
        yield f"{SWEEP_TITLES[sweep]}{where}: {'; '.join(parts)}."
