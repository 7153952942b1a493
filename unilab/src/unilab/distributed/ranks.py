"""The processes of a job, and the messages between them. Nothing is pickled."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

import unisim
from unilab.runs.checkpoint import from_bytes, to_bytes


@dataclass
class Ranks:
    """This process's view of its job. By default it is alone, and messages cost nothing.

    Every rank must make the same calls in the same order. A message is what a checkpoint can hold.
    """

    index: int = 0
    size: int = 1
    writer: int = 0
    """The rank that owns the run folder."""
    local_size: int = 1
    """The ranks on this machine."""
    cores: int = field(default_factory=unisim.available_cores)
    """This rank's share."""
    lasting: dist.Store | None = None
    """Values that outlive a restart, if the launcher makes restarts."""

    @property
    def writes(self) -> bool:
        return self.index == self.writer

    def exchange(self, message: Any) -> list[Any]:
        """Every rank's message."""
        if self.size == 1:
            return [message]
        own = _pack(message)
        lengths = [int(length) for length in self._gather(torch.tensor([len(own)]))]
        parts = self._gather(torch.nn.functional.pad(own, (0, max(lengths) - len(own))))
        return [_unpack(part[:length]) for part, length in zip(parts, lengths, strict=True)]

    def highest(self, number: int) -> int:
        return number if self.size == 1 else int(max(self._gather(torch.tensor([number]))))

    def collect(self, message: Any) -> list[Any]:
        """Every rank's message on the writer, and only its own on another rank."""
        if self.writes:
            return [message if rank == self.index else _receive(rank) for rank in range(self.size)]
        _send(message, self.writer)
        return [message]

    def deal(self, messages: Sequence[Any]) -> Any:
        """This rank's message, of the one for each rank that the writer gives."""
        if not self.writes:
            return _receive(self.writer)
        for rank, message in enumerate(messages):
            if rank != self.index:
                _send(message, rank)
        return messages[self.index]

    def average(self, tensors: list[Tensor]) -> None:
        """Replaces each tensor with its mean over the ranks, in one message."""
        if self.size == 1:
            return
        flat = torch.cat([x.reshape(-1) for x in tensors])
        dist.all_reduce(flat)
        parts = flat.div_(self.size).split([x.numel() for x in tensors])
        torch._foreach_copy_(tensors, [p.view_as(x) for p, x in zip(parts, tensors, strict=True)])

    def _gather(self, own: Tensor) -> list[Tensor]:
        parts = [torch.empty_like(own) for _ in range(self.size)]
        dist.all_gather(parts, own)
        return parts


def _pack(message: Any) -> Tensor:
    return torch.frombuffer(bytearray(to_bytes(message)), dtype=torch.uint8)


def _unpack(data: Tensor) -> Any:
    return from_bytes(data.numpy().tobytes())


def _send(message: Any, rank: int) -> None:
    data = _pack(message)
    dist.send(torch.tensor([len(data)]), rank)
    dist.send(data, rank)


def _receive(rank: int) -> Any:
    length = torch.tensor([0])
    dist.recv(length, rank)
    data = torch.empty(int(length), dtype=torch.uint8)
    dist.recv(data, rank)
    return _unpack(data)
