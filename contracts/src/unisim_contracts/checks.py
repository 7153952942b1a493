"""The assertions that clauses are made of. Each failure shows expected and actual values."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

Values: TypeAlias = dict[str, np.ndarray]
"""Copies of views, by key, in float64."""


class Violation(AssertionError):
    """The backend broke the contract.

    Attributes:
        sequence: The operations that led to it, if they were generated.
    """

    sequence: list[dict[str, Any]] | None = None


@dataclass(frozen=True)
class Tolerance:
    """An error may reach `absolute`, plus `relative` times the largest expected magnitude."""

    absolute: float = 0.0
    relative: float = 0.0


EXACT = Tolerance()
ROUNDING = Tolerance(1e-4, 1e-5)
"""For what involves no integration: float32 keeps seven digits, and a chain of links loses two."""


def expect(condition: object, message: str) -> None:
    if not condition:
        raise Violation(message)


def expect_close(what: str, actual: ArrayLike, expected: ArrayLike, tolerance: Tolerance) -> None:
    """`expected` broadcasts to `actual`. NaN is close to nothing."""
    got = np.atleast_1d(np.asarray(actual, float))
    want = np.broadcast_to(np.asarray(expected, float), got.shape)
    if not got.size:
        return
    allowed = tolerance.absolute + tolerance.relative * np.abs(want).max()
    error = np.nan_to_num(np.abs(got - want), nan=np.inf)
    if error.max() <= allowed:
        return
    worst = tuple(map(int, np.unravel_index(error.argmax(), error.shape)))
    raise Violation(
        f"{what}: off by {error.max():.3g} at {list(worst)}, where {allowed:.3g} is allowed\n"
        f"expected: {_show(want[worst[:-1]])}\n"
        f"actual:   {_show(got[worst[:-1]])}"
    )


def expect_same(
    what: str,
    actual: Mapping[str, np.ndarray],
    expected: Mapping[str, np.ndarray],
    rows: list[int] | slice = slice(None),
    tolerance: Tolerance = EXACT,
) -> None:
    """Compares the given environments of every view in `expected`."""
    for key, values in expected.items():
        if np.abs(actual[key][rows] - values[rows]).max(initial=0) <= tolerance.absolute:
            continue
        for row in np.arange(len(values))[rows]:
            expect_close(
                f"{what}: '{key}' of environment {row}", actual[key][row], values[row], tolerance
            )


@contextlib.contextmanager
def expect_refusal(what: str, error: type[Exception], naming: str = "") -> Iterator[None]:
    """The block must raise `error`, with `naming` in its message."""
    try:
        yield
    except error as raised:
        expect(naming in str(raised), f"{what}: the error must name '{naming}', but says: {raised}")
    else:
        raise Violation(f"{what}\nexpected: {error.__name__}\nactual:   no error")


def _show(values: np.ndarray) -> str:
    return "[" + ", ".join(f"{value:.8g}" for value in values) + "]"
