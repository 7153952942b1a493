"""A collector in a process of its own. Either side notices at once when the other dies."""

from __future__ import annotations

import contextlib
import functools
import multiprocessing.connection
import os
import pickle
import signal
import sys
import threading
import traceback
from multiprocessing import reduction
from multiprocessing.connection import Connection
from typing import Any

import torch
import torch.multiprocessing
from torch import Tensor

from unilab.distributed import shared_memory
from unilab.distributed.placement import Placement
from unilab.distributed.shared_memory import Layout
from unilab.errors import ConfigError, RunError
from unilab.runs.cfg import RunCfg
from unilab.training.collection.collector import Collector, EnvFacts
from unilab.training.collection.replay import RING_SLOTS, groups_of
from unisim import UnisimError, row_mask

_GRACE_SECONDS = 5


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


class CollectorProcess:
    """The learner's end. A method of `SharedCollector`, called on it, runs in the other process."""

    def __init__(self, cfg: RunCfg, placement: Placement, rank: int = 0) -> None:
        try:
            setup = pickle.dumps((cfg, placement, rank))
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise ConfigError(
                f"The task cannot be sent to the collector's process: {error}. Define its terms at"
                " the top level of a module."
            ) from None
        context = torch.multiprocessing.get_context("spawn")
        self._pipe, other_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(other_end, setup), daemon=True)
        self._process.start()
        other_end.close()
        self.pid = self._process.pid
        try:
            self.facts: EnvFacts = self.wait()
        except BaseException:
            self.close()
            raise

    def share(self, name: str, layout: Layout, device: torch.device) -> dict[str, Tensor]:
        """New tensors, which the collector holds as its attribute `name`."""
        if device.type == "cuda":
            tensors = {k: torch.zeros(s, dtype=t, device=device) for k, (s, t) in layout.items()}
            finish_work(device)
            self.start("share", name, None)
            self._pipe.send(tensors)  # Torch sends a handle to the GPU's memory.
        else:
            descriptor = shared_memory.allocate(layout)
            try:
                tensors = shared_memory.attach(descriptor, layout)
                self.start("share", name, layout)
                reduction.send_handle(self._pipe, descriptor, self.pid)
            finally:
                os.close(descriptor)
        self.wait()
        return tensors

    def start(self, method: str, *args: Any) -> None:
        """Begins a call, which `wait` ends."""
        with contextlib.suppress(OSError):  # `wait` says why the collector is gone.
            _send(self._pipe, (method, args))

    def wait(self) -> Any:
        """The result of the call under way. Raises what it raised, or why the collector died."""
        multiprocessing.connection.wait([self._pipe, self._process.sentinel])
        reply = None
        with contextlib.suppress(EOFError, OSError):
            reply = self._pipe.recv() if self._pipe.poll() else None
        if reply is None:
            self._process.join(_GRACE_SECONDS)
            raise RunError(f"The collector {_describe_exit(self._process.exitcode)}")
        result, error = reply
        if error is not None:
            raise error
        return result

    def __getattr__(self, method: str) -> Any:
        if not callable(getattr(SharedCollector, method, None)):
            raise AttributeError(method)
        return functools.partial(self._call, method)

    def close(self) -> None:
        self.start("close")
        self._process.join(_GRACE_SECONDS)
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _call(self, method: str, *args: Any) -> Any:
        self.start(method, *args)
        return self.wait()


def _describe_exit(code: int | None) -> str:
    advice = "Go on from the last checkpoint with 'unilab train --resume'."
    if code is None or code >= 0:
        return f"exited with status {code}, for a reason that it printed above. {advice}"
    hint = ", as happens when memory runs out" if -code == signal.SIGKILL else ""
    return f"was killed by {signal.Signals(-code).name}{hint}. {advice}"


def _send(pipe: Connection, message: Any) -> None:
    # Not `pipe.send`, which would move every tensor into shared memory of its own.
    pipe.send_bytes(pickle.dumps(message))


def _leave_with_the_learner() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    with contextlib.suppress(OSError):
        print("error: The learner has died, so the collector stops.", file=sys.stderr, flush=True)
    os._exit(1)


def _end_soon(number: int, frame: object) -> None:
    """A scheduler signals both processes, and the learner needs the collector for a checkpoint."""
    signal.signal(number, signal.SIG_DFL)
    timer = threading.Timer(_GRACE_SECONDS, os.kill, (os.getpid(), number))
    timer.daemon = True
    timer.start()


def _serve(pipe: Connection, setup: bytes) -> None:
    os.setsid()  # Signals from the terminal are for the learner.
    signal.signal(signal.SIGTERM, _end_soon)
    watcher = threading.Thread(target=_leave_with_the_learner, daemon=True)
    watcher.start()
    torch.set_num_threads(1)
    collector: Any = None
    method = ""
    args: tuple[Any, ...] = ()
    while True:
        result = error = None
        try:
            if not method:
                collector = SharedCollector(*pickle.loads(setup))
                result = collector.facts
            elif method == "share":
                setattr(collector, args[0], _receive(pipe, args[1]))
            elif collector is not None:
                result = getattr(collector, method)(*args)
        except UnisimError as ours:
            error = ours
        except Exception as other:
            place = traceback.extract_tb(other.__traceback__)[-1]
            error = RunError(
                f"The collector failed in {place.name} ({place.filename}, line {place.lineno}):"
                f" {type(other).__name__}: {other}"
            )
        if method == "close":
            return
        try:
            _send(pipe, (result, error))
            method, args = pipe.recv()
        except (EOFError, OSError):
            watcher.join(_GRACE_SECONDS)
            return


def _receive(pipe: Connection, layout: Layout | None) -> Any:
    if layout is None:
        return pipe.recv()
    descriptor = reduction.recv_handle(pipe)
    try:
        return shared_memory.attach(descriptor, layout)
    finally:
        os.close(descriptor)
