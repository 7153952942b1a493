"""The base of every config, and the constrained types of their fields."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import AfterValidator, Field

from unilab.errors import ConfigError
from unisim import suggest

_LARGEST = 3.4e38
_ONE_KNOB = "Use training.collector_tensor_device (auto, cpu or cuda)."
_REMOVED_KEYS = {
    "tensor_runtime": "It has no replacement: the runtime always uses Torch tensors.",
    "tensor_runtime_device": _ONE_KNOB,
    "manager_torch_device": _ONE_KNOB,
    "sim_carrier_device": _ONE_KNOB,
    "inference_transport": _ONE_KNOB,
}


def refuse_removed_key(key: object, where: str) -> None:
    """Raises if `key` is one that no config accepts any more."""
    if key in _REMOVED_KEYS:
        raise ConfigError(f"The key '{where}' was removed. {_REMOVED_KEYS[str(key)]}")


def unknown_key(key: object, where: str, known: Iterable[str]) -> ConfigError:
    refuse_removed_key(key, where)
    return ConfigError(f"Unknown key '{where}'. {suggest(key, known)}")


class _Edits:
    """Counts changes to the fields of all configs, so that what follows from them can be kept."""

    def __init__(self) -> None:
        self.count = 0


edits = _Edits()


class Cfg:
    """A dataclass on which a misspelt key raises, instead of being set and never read."""

    # A type checker that saw these would accept any misspelt key.
    if not TYPE_CHECKING:

        def __new__(cls, *args: Any, **kwargs: Any) -> Self:
            fields = getattr(cls, "__dataclass_fields__", {})
            for key in kwargs:
                if key not in fields:
                    raise unknown_key(key, f"{cls.__name__}.{key}", fields)
            return super().__new__(cls)

        def __setattr__(self, key: str, value: Any) -> None:
            cls = type(self)
            fields = getattr(cls, "__dataclass_fields__", {})
            if key not in fields and not key.startswith("_") and not hasattr(cls, key):
                raise unknown_key(key, f"{cls.__name__}.{key}", fields)
            if vars(self).get(key, self) is not value:
                super().__setattr__(key, value)
                edits.count += 1

    def validate(self) -> None:
        """Raises `ConfigError` if fields that are each valid do not fit together."""


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError(f"the range is empty: write it as [{bounds[1]}, {bounds[0]}]")
    return bounds


def _representable(value: float) -> float:
    if abs(value) > _LARGEST:
        raise ValueError(f"the limit is {_LARGEST:g}, since tensors hold 32-bit numbers")
    return value


def _samplable(bounds: tuple[float, float]) -> tuple[float, float]:
    if max(*map(abs, bounds), bounds[1] - bounds[0]) > _LARGEST:
        raise ValueError(
            f"both ends must be finite, and within {_LARGEST:g} of zero and each other"
        )
    return bounds


def _samplable_or_never(bounds: tuple[float, float]) -> tuple[float, float]:
    return bounds if bounds == (math.inf, math.inf) else _samplable(bounds)


def _at_most(limit: int) -> AfterValidator:
    def check(value: int) -> int:
        if value > limit:
            raise ValueError(f"the limit is {limit:,}")
        return value

    return AfterValidator(check)


Finite = Annotated[float, Field(allow_inf_nan=False), AfterValidator(_representable)]
Positive = Annotated[Finite, Field(gt=0)]
NonNegative = Annotated[Finite, Field(ge=0)]
Probability = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1), _at_most(10**12)]
Steps = Annotated[int, Field(ge=0), _at_most(10**12)]
RowCount = Annotated[int, Field(ge=1), _at_most(2**20)]
Size = Annotated[int, Field(ge=1), _at_most(2**14)]
"""A count that memory, or the time of a step, grows with."""
Frames = Annotated[int, Field(ge=0), _at_most(2**10)]
"""The length of a history or a delay, which every environment keeps."""
Limits = Annotated[tuple[float, float], AfterValidator(_ordered)]
"""Low and high, of which either may be infinite."""
Range = Annotated[Limits, AfterValidator(_samplable)]
"""Low and high, which are finite and may be equal."""
TimeRange = Annotated[Limits, AfterValidator(_samplable_or_never)]
"""A `Range` of seconds, or `(inf, inf)` for never."""
