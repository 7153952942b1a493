"""The engine's points in contact, merged into one contact for each pair of geoms."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from unisim.backend.superdex.motion import cross
from unisim.backend.toolkit import ContactList, host_contacts


def merge_contacts(rows: Sequence[Sequence[Sequence[float]]], num_geoms: int) -> ContactList:
    """Takes each `Row.contacts`. A pair acts at its centre of pressure, with its torque."""
    table = np.array([point for points in rows for point in points]).reshape(-1, 12)
    row = np.repeat(np.arange(len(rows)), [len(points) for points in rows])
    geoms, dist = table[:, :2].astype(int), table[:, 2]
    # Each geom of a pair may have points in the other. Both are told from the lower one's side.
    sign = np.where(geoms[:, 1:] < geoms[:, :1], 1.0, -1.0)
    pos = table[:, 3:6] - table[:, 6:9] * dist[:, None] / 2
    normal, force = sign * table[:, 6:9], sign * table[:, 9:]
    keys = (row * num_geoms + geoms.min(1)) * num_geoms + geoms.max(1)
    keys, pair = np.unique(keys, return_inverse=True)

    def total(values: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(keys), values.shape[1]))
        np.add.at(sums, pair, values)
        return sums

    load = np.abs((normal * force).sum(1, keepdims=True)) + 1e-30
    share = load / total(load)[pair]
    centre, mean_normal, deepest = total(share * pos), total(share * normal), np.zeros(len(keys))
    np.minimum.at(deepest, pair, dist)
    length = np.maximum(np.linalg.norm(mean_normal, axis=1, keepdims=True), 1e-30)
    row, first, second = np.unravel_index(keys, (len(rows), num_geoms, num_geoms))
    slot = np.arange(len(keys)) - np.searchsorted(row, row)

    def spread(values: np.ndarray, empty: int = 0) -> np.ndarray:
        shape = (len(rows), slot.max(initial=0) + 1, *values.shape[1:])
        slots = np.full(shape, empty, values.dtype)
        slots[row, slot] = values
        return slots

    return host_contacts(
        geoms=spread(np.c_[first, second], -1),
        pos=spread(centre),
        normal=spread(mean_normal / length),
        force=spread(total(force)),
        dist=spread(deepest),
        torque=spread(total(cross(pos - centre[pair], force))),
    )
