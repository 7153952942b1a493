"""A collector in a process of its own, which shares its samples with the learner."""

from __future__ import annotations

import functools
import os
from multiprocessing import reduction
from typing import Any

import torch
import torch.multiprocessing  # It teaches a pipe to send a handle to the GPU's memory.
from torch import Tensor

from unilab.distributed import shared_memory
from unilab.distributed.child import Child, Link
from unilab.distributed.shared_memory import Layout
from unilab.runs.cfg import RunCfg
from unilab.runs.devices import Placement
from unilab.training.collection.collector import Collector, EnvFacts
from unilab.training.collection.replay import RING_SLOTS, groups_of
from unisim import row_mask


def finish_work(device: torch.device) -> None:
    """A message must not overtake the writes that it announces."""
    if device.type == "cuda":
        torch.cuda.current_stream(device).synchronize()


class SharedCollector(Collector):
    """Takes its actions from the ring, and writes what follows to the ring and the replay."""

    ring: dict[str, Tensor]
    replay: dict[str, Tensor]

    def offer(self, turn: int) -> None:
        """Puts the latest observations in the ring."""
        for group, slots in groups_of(self.ring, "obs/").items():
            slots[turn % RING_SLOTS] = self.env.obs_buf[group]
        finish_work(self.env.device)

    def collect(self, turn: int, slot: int) -> None:
        """One step, into one slot of the replay."""
        before, action = self.env.obs_buf, self.ring["actions"][turn % RING_SLOTS]
        state = self.step(action)
        ended = state.terminated | state.time_outs
        found = {"actions": action, "rewards": state.reward, "dones": ended}
        found["terminated"] = ended if self.env.cfg.is_finite_horizon else state.terminated
        for group in self.facts.widths:
            after, final = state.obs[group], state.extras.get("final_obs")
            if final is not None:
                after = torch.where(row_mask(state.time_outs, after), final[group], after)
            found[f"obs/{group}"], found[f"next/{group}"] = before[group], after
        for name, values in found.items():
            self.replay[name][slot] = values
        self.offer(turn + 1)
        if (replay_device := self.replay["rewards"].device) != self.env.device:
            finish_work(replay_device)


class CollectorProcess:
    """The learner's end. A method of `SharedCollector`, called on it, runs in the other process."""

    def __init__(self, cfg: RunCfg, placement: Placement, rank: int = 0) -> None:
        advice = "Go on from the last checkpoint with 'unilab train --resume'."
        self._child = Child("The collector", keeps_output=False, advice=advice)
        self.pid = self._child.pid
        try:
            self._child.import_script()
            self._child.start(_build, cfg, placement, rank)
            self.facts: EnvFacts = self.wait()
        except BaseException:
            self._child.close()
            raise

    def share(self, name: str, layout: Layout, device: torch.device) -> dict[str, Tensor]:
        """New tensors, which the collector holds as its attribute `name`."""
        if device.type == "cuda":
            tensors = {k: torch.zeros(s, dtype=t, device=device) for k, (s, t) in layout.items()}
            finish_work(device)
            self._child.start(_attach, name, None)
            self._child.pipe.send(tensors)
        else:
            with shared_memory.allocate(layout) as file:
                tensors = shared_memory.attach(file.fileno(), layout)
                self._child.start(_attach, name, layout)
                reduction.send_handle(self._child.pipe, file.fileno(), self.pid)
        self.wait()
        return tensors

    def start(self, method: str, *args: Any) -> None:
        """Begins a call, which `wait` ends."""
        self._child.start(_invoke, method, *args)

    def wait(self) -> Any:
        """The result of the call under way. Raises what it raised, or why the collector died."""
        return self._child.wait()

    def __getattr__(self, method: str) -> Any:
        if not callable(getattr(SharedCollector, method, None)):
            raise AttributeError(method)
        return functools.partial(self._call, method)

    def close(self) -> None:
        self._child.close()

    def _call(self, method: str, *args: Any) -> Any:
        self.start(method, *args)
        return self.wait()


def _build(link: Link, cfg: RunCfg, placement: Placement, rank: int) -> EnvFacts:
    torch.set_num_threads(1)
    link.kept = SharedCollector(cfg, placement, rank)
    return link.kept.facts


def _invoke(link: Link, method: str, *args: Any) -> Any:
    return getattr(link.kept, method)(*args)


def _attach(link: Link, name: str, layout: Layout | None) -> None:
    if layout is None:
        setattr(link.kept, name, link.pipe.recv())
        return
    with os.fdopen(reduction.recv_handle(link.pipe), "r+b") as file:
        setattr(link.kept, name, shared_memory.attach(file.fileno(), layout))
