"""Starts Genesis once for the process, and keeps it away from the process's global state."""

from __future__ import annotations

import contextlib
import logging
import os
import random
import sys
from collections.abc import Iterator

import numpy as np
import torch

from unisim import UnavailableError, UnsupportedError


@contextlib.contextmanager
def started(device: torch.device) -> Iterator[None]:
    """Genesis runs on `device`. Most of its modules can be imported only once it does."""
    # Importing it replaces the exception hook, and making a mesh draws a colour.
    hook, python_state, numpy_state = sys.excepthook, random.getstate(), np.random.get_state()
    try:
        with torch.inference_mode(False), contextlib.redirect_stdout(sys.stderr):
            _start(device)
            yield
    finally:
        sys.excepthook = hook
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def require_default_stream(device: torch.device) -> None:
    """Genesis replays its graphs on the default stream, and only that orders them with Torch."""
    if device.type == "cuda" and torch.cuda.current_stream(device) != torch.cuda.default_stream(
        device
    ):
        raise UnsupportedError(
            "Backend 'genesis' runs on the default CUDA stream. Step and reset it outside"
            " torch.cuda.stream(...)."
        )


def _start(device: torch.device) -> None:
    if device.index:
        raise UnavailableError(
            f"Backend 'genesis' was asked for '{device}', but its compiler always takes the first"
            f" visible GPU. Start this process with CUDA_VISIBLE_DEVICES={device.index}, and use"
            " cuda:0. Under torchrun, 'unilab train' does so for each rank that can read the task."
        )
    os.environ.setdefault("QD_ENABLE_PYBUF", "0")  # Or its compiler wraps `sys.stdout`.
    try:
        import genesis as gs
    except (ImportError, OSError) as error:
        raise UnavailableError(
            f"Genesis is installed, but does not load: {error} It needs the system's GL and X11"
            " libraries even without a display: apt-get install libgl1 libegl1 libx11-6."
        ) from error

    if not gs._initialized:
        on_gpu = device.type == "cuda"
        with torch.cuda.device(device) if on_gpu else contextlib.nullcontext():
            # `gs.gpu` would fall back to the CPU, and a seed would reseed Torch and NumPy.
            gs.init(backend=gs.cuda if on_gpu else gs.cpu, logging_level=logging.ERROR)
    if gs.device != device:
        raise UnavailableError(
            f"Genesis already runs on '{gs.device}' in this process, and can use only one device."
            f" Make the backend for '{device}' in another process."
        )
    if gs.tc_float != torch.float32 or not gs.use_zerocopy:
        raise UnavailableError(
            "Backend 'genesis' needs Genesis in single precision, sharing its memory with Torch."
            " Leave gs.init() to the backend, and do not set GS_ENABLE_ZEROCOPY=0."
        )
