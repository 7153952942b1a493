"""Checks that no reward prefers one side, which a symmetric policy could not follow."""

from __future__ import annotations

import torch

from unilab.training.symmetry.permutation import AsymmetryError
from unilab.training.symmetry.probe import Survey, is_kinematic

_MOST_REVERSED = 0.25
"""A reward that has nothing in common with its mirror image reverses half of all pairs."""


def check_rewards(survey: Survey) -> None:
    """Raises for a reward that ranks states in one order and their mirror images in another.

    Ranks are compared because a sharp reward changes much with the few millimetres that are
    allowed. Rewards of forces and contacts are left out, since the masses need not be symmetric.
    """
    for name, values in survey.fitting[0].rewards.items():
        if not is_kinematic(values, survey.unstepped.rewards[name]):
            continue
        original, mirrored = (
            torch.cat([first.rewards[name], second.rewards[name]])
            for first, second in zip(survey.fitting, survey.checking, strict=True)
        )
        if torch.allclose(original, mirrored, rtol=1e-3, atol=0):
            continue
        agreement = (original - original.T).sign() * (mirrored - mirrored.T).sign()
        if (agreement < 0).sum() > _MOST_REVERSED * (agreement != 0).sum():
            raise AsymmetryError(f"Reward '{name}' differs between a state and its mirror image.")
