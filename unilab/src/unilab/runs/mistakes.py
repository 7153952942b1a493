"""Refuses what a user wrote, in a task's files or as an override, if it would change nothing."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from unilab.errors import ConfigError, UnilabWarning
from unilab.runs.cfg import RunCfg
from unilab.runs.overrides import Key, Override, is_within, leaves
from unilab.runs.unused import Unused, staged_settings
from unisim import suggest

Tree = dict[str, Any]

_SECTIONS = (
    "observations",
    "observations.*.terms",
    "actions",
    "events",
    "rewards",
    "terminations",
    "commands",
    "curriculum",
    "metrics",
    "recorders",
    "expected_warnings",
    "fusion.handwritten",
)
"""The mappings under `env` from which `null` removes an entry."""
_DEFAULT_EVENT = ("env", "events", "reset_scene_to_default")


def refuse_unused(
    found: Iterable[Unused], layers: Sequence[Tree], overrides: Sequence[Override]
) -> None:
    """Raises if an override or one of the task's `layers` sets any of the settings `found`.

    A later layer or an override may switch off what an earlier layer has set up.
    """
    written = [dict(leaves(layer, lists=True)) for layer in layers if not _is_stored(layer)]
    overridden = {key for override in overrides for key in override.values}
    references = re.findall(r"\$\{([\w.]+)\}", repr((layers, overrides)))
    for unused in found:
        if any(is_within(tuple(reference.split(".")), unused.key) for reference in references):
            continue
        typed = any(_sets(override, unused.key) for override in overrides)
        setter, switch = (_last([*written, overridden], k) for k in (unused.key, unused.cause))
        if typed or (not unused.is_spare and setter >= max(switch, 0)):
            raise ConfigError(str(unused))


def refuse_empty_edits(
    layers: Sequence[Tree], overrides: Sequence[Override], dormant: Sequence[Tree] = ()
) -> None:
    """Raises on `null` for a term that the task lacks, and on `{}` for a mapping that it has.

    Args:
        layers: Those that make up the config.
        overrides: Those that follow them.
        dormant: The overlays that do not apply to this run, whose terms a layer may also remove.
    """
    trees = [dict(leaves(layer)) for layer in layers]
    given = [*trees, *(override.values for override in overrides)]
    known = [key for values in given for key, value in values.items() if value is not None]
    known += [key for layer in dormant for key, value in leaves(layer) if value is not None]
    known += [key for layer in layers if _is_stored(layer) for key, _ in leaves(layer)]
    for key in (key for values in given for key, value in values.items() if value is None):
        is_entry = any(
            is_within(key, f"env.{s}.*") and len(key) == s.count(".") + 3 for s in _SECTIONS
        )
        if is_entry and not any(is_within(other, key) for other in (*known, _DEFAULT_EVENT)):
            inside = (other for other in known if is_within(other, (*key[:-1], "*")))
            hint = suggest(key[-1], dict.fromkeys(other[len(key) - 1] for other in inside))
            raise ConfigError(f"The task has no '{'.'.join(key)}' for null to remove. {hint}")
    for override in overrides:
        for key in (key for key, value in override.values.items() if value == {}):
            if any(is_within(other, (*key, "*")) for tree in trees for other in tree):
                raise ConfigError(
                    f"The override '{override.text}' has no effect, since a mapping is merged with"
                    f" the task's. Remove an entry with '~{'.'.join(key)}.NAME'."
                )


def warn_of_curricula(run: RunCfg, overrides: Sequence[Override]) -> None:
    """Says which overrides hold only for the start of training."""
    for key, (name, step) in staged_settings(run.env).items():
        if any(_sets(override, key) for override in overrides):
            warnings.warn(
                f"'{'.'.join(key)}' holds only until control step {step}, when the curriculum"
                f" '{name}' replaces it. To keep it, add env.curriculum.{name}=null.",
                UnilabWarning,
                stacklevel=3,
            )


def _sets(override: Override, key: Key) -> bool:
    """Whether it gives `key`, or a part of it, a value."""
    values = (pair for own, value in override.values.items() for pair in leaves(value, own, True))
    return any(is_within(own, key) and value is not None for own, value in values)


def _is_stored(layer: Tree) -> bool:
    """Whether a program wrote it, with every key, from a config made in Python or by a run."""
    return isinstance(layer.get("env"), dict) and "_target_" in layer["env"]


def _last(layers: Sequence[Iterable[Key]], key: Key | None) -> int:
    """The index of the last layer that sets `key` or a part of it, or -1."""
    found = (i for i, keys in enumerate(layers) if key and any(is_within(k, key) for k in keys))
    return max(found, default=-1)
