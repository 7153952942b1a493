"""The `isaacgym` backend, on Isaac Gym Preview 4. Not run."""

from __future__ import annotations

import dataclasses
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from unisim import SceneCapabilities
from unisim.backend.families.physx.adapter import PhysxBackend
from unisim.backend.families.physx.collisions import filter_bits, ground_geom, pairs_to_filter
from unisim.backend.families.physx.contacts import Contacts
from unisim.backend.families.physx.layout import ground_mesh
from unisim.backend.isaacgym.contacts import GeomFinder
from unisim.backend.isaacgym.urdf import write_urdf
from unisim.backend.toolkit import collision_pairs

_FILTER_BITS = 31


class IsaacGymBackend(PhysxBackend):
    """Each entity of each variant is a URDF file, and each environment a collision group."""

    _world = Path(__file__).with_name("engine.py")

    def get_scene_capabilities(self) -> SceneCapabilities:
        """Isaac Gym gives no direction to the friction of a contact that sticks."""
        shared = super().get_scene_capabilities()
        fields = shared.contact_fields - {"force", "torque"}
        return dataclasses.replace(shared, contact_fields=fields)

    @cached_property
    def _finder(self) -> GeomFinder:
        return GeomFinder(self.scene)

    def _read_contacts(self, table: np.ndarray) -> Contacts:
        contacts = super()._read_contacts(table)
        self._finder.place(contacts, partial(self._around, when="before"))
        return contacts

    def _export(self, folder: Path, description: dict[str, Any]) -> dict[str, Any]:
        scene, parameters = self.scene, self._parameters
        filters = filter_bits(pairs_to_filter(scene), collision_pairs(scene.model))
        if max(filters, default=0) >> _FILTER_BITS:
            raise self.unsupported(
                f"collision filters that need over {_FILTER_BITS} bits. Let fewer geoms collide"
            )
        files = []
        for number, trees in enumerate(parameters.trees):
            files.append([f"model{number}_{tree.name}.urdf" for tree in trees])
            for tree, name in zip(trees, files[-1], strict=True):
                write_urdf(folder / name, tree, parameters.masses(number))
        return {
            "files": files,
            "row_model": scene.row_model,
            "sensed_pairs": self._finder.first[description["sensed_pairs"]],
            "ground_geom": ground_geom(scene),
            "filters": filters,
            "ground_friction": None if scene.spec.terrain is None else parameters.friction.ground,
            "ground_mesh": ground_mesh(scene),
        }
