"""SuperDex itself, in double precision. Importing this starts its one context for the process."""

from __future__ import annotations

import contextlib
import importlib
import os
from collections.abc import Iterator
from typing import Any

from unisim import UnavailableError

_PRECISION = "SUPERDEX_PRECISION"


def _start() -> Any:
    # The engine's velocities are differences of positions, which float32 blurs by millimetres a
    # second a few metres from the origin. The first import fixes the precision.
    before, os.environ[_PRECISION] = os.environ.get(_PRECISION), "fp64"
    try:
        physics = importlib.import_module("superdex.physics")
    except ImportError as error:
        raise UnavailableError(
            f"Backend 'superdex' needs superdex-physics[fp64], which does not load: {error}"
        ) from error
    finally:
        del os.environ[_PRECISION]
        if before is not None:
            os.environ[_PRECISION] = before
    if not physics.uses_double_precision():
        raise UnavailableError(
            "Backend 'superdex' needs double precision, and this process has imported SuperDex in"
            f" single. Set {_PRECISION}=fp64."
        )
    if not physics.is_initialized():
        physics.initialize(num_worker_threads=0)  # Threads take whole environments instead.
    return physics


sdp = _start()


@contextlib.contextmanager
def without_warnings() -> Iterator[None]:
    channel = sdp.LogChannel.WARNING
    before = sdp.is_log_channel_enabled(channel)
    sdp.enable_log_channel(channel, False)
    try:
        yield
    finally:
        sdp.enable_log_channel(channel, before)
