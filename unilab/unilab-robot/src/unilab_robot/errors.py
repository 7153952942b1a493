"""The errors that a user can act on."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class RobotError(Exception):
    """An export, a reading or a setting cannot be used. The message says why."""


class NotFiniteError(RobotError):
    """A policy's output holds NaN or infinity, and must not reach a motor."""


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or else all of them."""
    names = [str(choice) for choice in choices]
    for near in difflib.get_close_matches(name, names, n=1):
        return f"Did you mean '{near}'?"
    return f"The choices are: {', '.join(names) or 'none'}."
