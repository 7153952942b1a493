"""`WorkerBackend`: the base of adapters whose engine runs in another interpreter."""

from __future__ import annotations

import abc
import copy
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from unisim.backend.families.host import HostBridge, HostLink
from unisim.backend.families.worker.process import Worker

if TYPE_CHECKING:
    from unisim.backend.profiles import TensorPlatformProfile
    from unisim.scene.compose import ComposedScene


class WorkerBackend(HostBridge):
    """Its hooks queue calls of the engine's methods, and a step or a commit sends them at once.

    The mirrors lie in shared memory, so the engine fills them itself. A subclass names the engine,
    prepares its files, and translates where the engine's conventions are not the scene's.
    """

    _engine: str
    """The class that the worker makes, as `path/file.py:Class` or `package.module:Class`."""
    _idle_seconds = 5.0
    """How long the engine may use no processor before it counts as hung."""

    def __init__(
        self,
        scene: ComposedScene,
        profile: TensorPlatformProfile,
        device: torch.device,
        num_threads: int,
    ) -> None:
        python = profile.find_python() or Path(sys.executable)
        self._worker = Worker(profile.name, python, self._idle_seconds)
        self._buffers: dict[tuple[str, int | None], np.ndarray] = {}
        self._queued: set[tuple[str, int | None]] = set()
        super().__init__(scene, profile, device, num_threads)

    # What a subclass supplies.

    @abc.abstractmethod
    def _prepare(self, folder: Path) -> dict[str, Any]:
        """Writes the engine's files, and returns its description: JSON and arrays."""

    def _loaded(self, reply: Any) -> None:
        """Takes what the engine's `load` returned."""

    def _sources(self, field: str) -> Mapping[str, tuple[int, ...]] | None:
        """The engine's arrays behind `field`, if any, each with its shape in one environment."""
        return None

    def _translate(self, field: str, arrays: Mapping[str, np.ndarray]) -> np.ndarray:
        """`field` for every environment, from its `_sources`."""
        raise NotImplementedError

    # The life of the worker.

    def close(self) -> None:
        super().close()
        self._worker.close()

    def _make_link(self, block_size: int, device: torch.device) -> HostLink:
        memory = self._worker.memory
        return HostLink(
            block_size,
            device,
            shared=device.type == "cpu",
            host_block=lambda size: torch.from_numpy(memory.allocate(4 * size).view(np.float32)),
        )

    def _load(self) -> None:
        self._loaded(self._start(self._engine_device()))

    def _engine_device(self) -> torch.device:
        """With tensors on the CPU, an engine that needs a GPU still takes this process's."""
        if self.device.type == "cpu" and torch.cuda.is_initialized():
            return torch.device("cuda", torch.cuda.current_device())
        return self.device

    def _start(self, device: torch.device) -> Any:
        folder = self._worker.start(self._engine)
        given = {"num_envs": self.num_envs, "num_threads": self.num_threads, "device": str(device)}
        try:
            reply = self._worker.call("load", str(folder), self._prepare(folder) | given)
        except BaseException:
            self._worker.close()
            raise
        return copy.deepcopy(reply)

    # Hooks.

    def _enable(self, field: str) -> None:
        self._worker.watchdog.expect_compile()
        self._worker.post("enable", field)

    def _advance(self, substeps: int, last: bool) -> None:
        self._worker.post("advance", substeps, last)

    def _read(self, field: str, rows: Any) -> np.ndarray:
        return self._mirrors[field][rows]

    def _write(self, field: str, rows: Any, values: np.ndarray) -> None:
        self._worker.post("write", field, rows, values)

    def _write_state(self, rows: Any, qpos: np.ndarray, qvel: np.ndarray) -> None:
        self._worker.post("write_state", rows, qpos, qvel)

    def _restart(self, rows: Any) -> None:
        self._worker.post("restart", rows)

    def _refresh(self, rows: Any, model_changed: bool) -> None:
        self._worker.post("refresh", rows, model_changed)

    def _check_capacity(self) -> None:
        self._worker.call("check_capacity")

    def _save(self) -> dict[str, Tensor]:
        saved = self._worker.call("save") or {}
        return {name: torch.from_numpy(values.copy()) for name, values in saved.items()}

    def _restore(self, state: dict[str, Tensor]) -> None:
        self._worker.call("restore", {name: x.cpu().numpy() for name, x in state.items()})

    # Reading, which is asked for before the message and translated after it.

    def _record(self, substep: int) -> None:
        for field, out in self._recorded(substep):
            self._request(field, out, self._all_rows, substep)

    def _collect_step(self) -> np.ndarray | None:
        self._worker.post("check_capacity")
        wanted: list[tuple[str, np.ndarray, int | None]] = []
        for field in self._bound.native:
            self._request(field, self._mirrors[field], self._all_rows, None)
            wanted.append((field, self._mirrors[field], None))
        self._worker.post("failed")
        self._queued.clear()
        failed = self._worker.flush(is_step=True)
        for substep in range(max((count for _, count in self._bound.records), default=0)):
            wanted += [(field, out, substep) for field, out in self._recorded(substep)]
        for field, out, when in wanted:
            self._deliver(field, out, self._all_rows, when)
        return failed

    def _fill(self, fields: Iterable[str], rows: Any) -> None:
        fields = list(fields)
        for field in fields:
            self._request(field, self._mirrors[field], rows, None)
        self._queued.clear()
        self._worker.flush()
        for field in fields:
            self._deliver(field, self._mirrors[field], rows, None)

    def _recorded(self, substep: int) -> Iterable[tuple[str, np.ndarray]]:
        for key in self._bound.records:
            start = 0
            for field in key[0]:
                stop = start + self._mirrors[field].shape[1]
                yield field, self._mirrors[key][:, substep, start:stop]
                start = stop

    def _request(self, field: str, out: np.ndarray, rows: Any, substep: int | None) -> None:
        sources = self._sources(field)
        if sources is None:
            if out.size:
                self._worker.post("fill", out, field, rows)
            return
        for name, shape in sources.items():
            key, full = (name, substep), (self.num_envs, *shape)
            if key not in self._buffers:
                room = self._worker.memory.allocate(4 * int(np.prod(full)))
                self._buffers[key] = room.view(np.float32).reshape(full)
            if key not in self._queued:
                self._queued.add(key)
                self._worker.post("fill", self._buffers[key], name, rows)

    def _deliver(self, field: str, out: np.ndarray, rows: Any, substep: int | None) -> None:
        sources = self._sources(field)
        if sources is not None:
            arrays = {name: self._buffers[name, substep] for name in sources}
            with np.errstate(all="ignore"):
                out[rows] = self._translate(field, arrays)[rows]
