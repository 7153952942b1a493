"""MuJoCo's filters on the geoms that may collide, for engines whose own filters differ."""

from __future__ import annotations

import mujoco
import numpy as np


def collision_pairs(model: mujoco.MjModel) -> np.ndarray:
    """`(ngeom, ngeom)`, the pairs that may collide."""
    return may_collide(model, model.geom_bodyid, model.geom_contype, model.geom_conaffinity)


def may_collide(
    model: mujoco.MjModel, body: np.ndarray, contype: np.ndarray, affinity: np.ndarray
) -> np.ndarray:
    """The same for any geoms on the model's bodies. Each array has an element for each geom."""
    body = body.astype(np.int64)
    weld, moves = model.body_weldid[body], model.body_treeid[body] >= 0
    barred = (weld[:, None] == model.body_weldid[model.body_parentid[weld]]) & (weld[:, None] != 0)
    barred |= np.isin((body[:, None] << 16) + body, model.exclude_signature)
    matched = (contype[:, None] & affinity) != 0
    apart = (weld[:, None] != weld) & (moves[:, None] | moves)
    return np.asarray((matched | matched.T) & apart & ~(barred | barred.T))
