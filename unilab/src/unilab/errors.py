"""Errors whose message is meant for the user."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from unisim import UnisimError


class UnilabError(UnisimError):
    """A failure whose message names the cause and the way out."""


class ConfigError(UnilabError, ValueError):
    """A config, name or argument that cannot be used."""


class RunError(UnilabError, RuntimeError):
    """A run folder or checkpoint that cannot be used, or a run that cannot go on."""


class UnilabWarning(UserWarning):
    """Work goes on, but its result may not mean what the user expects."""


def blame(error: UnisimError, culprit: str) -> UnisimError:
    """`error`, with the thing that caused it named in front."""
    error.args = (f"{culprit}: {error}",)
    return error


@contextlib.contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Names `culprit` in any of our errors that the block raises."""
    try:
        yield
    except UnisimError as error:
        raise blame(error, culprit) from None
