"""Runs Warp work as recorded graphs, in order with Torch's own work."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

import torch
import warp as wp


class Graphs:
    """Records each piece of work once, and replays it from then on.

    Warp records on a CPU too, so both devices take this path.
    """

    def __init__(self, device: torch.device) -> None:
        # By default Warp prints a banner, and a line for each module that it loads.
        if wp.config.log_level == wp.LOG_INFO:
            wp.config.log_level = wp.LOG_WARNING
        wp.init()
        self._torch_device, self.device = device, wp.device_from_torch(device)
        self._graphs: dict[Hashable, Any] = {}
        self._streams: dict[int, Any] = {}

    def run(self, work: Callable[..., None], *args: Hashable) -> None:
        """Does `work(*args)`, which must be Warp calls alone, on arrays that never move."""
        # Keyed by name: a bound method would keep its backend, and the engine's memory, alive.
        key = (work.__qualname__, *args)
        if key not in self._graphs:
            # Recording runs nothing. It takes Warp's stream, as Torch's default cannot record.
            with wp.ScopedDevice(self.device), wp.ScopedCapture(force_module_load=False) as capture:
                work(*args)
            self._graphs[key] = capture.graph
        wp.capture_launch(self._graphs[key], stream=self._torch_stream())

    def _torch_stream(self) -> Any:
        if not self.device.is_cuda:
            return None
        stream = torch.cuda.current_stream(self._torch_device)
        if stream.cuda_stream not in self._streams:
            self._streams[stream.cuda_stream] = wp.stream_from_torch(stream)
        return self._streams[stream.cuda_stream]
