"""What a clause is, and what running one can find."""

from __future__ import annotations

import enum
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from unisim_contracts.subject import Subject


class Status(enum.Enum):
    COMPATIBLE = "Compatible"
    ADAPTED = "Adapted"
    UNSUPPORTED = "Unsupported"
    FAILED = "Failed"


@dataclass(frozen=True)
class Finding:
    status: Status = Status.COMPATIBLE
    note: str = ""


Check: TypeAlias = Callable[["Subject"], Finding | None]
"""Returns `None` for plainly compatible, and raises `Violation` or `Lacks` otherwise."""


@dataclass(frozen=True)
class Clause:
    name: str
    summary: str
    check: Check


def clause(check: Check) -> Clause:
    """Makes a clause that is named for the function, and summed up by its docstring."""
    summary = (inspect.getdoc(check) or "").splitlines()[0]
    return Clause(check.__name__.replace("_", "-"), summary, check)
