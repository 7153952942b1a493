"""Rays in any direction, which see bodies too."""

from __future__ import annotations

import numpy as np

from unisim import UnsupportedError
from unisim_contracts import scenes, states
from unisim_contracts.checks import ROUNDING, Tolerance, Values, expect_close, expect_refusal
from unisim_contracts.clause import clause
from unisim_contracts.rig import Rig, to_array
from unisim_contracts.rotations import unit
from unisim_contracts.subject import Lacks, Subject

_NORMAL = Tolerance(5e-3)
"""A small sphere's normal turns much with the rounding of the point that is hit."""


def _expect_hits(rig: Rig, now: Values, rng: np.random.Generator, what: str) -> None:
    # One ray at the centre of each geom, and one into the sky.
    targets = np.concatenate([now["geom_pos"], np.full((len(rig.rows), 1, 3), 99.0)], axis=1)
    origins = now["geom_pos"][:, rng.permutation(targets.shape[1]) % len(rig.info.geoms)]
    origins = states.rounded(origins + rng.uniform((-1, -1, 0.6), 1.5, targets.shape))
    directions = states.rounded(unit(targets - origins))
    rays, trunk = np.stack([origins, directions], axis=2), rig.body("robot/trunk")
    for groups, excluded in ((range(6), -1), ([0], -1), (range(6), trunk)):
        bodies = [excluded] * origins.shape[1]
        hits = rig.backend.cast_rays(rig.tensor(origins), rig.tensor(directions), groups, bodies)
        wanted = np.array([rig.oracle.cast(now, r, rays[r], groups, excluded) for r in rig.rows])
        label = f"{what}, with the groups {list(groups)} and without body {excluded}"
        expect_close(f"{label}: the geoms", to_array(hits.geom), wanted[..., 1], ROUNDING)
        expect_close(f"{label}: the distances", to_array(hits.distance), wanted[..., 0], ROUNDING)
        expect_close(f"{label}: the normals", to_array(hits.normal), wanted[..., 2:], _NORMAL)


@clause
def rays(subject: Subject) -> None:
    """Rays meet the geoms, at the distances and with the normals, that plain MuJoCo finds."""
    if not subject.declared.get_scene_capabilities().rays:
        with expect_refusal("An undeclared visual scene", UnsupportedError, "rays"):
            subject.create(scenes.detailed_scene(False, False, False, visual=True))
        raise Lacks("rays are not declared")
    rig, rng = subject.detailed, subject.rng("rays")
    _expect_hits(rig, rig.restart(**states.airborne(rig, rng)), rng, "After a reset")
    _expect_hits(rig, rig.step(), rng, "After a step")
    _expect_hits(rig, rig.write([2], **states.airborne(rig, rng)), rng, "After a teleport")


CLAUSES = (rays,)
