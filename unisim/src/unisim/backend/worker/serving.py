"""The engine that a `ServedBackend` talks to: a real backend, in the worker's interpreter."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from unisim.backend.capabilities import DataPlane
from unisim.backend.families.host import HostBridge
from unisim.backend.families.worker.remote.client import PROTOCOL
from unisim.backend.families.worker.scene_files import SavedScene
from unisim.backend.profiles import TensorPlatformProfile
from unisim.backend.registry import load_adapter, make_backend
from unisim.backend.runtime.staging import Write


class Engine:
    """A host bridge publishes straight into the parent's mirrors. Other views are copied there."""

    protocol = PROTOCOL

    def load(self, folder: str, description: dict[str, Any]) -> dict[str, Any]:
        torch.set_num_threads(1)  # Idle Torch threads spin, on cores that the parent needs next.
        device = torch.device(description["device"])
        if device.type == "cuda":
            torch.cuda.set_device(device)
        listed: dict[str, Any] = {
            k: tuple(x) if isinstance(x, list) else x for k, x in description["profile"].items()
        }
        listed["data_plane"] = DataPlane(listed["data_plane"])
        profile = TensorPlatformProfile(**listed)
        self._mirrors: dict[Any, np.ndarray] = {"diverged": description["diverged"]}
        self._copies: list[tuple[Tensor, Tensor]] = []
        backend = self._backend = make_backend(
            _publishing_into(self._mirrors, load_adapter(profile)),
            SavedScene(Path(folder), description["scene"]),
            profile,
            device,
            description["num_threads"],
        )
        self._flags = torch.from_numpy(self._mirrors["diverged"])
        self._follow(backend._diverged_flags, self._flags)
        tensor = dataclasses.asdict(backend.get_tensor_capabilities())
        return {
            "tensor": {name: x for name, x in tensor.items() if isinstance(x, bool)},
            "dr": _with_lists(backend.get_dr_capabilities().fields),
            "scene": _with_lists(dataclasses.asdict(backend.get_scene_capabilities())),
            "play": dataclasses.asdict(backend.get_play_capabilities()),
        }

    def bind(self, key: Any, mirror: np.ndarray) -> None:
        key, backend = _hashable(key), self._backend
        self._mirrors[key] = mirror
        if isinstance(key, str):
            view = backend.get_view(key)
        else:
            names = [field.partition(":")[2] for field in key[0]]
            view = backend.bind_sensor_data(names, key[1]).read()
        self._follow(view, torch.from_numpy(mirror))

    def materialize(self, declared: list[str]) -> None:
        self._backend.declared_fields.update(declared)
        self._backend.materialize()

    def step(self, controls: np.ndarray, substeps: int) -> None:
        self._backend._diverged_flags.copy_(self._flags)  # The parent flags unsound controls.
        self._backend.step(torch.from_numpy(controls), substeps)
        self._publish()

    def commit(self, staged: dict[str, Any], fresh: np.ndarray | None, declared: list[str]) -> None:
        self._backend.declared_fields.update(declared)
        for field in staged:
            self._backend.get_view(field)
        writes = {field: Write(*map(self._tensor, pair)) for field, pair in staged.items()}
        self._backend._commit(writes, None if fresh is None else self._tensor(fresh))
        self._publish()

    def overwrite(self, key: Any) -> None:
        key = _hashable(key)
        self._backend._overwrite(key, self._tensor(self._mirrors[key]))
        self._backend._finish_publication()

    def check_capacity(self) -> None:
        self._backend.check_health()

    def save(self) -> dict[str, np.ndarray]:
        return {name: values.cpu().numpy() for name, values in self._backend._save().items()}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self._backend._restore({name: self._tensor(values) for name, values in state.items()})

    def render(self, row: int, width: int, height: int) -> np.ndarray:
        return self._backend.render(row, width, height).cpu().numpy()

    def cast_rays(
        self, origins: np.ndarray, directions: np.ndarray, groups: list[int], excluded: list[int]
    ) -> list[np.ndarray]:
        starts, along = self._tensor(origins), self._tensor(directions)
        hits = self._backend.cast_rays(starts, along, groups, excluded)
        return [part.cpu().numpy() for part in (hits.distance, hits.geom, hits.normal)]

    def open_viewer(self) -> None:
        self._backend.open_viewer()

    def close(self) -> None:
        self._backend.close()

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, device=self._backend.device)

    def _follow(self, view: Tensor, mirror: Tensor) -> None:
        if view.data_ptr() != mirror.data_ptr():
            self._copies.append((view, mirror.copy_(view)))

    def _publish(self) -> None:
        for view, mirror in self._copies:
            mirror.copy_(view)


def _publishing_into(mirrors: dict[Any, np.ndarray], adapter: Any) -> Any:
    if not issubclass(adapter, HostBridge):
        return adapter

    class Sharing(adapter):
        def _allocate(self, key: Any, initial: Tensor) -> Tensor:
            if key not in mirrors:
                return super()._allocate(key, initial)
            self._mirrors[key] = mirrors[key]
            return torch.from_numpy(mirrors[key]).copy_(initial)

    return Sharing


def _hashable(key: Any) -> Any:
    return key if isinstance(key, str) else (tuple(key[0]), key[1])


def _with_lists(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: x if isinstance(x, bool) else sorted(x) for key, x in values.items()}
