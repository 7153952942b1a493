"""Runs Warp work as recorded graphs, in order with Torch's own work."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import torch
import warp as wp

from unisim.backend.capture import Launch, StepCapture
from unisim.errors import UnavailableError


def _start_warp() -> None:
    # By default Warp prints a banner, and a line for each module that it loads.
    if wp.config.log_level == wp.LOG_INFO:
        wp.config.log_level = wp.LOG_WARNING
    wp.init()


def require_gpu(index: int) -> None:
    """Torch may be built for an older driver than Warp, and then sees GPUs that Warp does not."""
    _start_warp()
    if index >= wp.get_cuda_device_count():
        raise UnavailableError(
            f"Torch sees 'cuda:{index}', but Warp {wp.__version__} does not. Warp needs NVIDIA's"
            " driver 580 or later, and nvidia-smi shows the version here. Update the driver, or"
            " use backend=mujoco."
        )


@contextlib.contextmanager
def explaining_memory() -> Iterator[None]:
    """Warp has no class for its errors."""
    try:
        yield
    except RuntimeError as error:
        if not str(error).startswith("Failed to allocate"):
            raise
        raise UnavailableError(
            f"The engine ran out of memory. {error}. Use fewer environments (env.scene.num_envs),"
            " or less room in each (sim.nconmax, sim.njmax and sim.nccdmax)."
        ) from None


class Graphs:
    """Records each piece of work once, and replays it from then on.

    Warp records on a CPU too, so this class serves both devices.
    """

    def __init__(self, device: torch.device) -> None:
        _start_warp()
        if device.type == "cuda":
            require_gpu(device.index)
        self._torch_device, self.device = device, wp.device_from_torch(device)
        self._graphs: dict[Hashable, Any] = {}
        self._streams: dict[int, Any] = {}
        self._is_capturing = False
        self.note: Callable[[Hashable, Launch], None] | None = None
        """It is told of each `run`."""

    def run(self, work: Callable[..., None], *args: Hashable) -> None:
        """Does `work(*args)`, which must be Warp calls alone, on arrays that never move."""
        if self._is_capturing:  # CUDA cannot put a graph with a loop or an allocation in another.
            work(*args)
            return
        # Keyed by name: a bound method would keep its backend, and the engine's memory, alive.
        key = (work.__qualname__, *args)
        if self.note is not None:
            self.note(key, functools.partial(self.run, work, *args))
        if key not in self._graphs:
            # Recording runs nothing. It takes Warp's stream, as Torch's default cannot record.
            capture = wp.ScopedCapture(force_module_load=False)
            with explaining_memory(), wp.ScopedDevice(self.device), capture:
                work(*args)
            self._graphs[key] = capture.graph
        wp.capture_launch(self._graphs[key], stream=self._torch_stream())

    def capture(self, work: Launch) -> Launch:
        """One CUDA graph of `work`, which mixes Torch's operations with calls of `run`.

        Warp captures, and not Torch: the solver's loop makes Warp end and resume the capture, after
        which Torch would no longer keep its temporary tensors for the graph. Here a pool does that.
        """
        if not self.device.is_cuda:  # On a CPU, Warp records its own launches alone.
            return work
        torch.cuda.synchronize(self._torch_device)
        capture = wp.ScopedCapture(force_module_load=False, capture_mode=wp.CaptureMode.RELAXED)
        with torch.cuda.device(self._torch_device), wp.ScopedDevice(self.device):
            pool, stream = torch.cuda.MemPool(), wp.stream_to_torch(self.device)
            with torch.cuda.stream(stream):
                # cuBLAS sets up its workspace at the first product on each stream.
                square = torch.ones(2, 2, device=self._torch_device)
                square.addmm(square, square)
                stream.synchronize()
                self._is_capturing = True
                try:
                    with explaining_memory(), torch.cuda.use_mem_pool(pool), capture:
                        work()
                finally:
                    self._is_capturing = False
        return functools.partial(self._launch, capture.graph, pool)

    def _launch(self, graph: Any, memory: Any) -> None:
        """The graph needs `memory` to stay allocated."""
        wp.capture_launch(graph, stream=self._torch_stream())

    def _torch_stream(self) -> Any:
        if not self.device.is_cuda:
            return None
        stream = torch.cuda.current_stream(self._torch_device)
        if stream.cuda_stream not in self._streams:
            self._streams[stream.cuda_stream] = wp.stream_from_torch(stream)
        return self._streams[stream.cuda_stream]


class WarpStepCapture(StepCapture):
    """For a backend that launches all its work through `graphs`."""

    def __init__(self, graphs: Graphs, key: Callable[[], Hashable]) -> None:
        self._graphs, self._key = graphs, key

    @property
    def key(self) -> Hashable:
        return self._key()

    @contextlib.contextmanager
    def noting(self, note: Callable[[Hashable, Launch], None]) -> Iterator[None]:
        self._graphs.note = note
        try:
            yield
        finally:
            self._graphs.note = None

    def capture(self, work: Launch) -> Launch:
        return self._graphs.capture(work)
