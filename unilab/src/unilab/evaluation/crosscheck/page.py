"""A crosscheck as one HTML page, which runs no script and loads nothing."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from html import escape

from torch import Tensor

from unilab.evaluation.crosscheck import wording
from unilab.evaluation.crosscheck.report import EARLY_SECONDS, SAME_METHOD
from unilab.evaluation.crosscheck.trial import Outcome
from unilab.evaluation.crosscheck.verdict import USUAL_BAR
from unilab.evaluation.crosscheck.wording import Report
from unilab.pages.chart import Points
from unilab.pages.html import document, figure, legend, note, table

_LEVELS = {"holds": "Holds", "fails": "Does not hold", "unknown": "Inconclusive"}
_GAP_FLOOR = 1e-7
_TRACE_SECONDS = 2


def render(report: Report, outcomes: Mapping[str, Outcome]) -> str:
    """Every name in it is escaped, since runs, terms and joints are named by their authors."""
    styles = {name: style for style, name in enumerate(outcomes)}
    body = [
        f'<p class="note">UniLab crosscheck</p><h1>{escape(report["run"])}</h1>',
        f'<p class="note">{escape(wording.heading(report))}.</p>',
        _verdict(report),
        *(_results(report, styles) if outcomes else ()),
        *_gaps(report),
    ]
    if report["reference"] in outcomes:
        body += _parting(report, outcomes, styles) if len(outcomes) > 1 else ()
        body += _sweeps(report, styles)
    return document(f"{report['run']}: crosscheck", body)


def _verdict(report: Report) -> str:
    level, headline, details = (report["verdict"][k] for k in ("level", "headline", "details"))
    items = "".join(f"<li>{escape(detail)}</li>" for detail in details)
    return (
        f'<section class="verdict {level}"><h2>Verdict: {_LEVELS[level]}</h2>'
        f"<p>{escape(headline)}</p><ul>{items}</ul></section>"
    )


def _results(report: Report, styles: Mapping[str, int]) -> Iterator[str]:
    rows, engines = wording.results_table(report), wording.ran(report)
    rows[0].append("early gap")
    for row in rows[1:]:
        gap, twin = engines[row[0]]["early_gap"], engines[row[0]]["same_as"]
        text = "none" if gap is None else f"{gap * 100:.2g} %" if gap > 1e-6 else "< 0.0001 %"
        own = row[0] == report["reference"]
        row.append("reference" if own else f"{text} (as {twin})" if twin else text)
    yield "<h2>Results</h2>"
    yield table(rows, styles, "stack")
    yield note(
        f"The score is the mean return as a share of that on {report['reference']}. Figures are the"
        " mean and standard deviation over episodes. A fall is any end but a time-out. Energy is"
        " the actuators' mechanical work, estimated from controls and joint states. The early gap"
        f" is how far velocities differ from the reference's in the first {EARLY_SECONDS:g} s:"
        f" engines within {SAME_METHOD * 100:g} % of each other are not independent evidence."
    )


def _gaps(report: Report) -> Iterator[str]:
    if gaps := wording.gaps(report):
        items = (f"<dt>{escape(what)}</dt><dd>{escape(why)}</dd>" for what, why in gaps)
        yield f"<h2>Not measured</h2><dl>{''.join(items)}</dl>"


def _parting(
    report: Report, outcomes: Mapping[str, Outcome], styles: Mapping[str, int]
) -> Iterator[str]:
    name, engines = report["reference"], wording.ran(report)
    reference, others = outcomes[name], {styles[n]: o for n, o in outcomes.items() if n != name}
    times = max((outcome.times for outcome in outcomes.values()), key=len).tolist()

    def curve(values: Tensor) -> Points:
        return list(zip(times, values.tolist(), strict=False))

    def earned(outcome: Outcome) -> Tensor:
        """Held at its last value, once every episode has ended."""
        return outcome.earned.mean(1)[[min(i, len(outcome.times) - 1) for i in range(len(times))]]

    yield "<h2>Where the engines part</h2>"
    yield legend(styles)
    yield '<div class="charts">'
    yield figure(
        "Return gained or lost",
        f"The mean return so far, less that on {name}.",
        {styles[n]: curve(earned(o) - earned(reference)) for n, o in outcomes.items()},
    )
    if joints := reference.joints:
        columns = [column for column, _ in joints.values()]
        apart = {
            style: (o.qpos[: len(reference.qpos)] - reference.qpos[: len(o.qpos)])[..., columns]
            for style, o in others.items()
        }
        typical = {s: gap.square().mean(2).sqrt().nanmedian(1)[0] for s, gap in apart.items()}
        units = " or ".join(sorted({unit for _, unit in joints.values()}, reverse=True))
        yield figure(
            "Gap in joint positions",
            f"From {name}, in {units}: RMS over joints, in the median episode.",
            {style: curve(gap.clamp(min=_GAP_FLOOR))[1:] for style, gap in typical.items()},
            log=True,
        )
        sizes = sum(gap.square().nanmean(0).nan_to_num() for gap in apart.values())
        assert isinstance(sizes, Tensor)
        joint = int(sizes.median(0)[0].argmax())
        episode = int(sizes[:, joint].median(0)[1])
        label, (column, unit) = [*joints.items()][joint]
        shown = sum(time <= _TRACE_SECONDS + 1e-6 for time in times)
        yield figure(
            "The joint that parts most",
            f"{label}, in {unit}, at the start of the median episode.",
            {styles[n]: curve(o.qpos[:shown, episode, column]) for n, o in outcomes.items()},
        )
    yield "</div>"
    own, rows = engines[name]["rewards"], [["reward term", *engines]]
    changes = {
        term: [engine["rewards"][term] - own[term] for n, engine in engines.items() if n != name]
        for term in own
    }
    for term in sorted(own, key=lambda term: -max(map(abs, changes[term]))):
        rows.append([term, f"{own[term]:z.2f}", *(f"{x:+z.2f}" for x in changes[term])])
    yield note(f"Each term's part of the return on {name}, and its change on the other engines.")
    yield table(rows, {})


def _sweeps(report: Report, styles: Mapping[str, int]) -> Iterator[str]:
    engines = wording.ran(report)
    bar = USUAL_BAR if report["min_score"] is None else report["min_score"]
    about = {
        "friction": ("Every geom's, times a factor.", "factor"),
        "payload": (
            f"On {report['payload_body']}. The robot is {report['robot_mass']:.3g} kg.",
            "added mass",
        ),
        "delay": ("From the policy to the actuators.", "delay"),
    }
    yield "<h2>Sweeps</h2>"
    yield note(
        f"The score over the first {report['sweep_episodes']} episodes, with one thing changed on"
        f" top of the task's own randomization. The dotted line is the bar of {bar:g}."
    )
    yield legend(styles)
    yield '<div class="charts">'
    rows = [["score (falls)", *engines]]
    for sweep, title in wording.SWEEP_TITLES.items():
        found = {n: e["sweeps"][sweep] for n, e in engines.items() if sweep in e["sweeps"]}
        if not found:
            continue
        values = [point["value"] for point in next(iter(found.values()))]
        ticks = {value: wording.sweep_value(report, sweep, value) for value in values}
        series = {
            styles[name]: [(p["value"], math.nan if p["score"] is None else p["score"]) for p in ps]
            for name, ps in found.items()
        }
        caption, axis = about[sweep]
        yield figure(title, caption, series, axis, x_ticks=ticks, include=(1, bar), rule=bar)
        for i, text in enumerate(ticks.values()):
            points = (found[name][i] if name in found else None for name in engines)
            cells = (p and f"{wording.score_text(p['score'])} ({p['falls']})" for p in points)
            rows.append([f"{title} {text}", *(cell or "not run" for cell in cells)])
    yield "</div>"
    yield table(rows, {})
