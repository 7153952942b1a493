"""Turns what the engines gave into figures that JSON can hold."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from unilab.evaluation.crosscheck.conditions import SWEEPS
from unilab.evaluation.crosscheck.trial import Outcome, Trial
from unilab.evaluation.evidence import Z_95, rate_interval, too_few

FORMAT_VERSION = 1

EARLY_SECONDS = 0.5
"""Long enough for a first contact, and too short for chaos to have grown out of rounding."""
SAME_METHOD = 1e-3
"""An early gap under this is rounding. Engines with their own contact model are well over it."""


class Absence(NamedTuple):
    """Why an engine has no result."""

    status: Literal["unavailable", "unsupported", "failed"]
    reason: str


def summarize(trial: Trial, results: Mapping[str, Outcome | Absence]) -> dict[str, Any]:
    """The first result is the reference's."""
    reference = next(iter(results))
    outcomes = {name: result for name, result in results.items() if isinstance(result, Outcome)}
    engines: dict[str, Any] = {}
    for name, result in results.items():
        if isinstance(result, Absence):
            engines[name] = result._asdict()
            continue
        earlier = [other for other in engines if other in outcomes]
        twins = (other for other in earlier if early_gap(outcomes[other], result) < SAME_METHOD)
        engines[name] = {
            "status": "ran",
            **_describe(trial, result, outcomes.get(reference)),
            "same_as": next(twins, None),
        }
    any_outcome = next(iter(outcomes.values()), None)
    report = {
        "format_version": FORMAT_VERSION,
        "run": str(trial.run.run_dir if trial.run.run_dir.name else trial.run.run_dir.resolve()),
        "task": trial.run.cfg.task,
        "iteration": trial.run.iteration,
        "seed": trial.seed,
        "episodes": trial.layout.episodes,
        "enough_episodes": too_few(trial.layout.episodes) is None,
        "terrain_levels": any_outcome and any_outcome.terrain_levels,
        "sweep_episodes": trial.layout.per_point,
        "seconds": trial.seconds,
        "step_seconds": trial.run.cfg.env.sim.timestep * trial.run.cfg.env.decimation,
        "payload_body": any_outcome and any_outcome.payload_body,
        "robot_mass": any_outcome and any_outcome.robot_mass,
        "reference": reference,
        "engines": engines,
    }
    return dict(_finite(report))


def score(mean: float, reference: float) -> float:
    """The ratio of returns, in a form that also holds where they are negative."""
    if reference == 0:
        return 1.0 if mean == 0 else math.nan
    return 1 + (mean - reference) / abs(reference)


def early_gap(first: Outcome, second: Outcome) -> float:
    """How far velocities differ at first, as a share of their size, in the median episode."""
    early = min(int((o.times <= EARLY_SECONDS).sum()) for o in (first, second))
    ours, gap = first.qvel[:early], first.qvel[:early] - second.qvel[:early]
    shares = gap.square().nansum((0, 2)) / ours.square().nansum((0, 2)).clamp(min=1e-12)
    return shares.sqrt().median().item()


def _describe(trial: Trial, outcome: Outcome, reference: Outcome | None) -> dict[str, Any]:
    layout, plain = trial.layout, slice(trial.layout.episodes)

    def results(envs: slice) -> dict[str, Any]:
        returns = outcome.returns[envs]
        base = math.nan if reference is None else reference.returns[: len(returns)].mean().item()
        return {
            "score": score(returns.mean().item(), base),
            "return": _spread(returns),
            "falls": int(outcome.fell[envs].sum()),
        }

    def sweep(name: str) -> list[dict[str, Any]]:
        neutral, others = SWEEPS[name]
        return [{"value": v, **results(layout.envs(name, v))} for v in sorted([neutral, *others])]

    found = results(plain)
    return found | {
        "score_interval": reference
        and _score_interval(outcome.returns[plain], reference.returns[plain]),
        "fall_rate_interval": rate_interval(found["falls"], layout.episodes),
        "diverged": int(outcome.diverged[plain].sum()),
        "episode_seconds": _spread(outcome.seconds[plain]),
        "tracking_error": {name: _spread(error[plain]) for name, error in outcome.errors.items()},
        "energy_per_second": None if outcome.watts is None else _spread(outcome.watts[plain]),
        "rewards": {name: part[plain].mean().item() for name, part in outcome.rewards.items()},
        "same_start": reference and torch.allclose(outcome.qpos[0], reference.qpos[0], atol=1e-4),
        "early_gap": reference and early_gap(reference, outcome),
        "sweeps": {name: sweep(name) for name in SWEEPS if name not in outcome.skipped},
        "skipped": outcome.skipped,
    }


def _spread(values: Tensor) -> dict[str, float]:
    return {"mean": values.mean().item(), "std": values.std(correction=0).item()}


def _score_interval(returns: Tensor, reference: Tensor) -> list[float] | None:
    """The 95 % interval of a score, from the differences within pairs of the same episode."""
    base = reference.mean().item()
    if len(returns) < 2 or base == 0:
        return None
    half = Z_95 * (returns - reference).std().item() / math.sqrt(len(returns)) / abs(base)
    return [score(returns.mean().item(), base) + side * half for side in (-1, 1)]


def _finite(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
