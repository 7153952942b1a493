"""The mirror of the action, from that of the joints that it drives."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import torch

from unilab.envs import ManagerBasedRlEnv
from unilab.mdp.actions import JointAction
from unilab.training.symmetry.permutation import AsymmetryError, SignedPermutation

_TOLERANCE = 0.01


@dataclass(frozen=True)
class _Column:
    """One element of the action."""

    term: str
    entity: str
    control: str
    joint: int
    joint_name: str
    scale: float
    offset: float
    clip: tuple[float, float]


def mirror_actions(
    env: ManagerBasedRlEnv, joints: Mapping[str, SignedPermutation]
) -> SignedPermutation:
    """`joints` has the mirror of each entity. Left and right may be in different terms."""
    columns = [c for name in env.action_manager.active_terms for c in _columns(env, name)]
    places = {(c.entity, c.control, c.joint): place for place, c in enumerate(columns)}
    index, signs = [], []
    for column in columns:
        mirror = joints[column.entity]
        partner, sign = int(mirror.index[column.joint]), float(mirror.sign[column.joint])
        place = places.get((column.entity, column.control, partner))
        if place is None:
            raise AsymmetryError(
                f"Action '{column.term}' drives joint '{column.joint_name}', and nothing drives"
                f" its counterpart '{env.scene[column.entity].joint_names[partner]}' that way."
            )
        _check_pair(column, columns[place], sign)
        index.append(place)
        signs.append(sign * math.copysign(1, column.scale * columns[place].scale))
    return SignedPermutation(torch.tensor(index, dtype=torch.long), torch.tensor(signs))


def _columns(env: ManagerBasedRlEnv, name: str) -> list[_Column]:
    term = env.action_manager.get_term(name)
    if not isinstance(term, JointAction):
        raise AsymmetryError(f"Action '{name}' is not a joint action, so its mirror is not known.")
    if not term.action_dim:
        return []
    entity = env.scene.entity(term.cfg.entity_name).name
    unbounded = [[-math.inf, math.inf]] * term.action_dim
    clips = unbounded if term.bounds is None else term.bounds.tolist()
    settings = term.scale.tolist(), term.offset[0].tolist(), [(low, high) for low, high in clips]
    return [
        _Column(name, entity, term.cfg.control, *values)
        for values in zip(term.target_ids, term.target_names, *settings, strict=True)
    ]


def _check_pair(own: _Column, other: _Column, sign: float) -> None:
    low, high = sorted(sign * bound for bound in other.clip)
    for what, value, image in (
        ("scale", abs(own.scale), abs(other.scale)),
        ("offset", own.offset, sign * other.offset),
        ("lower clip", own.clip[0], low),
        ("upper clip", own.clip[1], high),
    ):
        allowed = 0 if what == "scale" else _TOLERANCE
        if not math.isclose(value, image, rel_tol=_TOLERANCE, abs_tol=allowed):
            raise AsymmetryError(
                f"Action '{own.term}' gives joint '{own.joint_name}' the {what} {value:g}, and"
                f" the mirror image of '{other.joint_name}' has {image:g}."
            )
