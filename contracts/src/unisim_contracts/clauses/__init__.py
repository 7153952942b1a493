"""Every clause of the contract, in the order in which they run: simple faults show first."""

from __future__ import annotations

from unisim_contracts.clause import Clause
from unisim_contracts.clauses import (
    actuation,
    contacts,
    dynamics,
    entities,
    interface,
    kinematics,
    randomization,
    rays,
    resets,
    robustness,
    sequences,
    structure,
    terrain,
)

GROUPS: dict[str, tuple[Clause, ...]] = {
    "Interface": interface.CLAUSES,
    "Kinematics": kinematics.CLAUSES,
    "Dynamics": dynamics.CLAUSES,
    "Actuation": actuation.CLAUSES,
    "Contacts": contacts.CLAUSES,
    "Resets": resets.CLAUSES,
    "Entities": entities.CLAUSES,
    "Randomization": randomization.CLAUSES,
    "Structure": structure.CLAUSES,
    "Terrain": terrain.CLAUSES,
    "Rays": rays.CLAUSES,
    "Robustness": robustness.CLAUSES,
    "Sequences": sequences.CLAUSES,
}

CLAUSES: dict[str, Clause] = {clause.name: clause for group in GROUPS.values() for clause in group}
