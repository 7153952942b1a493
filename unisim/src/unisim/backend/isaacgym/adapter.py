"""The `isaacgym` backend, on Isaac Gym Preview 4. Not run."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from unisim.backend.families.physx.adapter import PhysxBackend
from unisim.backend.families.physx.collisions import filter_bits, pairs_to_filter
from unisim.backend.families.physx.layout import ground_mesh
from unisim.backend.isaacgym.urdf import write_urdf
from unisim.backend.toolkit import collision_pairs

_FILTER_BITS = 31


class IsaacGymBackend(PhysxBackend):
    """Each entity of each variant is a URDF file, and each environment a collision group."""

    _world = Path(__file__).with_name("engine.py")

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
        links = [link for tree in parameters.trees[0] for link in tree.links]
        return {
            "files": files,
            "row_model": scene.row_model,
            "shapes": {link.name: [shape.geom for shape in link.shapes] for link in links},
            "filters": filters,
            "ground_friction": None if scene.spec.terrain is None else parameters.friction.ground,
            "ground_mesh": ground_mesh(scene),
        }
