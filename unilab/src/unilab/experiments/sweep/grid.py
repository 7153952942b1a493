"""Expands overrides in Hydra's sweep grammar into the overrides, and the name, of each run."""

from __future__ import annotations

import collections
import itertools
import math
import re
from collections.abc import Callable, Iterable, Sequence

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, QuotedString
from hydra.errors import HydraException

from unilab.envs import list_tasks
from unilab.errors import ConfigError
from unilab.runs.cfg import ALGORITHMS
from unilab.runs.fingerprints import digest
from unisim import list_backends

MOST_RUNS = 1000
"""Slurm's usual limit for a job array, too."""
_LONGEST_NAME = 120
_CHOICES = ("task", "algo", "terrain")
_GLOBS: dict[str, Callable[[], Iterable[str]]] = {
    "task": list_tasks,
    "backend": list_backends,
    "algo": ALGORITHMS.keys,
}
_FUNCTION = r"\s*(choice|range|sort|shuffle|glob|interval|tag)\(.*"


def expand(overrides: Sequence[str]) -> dict[str, list[str]]:
    """The overrides of each run, by the name of its folder. The seed varies slowest.

    A name depends on the run's own values alone, so a sweep that gains values finds its old runs.
    """
    axes = [_alternatives(text) for text in overrides]
    if math.prod(map(len, axes)) > MOST_RUNS:
        raise ConfigError(f"The sweep has over {MOST_RUNS:,} runs. Split it into several.")
    seeds = [i for i, text in enumerate(overrides) if _key(text) == "seed"]
    named = [i for i, axis in enumerate(axes) if len(axis) > 1 and i not in seeds]
    named = sorted(named, key=lambda i: _key(overrides[i])) + seeds
    runs = [list(run) for run in itertools.product(*axes)]
    runs.sort(key=lambda run: [axes[i].index(run[i]) for i in seeds])
    names = ["_".join(_label(run[i]) for i in named) or "run" for run in runs]
    counts = collections.Counter(name.lower() for name in names)
    found = {}
    for name, run in zip(names, runs, strict=True):
        if counts[name.lower()] > 1 or len(name) > _LONGEST_NAME:
            name = f"{name[:_LONGEST_NAME]}_{digest([run[i] for i in named])[:8]}"
        found[name] = run
    return found


def _alternatives(text: str) -> list[str]:
    """An override for each of its values."""
    head, _, value = text.partition("=")
    try:
        parsed = OverridesParser.create().parse_override(f"key={value}")
    except HydraException as error:
        if not re.fullmatch(_FUNCTION, value):
            return [text]  # Such as a path with an accent, which a run takes as it is.
        reason = " ".join(str(error).split("See https")[0].split())
        raise ConfigError(f"The override '{text}' cannot be used: {reason}.") from None
    if not parsed.is_sweep_override():
        return [text]
    if parsed.is_interval_sweep():
        raise ConfigError(
            f"The override '{text}' cannot be used: a sweep trains every value, so it takes no"
            " interval. List the values, or use range(START,STOP,STEP)."
        )
    if isinstance(glob := parsed.value(), Glob):
        if head not in _GLOBS:
            raise ConfigError(f"In '{text}', glob is only for {', '.join(_GLOBS)}.")
        values = glob.filter(list(_GLOBS[head]()))
    elif head in _CHOICES:  # These are plain text, and take no quotes.
        given = itertools.islice(parsed.sweep_iterator(), MOST_RUNS + 1)
        values = [x.text if isinstance(x, QuotedString) else str(x) for x in given]
    else:
        values = list(itertools.islice(parsed.sweep_string_iterator(), MOST_RUNS + 1))
    if not values:
        raise ConfigError(f"The override '{text}' gives no value, so there is nothing to train.")
    for repeated, count in collections.Counter(values).most_common(1):
        if count > 1:
            raise ConfigError(f"The override '{text}' has {repeated} twice. Give each value once.")
    return [f"{head}={value}" for value in values]


def _key(text: str) -> str:
    return re.sub(r"^[+~]*(env\.|algo\.|training\.)?", "", text.partition("=")[0])


def _label(text: str) -> str:
    """With no mark that a shell or an override would need quoted, since a run may be a value."""
    label = f"{_key(text)}-{text.partition('=')[2].strip('[]{}()')}"
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", label).strip("_")
