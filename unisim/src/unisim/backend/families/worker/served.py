"""`ServedBackend`: any backend, run whole by the unisim of another interpreter."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from unisim.backend.capabilities import (
    DataPlane,
    DomainRandomizationCapabilities,
    PlayCapabilities,
    SceneCapabilities,
    TensorLifecycleCapabilities,
)
from unisim.backend.families.worker.bridge import WorkerBackend
from unisim.backend.families.worker.scene_files import write_scene
from unisim.backend.profiles import TensorPlatformProfile
from unisim.backend.rays import Rays
from unisim.backend.runtime.staging import Write
from unisim.scene.compose import ComposedScene


class ServedBackend(WorkerBackend):
    """Sends whole steps and commits, so that the adapter runs just as it does in process.

    State crosses the host, so this is a host bridge even where the adapter is not. The worker
    starts at once, since only the adapter knows its capabilities. `serving` is the other end.
    """

    _engine = "unisim.backend.worker.serving:Engine"

    def __init__(
        self,
        scene: ComposedScene,
        profile: TensorPlatformProfile,
        device: torch.device,
        num_threads: int,
    ) -> None:
        super().__init__(scene, profile, device, num_threads)
        resident = profile.data_plane is DataPlane.DEVICE_RESIDENT
        declared = self._start(device if resident else torch.device("cpu"))
        self.profile = dataclasses.replace(profile, data_plane=self._data_plane)
        self._tensor = dataclasses.replace(super().get_tensor_capabilities(), **declared["tensor"])
        self._dr = DomainRandomizationCapabilities(fields=_with_sets(declared["dr"]))
        self._scene = SceneCapabilities(**_with_sets(declared["scene"]))
        self._play = PlayCapabilities(**declared["play"])
        self._shared: set[Any] = {"diverged"}

    def get_tensor_capabilities(self) -> TensorLifecycleCapabilities:
        return self._tensor

    def get_dr_capabilities(self) -> DomainRandomizationCapabilities:
        return self._dr

    def get_scene_capabilities(self) -> SceneCapabilities:
        return self._scene

    def get_play_capabilities(self) -> PlayCapabilities:
        return self._play

    def render(self, row: int, width: int, height: int) -> Tensor:
        return torch.tensor(self._worker.call("render", row, width, height))

    def _cast_rays(self, rays: Rays) -> tuple[Any, Any, Any]:
        lines = [part.cpu().numpy() for part in (rays.origins, rays.directions)]
        distance, geom, normal = self._worker.call("cast_rays", *lines, rays.groups, rays.excluded)
        return distance, geom, normal

    def open_viewer(self) -> None:
        self._worker.call("open_viewer")

    def _prepare(self, folder: Path) -> dict[str, Any]:
        profile = dataclasses.asdict(self.profile)
        return {
            "profile": profile | {"data_plane": self.profile.data_plane.value, "python": None},
            "scene": write_scene(self.scene, folder),
            "diverged": self._mirrors["diverged"],
        }

    def _ask(self, *call: Any, is_step: bool = False) -> None:
        """One message: binds the views that are new, then makes the call, if there is one."""
        new = [key for key in self._mirrors if key not in self._shared]
        for key in new:
            self._worker.watchdog.expect_compile()
            self._worker.post("bind", key, self._mirrors[key])
        if call:
            self._worker.post(*call)
        self._worker.flush(is_step)
        self._shared.update(new)  # Only now, since an error drops the calls that follow it.

    def _load(self) -> None:
        self._ask("materialize", sorted(self.declared_fields))

    def _enable(self, field: str) -> None:
        """The adapter does it when the field is bound there."""

    def _publish_late(self, field: str) -> None:
        self._ask()
        self._link.to_device()

    def _take_step(self, controls: np.ndarray, substeps: int) -> None:
        self._ask("step", controls, substeps, is_step=True)
        self._link.to_device()

    def _commit_writes(self, writes: dict[str, Write], fresh: Tensor | None) -> None:
        staged, is_fresh = self._transaction_on_host(writes, fresh)
        self._ask("commit", staged, is_fresh, sorted(self.declared_fields))
        self._link.to_device()

    def _overwrite(self, key: Any, values: Tensor) -> None:
        super()._overwrite(key, values)
        self._ask("overwrite", key)


def _with_sets(values: dict[str, Any]) -> dict[str, Any]:
    return {key: frozenset(x) if isinstance(x, list) else x for key, x in values.items()}
