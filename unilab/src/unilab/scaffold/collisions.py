"""Readies a robot's collision geoms for a task in which the whole body collides."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import mujoco

from unilab.scaffold.legs import posed
from unilab.scaffold.model import compile_model

_WORD = "collision"
"""The recipe, and whoever reads an export, know a collision geom by this in its name."""


def collide_visuals_if_bare(spec: mujoco.MjSpec) -> Iterator[str]:
    """Lets the shapes that are drawn collide, if no other does, and says so."""
    if spec.geoms and not any(geom.contype or geom.conaffinity for geom in spec.geoms):
        for number, geom in enumerate(spec.geoms):
            geom.contype = geom.conaffinity = 1
            geom.name = geom.name or f"{geom.parent.name}_{_WORD}{number}"
        yield "No shape of the model collides, so those that are drawn do, as their convex hulls."


def name_collision_geoms(spec: mujoco.MjSpec, feet: Sequence[Sequence[str]]) -> list[list[str]]:
    """Renames the geoms that collide, where they need it. Returns the new names of `feet`."""
    on_a_foot, renamed = {name for foot in feet for name in foot}, {}
    for geom in spec.geoms:
        if (geom.contype or geom.conaffinity or geom.name in on_a_foot) and _WORD not in geom.name:
            name = f"{geom.name or geom.parent.name}_{_WORD}"
            while spec.geom(name) is not None:
                name += "_"
            renamed[geom.name] = name
            geom.name = name
    return [[renamed.get(name, name) for name in foot] for foot in feet]


def collide_whole_body(spec: mujoco.MjSpec, pose: Mapping[str, float], gap: float) -> Iterator[str]:
    """Turns on every collision geom, and says what else it had to change.

    Two bodies that are within `gap` of each other in `pose` are kept from colliding, or they
    would push each other apart for ever.
    """
    geoms, usual = [geom for geom in spec.geoms if _WORD in geom.name], mujoco.MjSpec().default.geom
    if any((geom.solimp != usual.solimp).any() for geom in geoms):
        # A soft foot sinks into the floor until the shin touches it.
        yield "Contacts have MuJoCo's default solimp in the copy, not the model's own."
    for geom in geoms:
        geom.contype = geom.conaffinity = 1
        geom.solimp = usual.solimp

    widened = spec.copy()
    for geom in widened.geoms:
        geom.margin = gap / 2
    model = compile_model(widened)
    data = posed(model, pose)
    mujoco.mj_collision(model, data)
    touching = {tuple(sorted(bodies)) for bodies in model.geom_bodyid[data.contact.geom].tolist()}
    pairs = [[model.body(body).name for body in bodies] for bodies in sorted(touching)]
    for first, second in pairs:
        spec.add_exclude(bodyname1=first, bodyname2=second)
    if pairs:
        listed = ", ".join(" and ".join(pair) for pair in pairs)
        yield f"These bodies touch in the default pose, so they do not collide: {listed}."
