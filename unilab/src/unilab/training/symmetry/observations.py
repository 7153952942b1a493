"""The mirror of an observation group, fitted to what its terms read in mirrored states."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from unilab.managers import ObservationGroupCfg
from unilab.training.symmetry.permutation import AsymmetryError, SignedPermutation
from unilab.training.symmetry.probe import Readings, Survey, is_kinematic

# Mean errors, as shares of how much a value varies. A value with no counterpart is off by 1.
_KINEMATIC_TOLERANCE = 0.1
_DYNAMIC_TOLERANCE = 0.5
"""For contacts and forces, which depend on the masses. Those need not be symmetric."""


@dataclass(frozen=True)
class _Column:
    """One value of one term, in every frame of its history."""

    term: str
    number: int
    places: list[int]
    """In the group's observation, oldest first."""
    scale: float
    clip: tuple[float, float]
    delay: tuple[int, int]
    tolerance: float


def mirror_group(name: str, group: ObservationGroupCfg, survey: Survey) -> SignedPermutation:
    """The mirror of a group's observation. It is fitted on some states, and checked on others."""
    columns: list[_Column] = []
    for term, values in survey.fitting[0].observations[name].items():
        if (values == values[0]).all():
            raise AsymmetryError(
                f"Observation '{name}/{term}' does not change with the robot's state, so its"
                " mirror cannot be derived."
            )
        is_exact = is_kinematic(values, survey.unstepped.observations[name][term])
        tolerance = _KINEMATIC_TOLERANCE if is_exact else _DYNAMIC_TOLERANCE
        start = sum(len(column.places) for column in columns)
        columns += _columns(term, group, values.shape[1], start, tolerance)
    mirror = _fit(*_joined(survey.fitting, name), columns)
    _check(name, mirror, *_joined(survey.checking, name), columns)
    return _with_history(name, mirror, columns)


def _columns(
    term: str, group: ObservationGroupCfg, width: int, start: int, tolerance: float
) -> list[_Column]:
    cfg = group.terms[term]
    assert cfg is not None
    frames = (cfg.history_length if group.history_length is None else group.history_length) or 1
    scales = cfg.scale if isinstance(cfg.scale, tuple) else (1 if cfg.scale is None else cfg.scale,)
    return [
        _Column(
            term=term,
            number=number,
            places=[start + frame * width + number for frame in range(frames)],
            scale=scales[number % len(scales)],
            clip=cfg.clip or (-math.inf, math.inf),
            delay=(cfg.delay_min_lag, cfg.delay_max_lag),
            tolerance=tolerance,
        )
        for number in range(width)
    ]


def _joined(pair: tuple[Readings, Readings], group: str) -> tuple[Tensor, Tensor]:
    original, mirrored = (torch.cat([*r.observations[group].values()], dim=1) for r in pair)
    return original, mirrored


def _fit(original: Tensor, mirrored: Tensor, columns: list[_Column]) -> SignedPermutation:
    """Pairs the columns, best match first. A partner may be in another term."""
    before, after = torch.cat([original, mirrored]).T, torch.cat([mirrored, original]).T
    errors = torch.stack([torch.cdist(after, sign * before, p=1) for sign in (1, -1)])
    errors, negated = (errors / before.shape[1]).min(0)
    # Where two terms read the same values, each keeps to its own.
    terms = torch.tensor([column.places[0] - column.number for column in columns])
    errors = torch.where(terms == terms.unsqueeze(1), errors, errors * 1.01 + 1e-5)
    index, sign = torch.full((len(columns),), -1), torch.ones(len(columns))
    for i in errors.amin(1).argsort(stable=True).tolist():
        if index[i] < 0:
            j = int(errors[i].masked_fill(index >= 0, math.inf).argmin())
            index[i], index[j] = j, i
            sign[i] = sign[j] = -1 if negated[i, j] else 1
    return SignedPermutation(index, sign)


def _check(
    group: str,
    mirror: SignedPermutation,
    original: Tensor,
    mirrored: Tensor,
    columns: list[_Column],
) -> None:
    both = torch.cat([original, mirrored])
    variation = (both - both.mean(0)).abs().mean(0)
    shares = (mirror(original) - mirrored).abs().mean(0) / (variation + 1e-4)
    for column, share in zip(columns, shares.tolist(), strict=True):
        if not share <= column.tolerance:
            raise AsymmetryError(
                f"Value {column.number} of observation '{group}/{column.term}' has no counterpart:"
                " in a mirrored state it equals no value of its group, with either sign."
            )


def _with_history(
    group: str, mirror: SignedPermutation, columns: list[_Column]
) -> SignedPermutation:
    """The mirror of raw values, carried through clip, scale, delay and history."""
    width = sum(len(column.places) for column in columns)
    whole = SignedPermutation.identity(width)
    for own, j, sign in zip(columns, mirror.index.tolist(), mirror.sign.tolist(), strict=True):
        other = columns[j]
        for setting, value, image in (
            ("clip", list(own.clip), sorted(sign * bound for bound in other.clip)),
            ("scale", abs(own.scale), abs(other.scale)),
            ("delay", own.delay, other.delay),
            ("history length", len(own.places), len(other.places)),
        ):
            if value != image:
                raise AsymmetryError(
                    f"Value {own.number} of observation '{group}/{own.term}' has the {setting}"
                    f" {value}, and its mirror image, from value {other.number} of"
                    f" '{other.term}', has {image}."
                )
        whole.index[own.places] = torch.tensor(other.places)
        whole.sign[own.places] = sign * math.copysign(1, own.scale * other.scale)
    return whole
