"""Errors whose message is meant for the user, and the hints that go in them."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class UnisimError(Exception):
    """A failure whose message names the cause and the way out, so no traceback is needed."""


class InvalidRequestError(UnisimError, ValueError):
    """A name, shape or value that no backend could accept."""


class UnsupportedError(UnisimError, NotImplementedError):
    """A valid request that this backend does not declare."""


class UnavailableError(UnisimError, RuntimeError):
    """An engine, device or library that this machine lacks."""


class CapacityError(UnisimError, RuntimeError):
    """The engine ran out of room for contacts or constraints, so its results are wrong."""


class WorkerError(UnisimError, RuntimeError):
    """The process that runs an engine crashed, hung or was killed."""


def suggest(name: object, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to `name`, or else lists the choices."""
    options = [str(choice) for choice in choices]
    if not options:
        return "There are none to choose from."
    near = difflib.get_close_matches(str(name), options, n=1)
    if near:
        return f"Did you mean '{near[0]}'?"
    more = f" and {len(options) - 16} more" if len(options) > 16 else ""
    return f"Choose from {', '.join(options[:16])}{more}."
