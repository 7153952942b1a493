"""Line charts as inline SVG. The page's style sheet gives each series its colour."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from html import escape

Points = Sequence[tuple[float, float]]

_WIDTH, _HEIGHT = 360, 220
_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 336, 8, 180
_COLOURS = 9
_DASHES = ("none", "none", "6 3", "2 2.5", "9 3 2 3")


def line_chart(
    label: str,
    series: Mapping[int, Points],
    x_title: str,
    *,
    bands: Mapping[int, Points] | None = None,
    x_ticks: Mapping[float, str] | None = None,
    include: Sequence[float] = (),
    rule: float | None = None,
    log: bool = False,
) -> str:
    """Points that are not finite are left out.

    Args:
        label: For those who cannot see the chart.
        series: By the number of each one's style.
        x_title: Under the axis.
        bands: The outline of an area to shade, in a series' colour. Not for a logarithmic axis.
        x_ticks: Labels by position. With them, each point gets a dot.
        include: Values that the vertical axis must reach.
        rule: The height of a dashed line.
        log: Whether the vertical axis is logarithmic. Values must then be positive.
    """
    lines = {
        style: [(x, math.log10(y) if log else y) for x, y in points if math.isfinite(y)]
        for style, points in series.items()
    }
    xs = [x for points in lines.values() for x, _ in points] or [0.0]
    areas = {s: [(x, y) for x, y in ps if math.isfinite(y)] for s, ps in (bands or {}).items()}
    ys = [y for points in (*lines.values(), *areas.values()) for _, y in points]
    ys = [*ys, *include] or [0.0]
    heights = _ticks(min(ys), max(ys), least_step=1 if log else 0)
    first, last = min(xs), max(xs) if max(xs) > min(xs) else min(xs) + 1
    marks = x_ticks or {x: f"{x:g}" for x in _ticks(first, last) if first <= x <= last + 1e-9}

    def across(x: float) -> str:
        return f"{_LEFT + (x - first) / (last - first) * (_RIGHT - _LEFT):.1f}"

    def down(y: float) -> str:
        return f"{_BOTTOM - (y - heights[0]) / (heights[-1] - heights[0]) * (_BOTTOM - _TOP):.1f}"

    parts = [f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escape(label)}">']
    for y in heights:
        text = f"1e{y:g}" if log and y < -2 else f"{10**y if log else y:g}"
        parts.append(f'<path class="grid" d="M{_LEFT} {down(y)}H{_RIGHT}"/>')
        parts.append(f'<text class="y" x="{_LEFT - 6}" y="{down(y)}">{text}</text>')
    for x, text in marks.items():
        parts.append(f'<path class="grid" d="M{across(x)} {_BOTTOM}v5"/>')
        parts.append(f'<text x="{across(x)}" y="{_BOTTOM + 18}">{escape(text)}</text>')
    parts.append(f'<text x="{(_LEFT + _RIGHT) // 2}" y="{_HEIGHT - 5}">{escape(x_title)}</text>')
    if rule is not None:
        parts.append(f'<path class="rule" d="M{_LEFT} {down(rule)}H{_RIGHT}"/>')
    for style, points in areas.items():
        outline = " ".join(f"{across(x)},{down(y)}" for x, y in points)
        parts.append(f'<polygon class="s{style % _COLOURS}" points="{outline}"/>')
    for style, points in reversed(lines.items()):  # The first series goes on top.
        places = [(across(x), down(y)) for x, y in points]
        dotted = x_ticks or len(places) == 1
        dots = "".join(f'<circle cx="{x}" cy="{y}" r="2.6"/>' for x, y in places if dotted)
        parts.append(_stroke(style, " ".join(f"{x},{y}" for x, y in places), dots))
    return "".join([*parts, "</svg>"])


def swatch(style: int) -> str:
    line = _stroke(style, "0,4 26,4")
    return f'<svg class="swatch" viewBox="0 0 26 8" aria-hidden="true">{line}</svg>'


def _stroke(style: int, points: str, dots: str = "") -> str:
    dash = _DASHES[style % len(_DASHES)]
    line = f'<polyline stroke-dasharray="{dash}" points="{points}"/>'
    return f'<g class="s{style % _COLOURS}">{line}{dots}</g>'


def _ticks(low: float, high: float, least_step: float = 0) -> list[float]:
    """A few round numbers, from `low` or under to `high` or over."""
    if high - low < 1e-9 * max(1, abs(high)):
        low, high = low - 0.5, high + 0.5
    rough = max((high - low) / 6, least_step)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * m for m in (1, 2, 5, 10) if power * m >= rough * 0.999)
    ends = math.floor(low / step + 1e-6), math.ceil(high / step - 1e-6)
    return [round(i * step, 12) for i in range(ends[0], ends[1] + 1)]
