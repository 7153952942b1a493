"""Config classes that refuse unknown keys, and their conversion from and to plain data."""

from unilab.config.base import (
    Cfg,
    Count,
    Finite,
    Frames,
    Limits,
    NonNegative,
    Positive,
    Probability,
    Range,
    RowCount,
    Size,
    Steps,
    TimeRange,
    refuse_removed_key,
)
from unilab.config.structure import structure, unstructure
