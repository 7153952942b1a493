"""Finds the edits that were made by hand to a run's `run_config.json`.

A checkpoint holds many of the same numbers, and would overwrite an edit without a word.
"""

from __future__ import annotations

import base64
import json
import warnings
import zlib
from typing import Any

from unilab.errors import RunError, UnilabWarning
from unilab.runs.overrides import Key, is_within, leaves, overlap

_SEALED = "config_as_trained"
_MAX_BYTES = 2**24
_ABSENT = "absent"
_FREE = (
    "training.run_dir",
    "training.max_iterations",
    "training.save_interval",
    "training.max_diverged_fraction",
    "training.logger",
    "training.video_interval",
    "training.torch_threads",
    "algo.matrix_path",
    "env.sim.num_threads",
    "env.sim.python",
    "env.viewer",
    "env.expected_warnings",
)
"""Keys that leave a run's task and learner as they were. A resume takes them as they are now."""


def sealed(record: dict[str, Any]) -> dict[str, Any]:
    """`record` with a compressed copy of its config, which no search and replace can touch."""
    if record["format_version"] < 2:
        return record
    packed = zlib.compress(json.dumps(record["config"]).encode())
    return {**record, _SEALED: base64.b64encode(packed).decode()}


def find_edits(record: dict[str, Any]) -> dict[Key, tuple[Any, Any]]:
    """Each key that was edited, with its value in training and its value now.

    The name of a term's code is left out, since it has to follow a module that has moved.
    """
    if _SEALED not in record:
        return {}
    try:
        text = zlib.decompressobj().decompress(base64.b64decode(record[_SEALED]), _MAX_BYTES)
        before = dict(leaves(json.loads(text), lists=True))
    except (ValueError, TypeError, zlib.error):
        raise RunError(
            f"In run_config.json, '{_SEALED}' is damaged. Undo any edit to it."
        ) from None
    now = dict(leaves(record["config"], lists=True))
    values = {key: (before.get(key, _ABSENT), now.get(key, _ABSENT)) for key in before | now}
    return {
        key: (old, new)
        for key, (old, new) in values.items()
        if old != new
        and not _has_moved(key, old, new)
        and not any(is_within(key, k) for k in _FREE)
    }


def refuse_edits(record: dict[str, Any]) -> None:
    """For a resume, which goes on with the task and the learner as they were."""
    if edits := find_edits(record):
        raise RunError(
            f"run_config.json was edited: {_describe(edits)}. A resumed run cannot change that."
            " Undo the edit, or start a new run."
        )


def warn_of_edits(record: dict[str, Any]) -> None:
    """For the other uses of a run, in which an edit counts as an override."""
    if edits := find_edits(record):
        warnings.warn(
            f"run_config.json was edited after training: {_describe(edits)}.",
            UnilabWarning,
            stacklevel=3,
        )


def warn_of_lost_edits(record: dict[str, Any], checkpoint: dict[str, Any]) -> None:
    """For the resume of a run with no sealed config, whose edits show only in its checkpoint."""
    if _SEALED in record:
        return
    now = dict(leaves(record["config"]["env"], ("env",)))
    moved = [key for key, _ in leaves(checkpoint["policy"]["config_changes"], ("env",)) if key[1:]]
    lost = {
        key: (old, now[key])
        for key, old in leaves(
            json.loads(json.dumps(checkpoint["env"]["config"], default=str)), ("env",)
        )
        if _is_numeric(old) and _is_numeric(now.get(key)) and old != now[key]
        if not any(overlap(key, other) for other in moved)
    }
    if lost:
        warnings.warn(
            f"run_config.json was edited: {_describe(lost)}. That has no effect, since the run goes"
            " on with the values in its checkpoint.",
            UnilabWarning,
            stacklevel=3,
        )


def _has_moved(key: Key, old: Any, new: Any) -> bool:
    is_code = key[-1] in ("func", "_target_", "class_name")
    return is_code and str(old).split(".")[-1] == str(new).split(".")[-1]


def _is_numeric(value: Any) -> bool:
    return all(isinstance(x, int | float) for x in (value if isinstance(value, list) else [value]))


def _describe(edits: dict[Key, tuple[Any, Any]], most: int = 5) -> str:
    texts = [f"'{'.'.join(key)}' was {old} and is now {new}" for key, (old, new) in edits.items()]
    return "; ".join(texts[:most]) + f"; and {len(texts) - most} more" * (len(texts) > most)
