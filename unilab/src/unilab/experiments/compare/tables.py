"""A comparison's tables, for the terminal and the page alike."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from unilab.experiments.compare.report import Report

Table = list[list[str]]

_MOST_INLINE_KEYS, _LONGEST_VALUE = 3, 48


def method(report: Report) -> str:
    source = "means over the last tenth of training"
    if report["episodes"]:
        source = f"of {report['episodes']} episodes with the mean action, seed {report['seed']}"
    return f"Scores are {source}. The spread is the standard deviation over runs."


def inline_keys(report: Report) -> list[str]:
    """The keys that differ, if they are few enough to be columns beside the scores."""
    keys = list(report["groups"][0]["config"])
    return keys if len(keys) <= max(_MOST_INLINE_KEYS, len(report["groups"])) else []


def config_table(report: Report) -> Table:
    """Empty if the table of scores has room for what differs."""
    groups = report["groups"]
    if inline_keys(report) or not groups[0]["config"]:
        return []
    rows = [[key, *(value_text(g["config"][key]) for g in groups)] for key in groups[0]["config"]]
    return [["what differs", *(group["name"] for group in groups)], *rows]


def scores_table(report: Report) -> Table:
    groups, keys = report["groups"], inline_keys(report)
    names = dict.fromkeys(name for group in groups for name in group["scores"])
    others = [name for name in names if name not in ("return", "minutes")]
    head = ["group", *keys, "runs", "iterations", "return", "lowest", "highest"]
    rows = [[*head, *(name.replace("_", " ") for name in others), "minutes"]]
    for group in groups:
        scores, counted = group["scores"], [run for run in group["runs"] if run["counted"]]
        iterations, returns = sorted({run["iteration"] for run in counted}), scores["return"] or {}
        rows.append(
            [
                group["name"],
                *(value_text(group["config"][key]) for key in keys),
                f"{len(counted)}" + f" of {len(group['runs'])}" * (counted != group["runs"]),
                f"{iterations[0]}" + f" to {iterations[-1]}" * (len(iterations) > 1),
                _mean_and_spread(returns),
                *(_number(returns.get(end)) for end in ("min", "max")),
                *(_mean_and_spread(scores.get(name)) for name in others),
                _number((scores["minutes"] or {}).get("mean")),
            ]
        )
    return rows


def runs_table(report: Report) -> Table:
    rows = [["run", "group", "seed", "iterations", "return"]]
    for group in report["groups"]:
        for run in group["runs"]:
            done = f"{run['iteration']}" + ", unfinished" * (not run["finished"])
            score = _number(run["scores"]["return"])
            rows.append([run["path"], group["name"], str(run["seed"]), done, score])
    return rows


def value_text(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    half = _LONGEST_VALUE // 2 - 2
    return text if len(text) <= _LONGEST_VALUE else f"{text[:half]}...{text[-half:]}"


def _mean_and_spread(spread: Mapping[str, Any] | None) -> str:
    if not spread:
        return _number(None)
    decimals = _decimals(max(abs(spread["mean"]), spread["std"] or 0))
    std = "" if spread["std"] is None else f" +- {spread['std']:.{decimals}f}"
    return f"{spread['mean']:z.{decimals}f}{std}"


def _number(value: float | None) -> str:
    return "none" if value is None else f"{value:z.{_decimals(abs(value))}f}"


def _decimals(size: float) -> int:
    return 3 if size < 1 else 2 if size < 100 else 1
