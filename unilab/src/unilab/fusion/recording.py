"""One recorded step: its tape, the host's work that feeds it, and how its results come out."""

from __future__ import annotations

import collections
import sys
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from unilab.fusion.capturable import is_library
from unilab.fusion.tape import Tape
from unisim import StepCapture

if TYPE_CHECKING:
    from unilab.envs import ManagerBasedRlEnv


class StepRecording:
    """What differs from step to step is made on the host, and copied into the tape's inputs.

    That is the action, the random samples and the rewards' weights. The host also counts the step,
    and runs the curricula that touch no tensor. So a replay samples what the plain step would.
    """

    def __init__(self, env: ManagerBasedRlEnv, capture: StepCapture) -> None:
        self._env, self._capture = env, capture
        self.tape = Tape(env.device, self._origin)
        self._host_calls: list[tuple[Any, Callable[[], Any], Tensor | None]] = []
        self._launch: Callable[[], None] = self.tape.replay

    def record(self, step: Callable[[], Any]) -> None:
        """Runs `step`, and keeps the tree of tensors and numbers that it returns."""
        env = self._env
        env.sim.transaction.invalidate()
        env.rng._through = self.host_input
        try:
            with self._capture.noting(self.tape.add_launch), self.tape.recording():
                self._pack(step())
        finally:
            env.rng._through = None
        env.sim.transaction.invalidate()
        self._last_bookmark = env.rng._bookmark()

    def capture(self) -> None:
        self._launch = self._capture.capture(self.tape.replay)

    def replay(self) -> None:
        rng = self._env.rng
        # One operation copies many tensors, if they have one type.
        copies: dict[torch.dtype, Any] = collections.defaultdict(lambda: ([], []))
        for bookmark, call, buffer in self._host_calls:
            rng._return_to(bookmark)
            values = call()
            if buffer is not None:
                copies[buffer.dtype][0].append(buffer)
                copies[buffer.dtype][1].append(values)
        rng._return_to(self._last_bookmark)
        for buffers, sources in copies.values():
            torch._foreach_copy_(buffers, sources)
        self._launch()
        self._env.sim.transaction.invalidate()

    def results(self) -> Any:
        """What `step` returned, in new tensors with the values of the last replay."""
        leaves = list(self.numbers)
        for places, stacked in self._stacks:
            for place, x in zip(places, stacked.clone().unbind(), strict=True):
                leaves[place] = x
        return pytree.tree_unflatten(leaves, self._structure)

    def host_input(self, make: Callable[[], Tensor], name: Hashable = None) -> Tensor:
        """`make()`, which is called again before each replay. `name` must never change."""
        if not self.tape.is_recording:
            return make()
        bookmark = self._env.rng._bookmark()
        through, self._env.rng._through = self._env.rng._through, None
        with self.tape.paused():
            buffer = make().clone()
        self._env.rng._through = through
        self._host_calls.append((bookmark, make, buffer))
        self.tape.add_input(buffer, name)
        return buffer

    def host_work(self, work: Callable[[], None]) -> None:
        """Calls `work`. If it touches no tensor, it is called again before each replay."""
        bookmark, entries, faults = self._env.rng._bookmark(), len(self.tape), len(self.tape.faults)
        work()
        if len(self.tape) == entries:
            del self.tape.faults[faults:]
            self._host_calls.append((bookmark, work, None))

    def _pack(self, results: Any) -> None:
        """Stacks the tensors that are alike, so that few operations copy them all."""
        leaves, self._structure = pytree.tree_flatten(results)
        self.numbers = [None if isinstance(leaf, Tensor) else leaf for leaf in leaves]
        """The results that are not tensors, which a replay cannot renew."""
        alike = collections.defaultdict(list)
        for place, leaf in enumerate(leaves):
            if isinstance(leaf, Tensor):
                alike[leaf.dtype, leaf.shape, leaf.device].append(place)
        self._stacks = [(at, torch.stack([leaves[i] for i in at])) for at in alike.values()]

    def _origin(self) -> str:
        """The term that is running, with the line of the user's code if there is one."""
        frame: Any = sys._getframe()
        line = ""
        while frame is not None and frame.f_code is not StepRecording.record.__code__:
            if not is_library(frame.f_code.co_filename):
                line = f" ({frame.f_code.co_filename}:{frame.f_lineno})"
            frame = frame.f_back
        return self._env.rng.scope + line
