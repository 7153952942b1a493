"""The contacts of the last substep, from Drake's results."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from unisim.backend.drake.simulation import Simulation
from unisim.backend.toolkit import ContactList, host_contacts

_NOTHING = (0.0, 0.0, 0.0)


def gather(simulations: list[Simulation], live: np.ndarray, detailed: bool) -> ContactList:
    """A hydroelastic patch is one contact. Its normal and depth are dear, and need `detailed`."""
    found = {row: list(_contacts(simulations[row], detailed)) for row in np.flatnonzero(live)}
    table = np.zeros((len(simulations), max([1, *map(len, found.values())]), 15))
    table[..., :2] = -1
    for row, contacts in found.items():
        if contacts:
            table[row, : len(contacts)] = [np.concatenate(parts) for parts in contacts]
    pos, normal, force, torque = np.split(table[..., 3:], 4, axis=-1)
    geoms, dist = table[..., :2].astype(int), table[..., 2]
    return host_contacts(geoms=geoms, dist=dist, pos=pos, normal=normal, force=force, torque=torque)


def _contacts(simulation: Simulation, detailed: bool) -> Iterator[tuple[Any, ...]]:
    results, geom_of = simulation.output("contact_results"), simulation.shared.surfaces.geom_of
    for i in range(results.num_point_pair_contacts()):
        info = results.point_pair_contact_info(i)
        pair = info.point_pair()
        head = geom_of[pair.id_A], geom_of[pair.id_B], -pair.depth
        yield head, info.contact_point(), -pair.nhat_BA_W, info.contact_force(), _NOTHING
    for i in range(results.num_hydroelastic_contacts()):
        info = results.hydroelastic_contact_info(i)
        surface, on_m = info.contact_surface(), info.F_Ac_W()
        normal, depth = _measure(surface) if detailed else (_NOTHING, 0.0)
        head = geom_of[surface.id_N()], geom_of[surface.id_M()], -depth
        yield head, surface.centroid(), normal, on_m.translational(), on_m.rotational()


def _measure(surface: Any) -> tuple[np.ndarray, float]:
    """A patch's mean normal, from N into M, and the greatest depth that its pressure implies."""
    mesh, pressure = surface.poly_mesh_W(), surface.poly_e_MN()
    sides = (
        (surface.HasGradE_M, surface.EvaluateGradE_M_W),
        (surface.HasGradE_N, surface.EvaluateGradE_N_W),
    )
    gradients = [gradient for is_soft, gradient in sides if is_soft()]
    total, depth = np.zeros(3), 0.0
    for face in range(surface.num_faces()):
        total += surface.area(face) * surface.face_normal(face)
        give = sum(1 / np.linalg.norm(gradient(face)) for gradient in gradients)
        depth = max(depth, give * pressure.EvaluateCartesian(face, mesh.element_centroid(face)))
    return total / (np.linalg.norm(total) or 1.0), depth
