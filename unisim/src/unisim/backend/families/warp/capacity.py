"""MuJoCo Warp's fixed buffers: how large to make them, and what to say when one fills."""

from __future__ import annotations

from dataclasses import dataclass

import mujoco
import numpy as np
from mujoco_warp import OverflowType

from unisim.errors import CapacityError, InvalidRequestError
from unisim.scene.compose import ComposedScene

_Geom = mujoco.mjtGeom
_POINTS = {
    _Geom.mjGEOM_SPHERE.value: 1,
    _Geom.mjGEOM_ELLIPSOID.value: 1,
    _Geom.mjGEOM_CAPSULE.value: 2,
}
"""The contacts that a geom makes with a flat surface. Other kinds make four."""

_CONTACTS = OverflowType.BROADPHASE | OverflowType.NARROWPHASE | OverflowType.CONTACT_MATCH
_CONSTRAINTS = OverflowType.NEFC | OverflowType.NJMAX_NNZ


@dataclass(frozen=True)
class Capacity:
    """Room in each environment. Contacts, and the pairs that might touch, share one pool."""

    nconmax: int
    njmax: int
    nccdmax: int

    @classmethod
    def of(cls, scene: ComposedScene) -> Capacity:
        """The scene's settings, or else an estimate from its geoms. Spare room costs time."""
        model, options = scene.model, scene.spec.options
        collides = (model.geom_contype | model.geom_conaffinity) != 0
        moves = model.body_treeid[model.geom_bodyid] >= 0
        points = sum(_POINTS.get(kind, 4) for kind in model.geom_type[collides & moves].tolist())
        # A geom may be pinched, and on a height field it meets several triangles.
        contacts = int(np.clip(2 * points + 4 * model.npair, 16, 64)) * (2 if model.nhfield else 1)
        condim = int(np.concatenate([model.geom_condim[collides], model.pair_dim]).max(initial=1))
        per_contact = condim if options.cone == "elliptic" else max(1, 2 * (condim - 1))
        # Any joint may be given friction later.
        others = model.nv + int(model.jnt_limited.sum()) + 6 * model.neq + 2 * model.ntendon
        nconmax = options.nconmax or max(48, contacts)
        if (options.nccdmax or 0) > nconmax:
            raise InvalidRequestError(
                f"sim.nccdmax is {options.nccdmax}, but cannot be above sim.nconmax, which is"
                f" {nconmax}. Lower the first, or raise the second."
            )
        return cls(
            nconmax=nconmax,
            nccdmax=options.nccdmax or nconmax,
            njmax=options.njmax or -(-(others + contacts * per_contact) // 16) * 16,
        )

    def check(self, overflow: np.ndarray) -> None:
        """Raises if any environment's `OverflowType` bits say that something was dropped."""
        faults = [
            f"{what} (sim.{setting} is {getattr(self, setting)})"
            for what, setting, bits in (
                ("contacts", "nconmax", _CONTACTS),
                ("constraints", "njmax", _CONSTRAINTS),
                ("pairs of convex geoms", "nccdmax", OverflowType.CCD),
            )
            if (overflow & bits).any()
        ]
        if faults:
            raise CapacityError(
                f"The engine ran out of room for {' and for '.join(faults)}, and some were"
                " dropped. Raise that setting."
            )
