"""Which geoms touch and with what friction, in the terms that PhysX has for both."""

from __future__ import annotations

import warnings

import mujoco
import numpy as np

from unisim.backend.toolkit import collision_pairs
from unisim.scene.compose import ComposedScene

_FRICTION_DECIMALS = 3
"""PhysX keeps a material for each distinct coefficient, and has room for 65,535."""


def jointed(model: mujoco.MjModel) -> np.ndarray:
    """`(ngeom, ngeom)`, the pairs that PhysX never tests: in one link, or across one joint."""
    body = model.geom_bodyid
    is_parent = body[:, None] == model.body_parentid[body]
    return np.asarray(is_parent | is_parent.T | (body[:, None] == body))


def ground_geom(scene: ComposedScene) -> int | None:
    return None if scene.spec.terrain is None else int(scene.model.geom("terrain").id)


def pairs_to_filter(scene: ComposedScene) -> np.ndarray:
    """`(ngeom, ngeom)`, the pairs of links' shapes that PhysX must be told to keep apart."""
    touches = collision_pairs(scene.model)
    shapes = touches.any(1) & (np.arange(len(touches)) != ground_geom(scene))
    return np.asarray(shapes[:, None] & shapes & ~touches & ~jointed(scene.model))


def filter_bits(apart: np.ndarray, touches: np.ndarray) -> list[int]:
    """A mask for each geom. Two share a bit if they are `apart`, and never if they touch."""
    masks, left, bit = [0] * len(apart), apart.copy(), 1
    while left.any():
        # Each bit goes to a group of which no two touch, grown to settle as many pairs as it can.
        group = np.argwhere(left)[0].tolist()
        while (gain := left[group].sum(0) * ~touches[group].any(0)).any():
            left[np.ix_(group, group)] = False
            group.append(int(gain.argmax()))
        left[np.ix_(group, group)] = False
        for geom in group:
            masks[geom] |= bit
        bit <<= 1
    return masks


class Friction:
    """Coefficients whose mean, which is PhysX's rule for a pair, is what MuJoCo's rule gives.

    Pairs with the ground come first. A geom that never meets it is then fitted to its partners.

    Attributes:
        ground: The ground's coefficient, which all environments share.
    """

    def __init__(self, scene: ComposedScene) -> None:
        model = self._model = scene.model
        self._pairs = np.argwhere(np.triu(collision_pairs(model)))
        self._ground = ground_geom(scene)
        self._on_ground = (self._pairs == self._ground).any(1)
        self._warned, self.ground = False, 0.0
        # With no other pair to serve, a ground of zero leaves every coefficient within reach.
        if self._on_ground.any() and not self._on_ground.all():
            self.ground = float(self.of_pairs(model.geom_friction[None])[0, self._on_ground].min())

    def of_pairs(self, geom_friction: np.ndarray) -> np.ndarray:
        """MuJoCo's sliding friction of each pair that can touch, `(rows, pairs)`."""
        priority = self._model.geom_priority[self._pairs]
        counts = priority == priority.max(1, keepdims=True)
        rough = (self._model.geom_condim[self._pairs] * counts).max(1) > 1
        return np.asarray((geom_friction[:, self._pairs, 0] * counts).max(-1) * rough)

    def coefficients(self, geom_friction: np.ndarray) -> np.ndarray:
        """`(rows, ngeom)`. The first time that some pair's mean cannot be right, it warns."""
        wanted, pairs = self.of_pairs(geom_friction), self._pairs
        values = np.full(geom_friction.shape[:2], self.ground)
        known = np.arange(self._model.ngeom) == self._ground
        for geom in dict.fromkeys([*pairs[self._on_ground].flat, *pairs.flat]):
            if known[geom]:
                continue
            own, partner = (pairs == geom).any(1), pairs.sum(1) - geom
            used = own & self._on_ground
            if not used.any():
                used[own] = known[partner[own]]
            fits = 2 * wanted[:, used] - values[:, partner[used]] if used.any() else wanted[:, own]
            values[:, geom], known[geom] = np.maximum(fits.mean(1), 0), True
        self._warn_of_misses(values[:, pairs].mean(-1), wanted)
        return values.round(_FRICTION_DECIMALS)

    def _warn_of_misses(self, got: np.ndarray, wanted: np.ndarray) -> None:
        miss = np.abs(got - wanted)
        if self._warned or not (miss > 10.0**-_FRICTION_DECIMALS).any():
            return
        self._warned, worst = True, np.unravel_index(miss.argmax(), miss.shape)
        first, second = (self._model.geom(geom).name or geom for geom in self._pairs[worst[1]])
        warnings.warn(
            f"PhysX takes the mean of two frictions, so geoms '{first}' and '{second}' get"
            f" {got[worst]:.3g} and not {wanted[worst]:.3g}. Give the geoms one friction, or keep"
            " them from colliding.",
            stacklevel=2,
        )
