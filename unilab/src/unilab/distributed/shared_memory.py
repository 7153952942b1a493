"""Tensors that two processes share, in memory with no name, which ends with its last user."""

from __future__ import annotations

import math
import mmap
import os
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import torch
from torch import Tensor

from unisim import anonymous_file

Layout = Mapping[str, tuple[tuple[int, ...], torch.dtype]]
"""The shape and type of each tensor."""

_ALIGNMENT = 64


def _padded(shape: tuple[int, ...], dtype: torch.dtype) -> int:
    return -(-math.prod(shape) * dtype.itemsize // _ALIGNMENT) * _ALIGNMENT


def size_of(layout: Layout) -> int:
    """In bytes."""
    return sum(_padded(*entry) for entry in layout.values())


def allocate(layout: Layout) -> BinaryIO:
    """A file of zeroed memory, for `attach`. The caller closes it."""
    file = anonymous_file()
    file.truncate(size_of(layout))
    return file


def attach(descriptor: int, layout: Layout) -> dict[str, Tensor]:
    """The tensors, which keep the memory alive once the descriptor is closed."""
    memory, tensors, offset = mmap.mmap(descriptor, size_of(layout)), {}, 0
    for name, (shape, dtype) in layout.items():
        flat = torch.frombuffer(memory, dtype=dtype, count=math.prod(shape), offset=offset)
        tensors[name], offset = flat.view(shape), offset + _padded(shape, dtype)
    return tensors


def available_bytes() -> int:
    """The memory that this process could still take, within its container's limit."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    if (meminfo := Path("/proc/meminfo")).exists():
        limits.append(int(meminfo.read_text().partition("MemAvailable:")[2].split()[0]) * 1024)
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        path = Path("/sys/fs/cgroup", name)
        if path.exists() and (text := path.read_text().strip()).isdigit():
            limits.append(int(text))
    return min(limits)
