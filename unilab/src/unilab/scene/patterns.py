"""Matches name patterns: full-match regular expressions on unprefixed names."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TypeVar

from unilab.errors import ConfigError
from unisim import suggest

V = TypeVar("V")


def matches(pattern: str, name: str) -> bool:
    try:
        return re.fullmatch(pattern, name) is not None
    except re.error as error:
        raise ConfigError(
            f"'{pattern}' is not a valid regular expression: {error}. Use '.*' for any text."
        ) from None


def match_names(
    patterns: str | Sequence[str],
    names: Sequence[str],
    what: str,
    preserve_order: bool = False,
) -> list[int]:
    """The indices of the names that match, in the order of `names` or else of `patterns`.

    Args:
        patterns: Each must match a name, and no name may match two.
        names: Those to choose from.
        what: For errors, as in "joint of entity 'robot'".
        preserve_order: Follow the order of `patterns`.
    """
    found: dict[int, str] = {}
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        hits = [i for i, name in enumerate(names) if matches(pattern, name)]
        if not hits:
            hint = suggest(pattern, filter(None, names))
            raise ConfigError(f"No {what} matches '{pattern}'. {hint}")
        for i in hits:
            if i in found:
                raise ConfigError(
                    f"'{names[i]}' matches both '{found[i]}' and '{pattern}'. Narrow one of them."
                )
            found[i] = pattern
    return list(found) if preserve_order else sorted(found)


def match_values(values: Mapping[str, V], names: Sequence[str], what: str) -> dict[str, V]:
    """The value for each name that a key of `values` matches."""
    match_names(list(values), names, what)
    return {name: v for pattern, v in values.items() for name in names if matches(pattern, name)}
