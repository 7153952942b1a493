"""Gives a new run all that it takes from other runs. A resumed run has that in its checkpoint."""

from __future__ import annotations

import warnings
from typing import Any

import torch

from unilab.errors import ConfigError, UnilabWarning, blaming
from unilab.runs.cfg import DistillCfg
from unilab.training.trainer import Trainer, torch_threads
from unilab.training.transfer.source import Source, interface_of, open_source
from unilab.training.transfer.terms import (
    Interface,
    changed_details,
    compare_actions,
    match_terms,
    require_same_images,
)
from unilab.training.transfer.weights import take_weights


def take_from_other_runs(trainer: Trainer) -> dict[str, Any]:
    """Returns the checkpoints that it used, by config key, for the run's record."""
    cfg, used = trainer.cfg, {}
    teacher = cfg.algo.teacher if isinstance(cfg.algo, DistillCfg) else None
    for key, name, take in (
        ("algo.teacher", teacher, _take_teacher),
        ("training.init_from", cfg.training.init_from, take_weights),
    ):
        if name is None:
            continue
        with blaming(f"{key}={name}"), torch_threads(1):
            with torch.random.fork_rng(devices=trainer.gpus):  # Building a task seeds Torch.
                source, ours = open_source(name), interface_of(cfg.env)
            if len(set(trainer.ranks.exchange(source.state["iteration"]))) > 1:
                raise ConfigError("The ranks found different checkpoints. Name the file of one.")
            notes = compare_actions(source.interface, ours) + take(trainer, ours, source)
        if notes and trainer.ranks.writes:
            warnings.warn(f"{key}={name}: {' '.join(notes)}", UnilabWarning, stacklevel=3)
        used[key] = {"checkpoint": str(source.path), "iteration": source.state["iteration"]}
    return used


def _take_teacher(trainer: Trainer, ours: Interface, source: Source) -> list[str]:
    """Finds each term that the teacher reads among the groups of the student's task."""
    wanted = source.interface.terms(source.cfg.algo.actor_groups)
    images = dict.fromkeys(term.group for term in wanted if term.in_image)
    require_same_images(wanted, ours.terms(group for group in images if group in ours.groups))
    flat = [term for term in ours.terms(ours.groups) if not term.in_image]
    pairs = match_terms([term for term in wanted if not term.in_image], flat)
    pieces: dict[str, list[tuple[str, int, int | None]]] = {g: [(g, 0, None)] for g in images}
    for old in (term for term in wanted if not term.in_image):
        new = pairs.get(old)
        if new is None:
            raise ConfigError(
                f"The teacher reads the observation {old}, which this task lacks. Add it to any"
                " group, which the student need not read."
            )
        if new.frames < old.frames:
            raise ConfigError(
                f"The teacher reads {old.frames} frames of {old}, and {new} has {new.frames} here."
                " Keep that history_length, and give the student a group of its own."
            )
        start = new.stop - old.frames * old.width
        pieces.setdefault(old.group, []).append((new.group, start, new.stop))
    trainer.learner.hire(source.cfg.algo, source.state, pieces)
    return changed_details(pairs)
