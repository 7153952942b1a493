"""A network's inputs and outputs by term, so that those of two tasks can be matched."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from unilab.config import unstructure
from unilab.envs import ManagerBasedRlEnv, ManagerBasedRlEnvCfg
from unilab.errors import ConfigError


@dataclass(frozen=True, eq=False)
class Term:
    """An observation term, and its place in its group."""

    group: str
    name: str
    start: int
    frames: int
    """The length of its history, and at least 1. The newest frame is the last."""
    width: int
    """Of one frame."""
    in_image: bool
    meaning: dict[str, Any]
    """What must be the same for a network to understand its values."""
    details: dict[str, Any]
    """What may change its values less."""

    def __str__(self) -> str:
        return f"'{self.group}/{self.name}'"

    @property
    def stop(self) -> int:
        return self.start + self.frames * self.width


@dataclass(frozen=True)
class Interface:
    """All that a task gives to a network, and takes from it."""

    groups: dict[str, list[Term]]
    actions: dict[str, dict[str, Any]]

    def terms(self, groups: Iterable[str]) -> list[Term]:
        return [term for group in groups for term in self.groups[group]]


def describe_interface(cfg: ManagerBasedRlEnvCfg, env: ManagerBasedRlEnv) -> Interface:
    """`env` was made from `cfg`, whose terms are still as the user wrote them."""
    manager, groups = env.observation_manager, {}
    for group, names in manager.active_terms.items():
        terms: list[Term] = []
        in_image = len(manager.group_obs_dim[group]) != 1
        written: Any = cfg.observations[group]
        for name in names:
            pipeline, own = manager.get_pipeline(group, name), unstructure(written.terms[name])
            func = own["func"].rpartition(".")[2]  # Its module may have moved.
            scale = 1.0 if own["scale"] is None else own["scale"]
            meaning = {"func": func, "shape": pipeline.frame_shape, "scale": scale}
            details = {"params": own["params"], "clip": own["clip"]}
            start, frames = terms[-1].stop if terms else 0, max(1, pipeline.history_length)
            width = math.prod(pipeline.frame_shape)
            terms.append(Term(group, name, start, frames, width, in_image, meaning, details))
        groups[group] = terms
    actions = {}
    for name in env.action_manager.active_terms:
        term = env.action_manager.get_term(name)
        actions[name] = {
            "width": term.action_dim,
            "type": type(term).__name__,
            "joints": list(getattr(term, "target_names", ())),
            "scale": getattr(cfg.actions[name], "scale", None),
        }
    return Interface(groups, actions)


def match_terms(theirs: Sequence[Term], ours: Sequence[Term]) -> dict[Term, Term]:
    """For each of their terms, ours of that name: in the same group, or else in any other.

    Raises:
        ConfigError: If two terms of one name mean different things.
    """
    found: dict[int, int] = {}
    for same_group in (True, False):
        for i, old in enumerate(theirs):
            named = (j for j, new in enumerate(ours) if new.name == old.name)
            free = [j for j in named if j not in found.values()]
            fitting = [j for j in free if ours[j].group == old.group or not same_group]
            if fitting and i not in found:
                found[i] = fitting[0]
    pairs = {theirs[i]: ours[found[i]] for i in sorted(found)}
    for old, new in pairs.items():
        for key, value in old.meaning.items():
            if new.meaning[key] != value:
                raise ConfigError(
                    f"The observation {new} has the {key} {new.meaning[key]} here, and {value} in"
                    " that run. Make them the same, or give this one another name."
                )
    return pairs


def changed_details(pairs: dict[Term, Term]) -> list[str]:
    """A sentence for each difference between matched terms that a network may survive."""
    return [
        f"The observation {new} has the {key} {new.details[key]} here, and {value} there."
        for old, new in pairs.items()
        for key, value in old.details.items()
        if new.details[key] != value
    ]


def compare_actions(theirs: Interface, ours: Interface) -> list[str]:
    """A sentence for each difference. It raises if the outputs of a network would not fit."""
    old, new = ({name: a["width"] for name, a in side.actions.items()} for side in (theirs, ours))
    is_reordered = old.keys() == new.keys() and list(old) != list(new)
    if list(old.values()) != list(new.values()) or is_reordered:
        raise ConfigError(
            f"The actions have the widths {new} here, and {old} in that run. Give the task the same"
            " actions, in the same order."
        )
    return [
        f"The action '{name}' has the {key} {now[key]} here, and {value} there."
        for before, (name, now) in zip(theirs.actions.values(), ours.actions.items(), strict=True)
        for key, value in before.items()
        if now[key] != value
    ]


def require_same_images(theirs: Sequence[Term], ours: Sequence[Term]) -> None:
    """An encoder's weights fit only the image that it was trained on."""
    old, new = (
        [(str(term), term.frames, term.meaning) for term in side if term.in_image]
        for side in (theirs, ours)
    )
    if old != new:
        before, now = (", ".join(name for name, *_ in side) or "none" for side in (old, new))
        raise ConfigError(
            f"The images are not the same here ({now}) as in that run ({before}). Give the task"
            " the same image groups, with the same terms, shapes and history."
        )
