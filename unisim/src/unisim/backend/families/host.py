"""`HostBridge`: the one place where an engine's NumPy arrays become Torch tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from unisim.backend.base import SimBackend
from unisim.backend.capabilities import DataPlane
from unisim.backend.fields import ALL_MODEL_FIELDS
from unisim.backend.runtime.reset import STATE_LIMIT
from unisim.backend.runtime.staging import Write
from unisim.backend.views import Arena

if TYPE_CHECKING:
    from unisim.backend.profiles import TensorPlatformProfile
    from unisim.scene.compose import ComposedScene

_ALL = slice(None)


class HostLink:
    """Views on the device, their mirrors on the host, and packed transfers between the two.

    With `shared`, as on a CPU, view and mirror are the same memory and nothing is copied.
    `host_block` makes the memory of the mirrors, where it must be of a special kind.
    """

    def __init__(
        self,
        block_size: int,
        device: torch.device,
        shared: bool,
        host_block: Callable[[int], Tensor] | None = None,
    ) -> None:
        self.shared = shared
        pinned = device.type == "cuda"
        host = Arena(block_size, host_block or (lambda n: torch.empty(n, pin_memory=pinned)))
        apart = Arena(block_size, lambda n: torch.empty(n, device=device))
        self._device_arena = host if shared else apart
        self._host_arena = None if shared else host

    def allocate(self, initial: Tensor) -> tuple[Tensor, np.ndarray]:
        view = self._device_arena.take(initial.shape).copy_(initial)
        if self._host_arena is None:
            return view, view.numpy()
        return view, self._host_arena.take(initial.shape).copy_(initial).numpy()

    def to_device(self) -> None:
        if self._host_arena is not None:
            for view, mirror in zip(self._device_arena.used, self._host_arena.used, strict=True):
                view.copy_(mirror)

    def to_host(self, tensors: Sequence[Tensor]) -> list[np.ndarray]:
        """The tensors as arrays, which the caller must not edit."""
        if self._host_arena is not None:
            packed = torch.cat([tensor.flatten() for tensor in tensors]).cpu()
            parts = packed.split([tensor.numel() for tensor in tensors])
            tensors = [
                part.view(t.shape).to(t.dtype) for part, t in zip(parts, tensors, strict=True)
            ]
        return [tensor.numpy() for tensor in tensors]


class HostBridge(SimBackend[np.ndarray]):
    """The base of adapters that step on the CPU. See `EngineHooks` for what to implement."""

    _data_plane, _all_rows = DataPlane.HOST_BRIDGE, _ALL

    def __init__(
        self,
        scene: ComposedScene,
        profile: TensorPlatformProfile,
        device: torch.device,
        num_threads: int,
    ) -> None:
        model = scene.model
        # Room for every field at once, with sensors recorded over some substeps.
        width = 1 + model.nq + 3 * model.nv + model.nu + 13 * model.nbody + 3 * model.nsite
        block = scene.num_envs * (width + 16 * model.nsensordata)
        self._link = self._make_link(block, device)
        self._mirrors: dict[Any, np.ndarray] = {}
        self._none_fresh = np.zeros(scene.num_envs, bool)
        super().__init__(scene, profile, device, num_threads)
        self._diverged_array = self.diverged.numpy() if self._link.shared else None

    def _make_link(self, block_size: int, device: torch.device) -> HostLink:
        return HostLink(block_size, device, shared=device.type == "cpu")

    def _allocate(self, key: Any, initial: Tensor) -> Tensor:
        view, self._mirrors[key] = self._link.allocate(initial)
        return view

    def _overwrite(self, key: Any, values: Tensor) -> None:
        self._mirrors[key][...] = values.cpu().numpy()
        self._link.to_device()

    def _flag_unsound(self, values: np.ndarray) -> np.ndarray | None:
        """Marks and returns the environments whose `values` are out of bounds, if any."""
        if not values.size or (values.max() < STATE_LIMIT and values.min() > -STATE_LIMIT):
            return None
        unsound: np.ndarray = ~(np.abs(values) < STATE_LIMIT).reshape(len(values), -1).all(1)
        self._mirrors["diverged"][unsound] = 1
        return unsound

    def _accept_controls(self, ctrl: Tensor, held: Tensor) -> np.ndarray:
        (controls,) = self._link.to_host([ctrl])
        unsound = self._flag_unsound(controls)
        if unsound is not None:
            controls = controls.copy()
            controls[unsound] = 0
            ctrl = torch.from_numpy(controls)
        if self._link.shared:
            held.numpy()[...] = controls if controls.ndim == 2 else controls[:, -1]
        else:
            held.copy_(ctrl if ctrl.ndim == 2 else ctrl[:, -1])
        return controls

    def _record(self, substep: int) -> None:
        for key in self._bound.records:
            readings = [self._read(field, _ALL) for field in key[0]]
            with np.errstate(over="ignore"):
                np.concatenate(readings, axis=1, out=self._mirrors[key][:, substep])

    def _fill(self, fields: Iterable[str], rows: Any) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            for field in fields:
                self._mirrors[field][rows] = self._read(field, rows)

    def _send(self) -> None:
        """Hides the environments that diverged, and makes the one transfer to the device."""
        flags = self._mirrors["diverged"]
        if np.count_nonzero(flags):
            rows = np.flatnonzero(flags)
            for field in self._bound.native:
                self._mirrors[field][rows] = self._defaults.exact(field)[rows]
            for key in self._bound.records:
                self._mirrors[key][rows] = 0
        self._link.to_device()

    def _finish_publication(self) -> None:
        if self._diverged_array is None:
            super()._finish_publication()
            return
        np.not_equal(self._mirrors["diverged"], 0, out=self._diverged_array)
        self._bound.derive()

    def _collect_step(self) -> np.ndarray | None:
        """Fills every mirror after a step, and returns the mask of `_failed`."""
        self._check_capacity()
        self._fill(self._bound.native, _ALL)
        return self._failed()

    def _publish_step(self) -> None:
        failed = self._collect_step()
        if failed is not None:
            self._mirrors["diverged"][failed] = 1
        self._flag_unsound(self._mirrors["qpos"])
        self._flag_unsound(self._mirrors["qvel"])
        self._send()

    def _publish_late(self, field: str) -> None:
        self._refresh(_ALL, False)
        self._fill([field], _ALL)
        self._send()

    def _transaction_on_host(
        self, writes: dict[str, Write], fresh: Tensor | None
    ) -> tuple[dict[str, tuple[np.ndarray, np.ndarray]], np.ndarray | None]:
        """The mask and the values of each field, and the mask of the fresh environments."""
        if self._link.shared:
            staged = {field: write.arrays() for field, write in writes.items()}
            return staged, None if fresh is None else fresh.numpy()
        outgoing = [tensor for write in writes.values() for tensor in (write.rows, write.values)]
        arrays = self._link.to_host(outgoing if fresh is None else [*outgoing, fresh])
        staged = {field: (arrays[2 * i], arrays[2 * i + 1]) for i, field in enumerate(writes)}
        return staged, None if fresh is None else arrays[-1]

    def _commit_writes(self, writes: dict[str, Write], fresh: Tensor | None) -> None:
        staged, is_fresh = self._transaction_on_host(writes, fresh)
        rows = _union(mask for mask, _ in staged.values())
        if not len(rows):
            return
        is_fresh = self._none_fresh if is_fresh is None else is_fresh
        restarted = is_fresh.nonzero()[0]
        # Read before the restart, which may clear the engine's state.
        state = self._merge_state(staged, is_fresh)
        if len(restarted):
            self._restart(restarted)
            self._mirrors["diverged"][restarted] = 0
        model_changed = False
        for field, (mask, values) in staged.items():
            if field in ("qpos", "qvel") or not len(written := mask.nonzero()[0]):
                continue
            new = values[written]
            if field in ALL_MODEL_FIELDS:
                new = _keep_precision(new, self._defaults.exact(field)[written])
                model_changed = True
            self._write(field, written, new)
        if state is not None:
            self._write_state(*state)
        self._refresh(rows, model_changed)

        stale = self._stale_forces()
        self._fill((field for field in self._bound.native if field not in stale), rows)
        for key in (*stale, *self._bound.records):
            self._mirrors[key][restarted] = 0
        self._send()

    def _merge_state(
        self, staged: dict[str, tuple[np.ndarray, np.ndarray]], is_fresh: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """The environments whose state is written, with their whole `qpos` and `qvel`."""
        masks = [staged[field][0] for field in ("qpos", "qvel") if field in staged]
        if not masks or not len(rows := _union(masks)):
            return None
        # A new episode must not depend on the last, even in the digits that float32 lacks.
        continues = ~is_fresh[rows, None]
        merged = []
        for field in ("qpos", "qvel"):
            new = (staged[field][1] if field in staged else self._mirrors[field])[rows]
            merged.append(_keep_precision(new, self._read(field, rows), continues))
        return rows, merged[0], merged[1]


def _union(masks: Iterable[np.ndarray]) -> np.ndarray:
    """The environments that are in any of the masks."""
    return functools.reduce(np.logical_or, masks).nonzero()[0]


def _keep_precision(new: np.ndarray, exact: np.ndarray, where: Any = True) -> np.ndarray:
    """`new`, but with the exact value wherever `new` is only that value rounded to float32."""
    with np.errstate(over="ignore"):
        return np.where((new == exact.astype(np.float32)) & where, exact, new)
