"""One compiled part of a step, and what ties its kernel to a live environment."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from torch import Tensor

from unilab.config import Cfg
from unilab.fusion import kernels
from unilab.fusion.cfg import is_fusable

if TYPE_CHECKING:
    from unilab.envs import ManagerBasedRlEnv

Work = Callable[..., dict[str, Tensor]]
"""Takes tensors, and gives tensors by name. It may also edit them in place, sample and stage."""


class CompiledComponent:
    """Does what `work` does. Building it leaves the environment as it was.

    The kernel's inputs are the arguments, the staged writes, the samples, and any other tensors
    `work` reached. Those are looked up where they were found at each call, in case one is replaced.
    """

    def __init__(self, env: ManagerBasedRlEnv, work: Work, args: Sequence[Tensor]) -> None:
        self._env, transaction = env, env.sim.transaction
        staged = transaction.peek()
        # A first run binds views and makes constants, which must not be part of the graph.
        with _undone(env), env.rng.recorded() as self._samples:
            work(*args)
        first, last = len(args), len(args) + len(staged)

        def flat(*inputs: Tensor) -> list[Tensor]:
            transaction.adopt(
                {k: x.clone() for k, x in zip(staged, inputs[first:last], strict=True)}
            )
            before = {key: (x, x._version) for key, x in transaction.peek().items()}
            with env.rng.given(inputs[last:]):
                results = work(*inputs[:first])
            writes = {
                key: x
                for key, x in transaction.peek().items()
                if key not in before or before[key][0] is not x or before[key][1] != x._version
            }
            self._results, self._writes = list(results), list(writes)
            return [*results.values(), *writes.values()]

        with _undone(env):
            inputs = [*args, *staged.values(), *env.rng.repeat(self._samples)]
            module, used = kernels.trace(flat, inputs)
        homes = {id(owner[key]): (owner, key) for owner, key in _tensors(env, set())}
        places = [homes.get(id(tensor), (used, i)) for i, tensor in enumerate(used)]
        self._owners, self._keys = [p[0] for p in places], [p[1] for p in places]
        self._kernel = kernels.compile_graph(module, [*inputs, *used])

    def __call__(self, args: Sequence[Tensor], staged: dict[str, Tensor]) -> dict[str, Tensor]:
        env, used = self._env, map(operator.getitem, self._owners, self._keys)
        outputs = self._kernel(*args, *staged.values(), *env.rng.repeat(self._samples), *used)
        if self._writes:
            writes = zip(self._writes, outputs[len(self._results) :], strict=True)
            env.sim.transaction.adopt(staged | dict(writes))
        return dict(zip(self._results, outputs, strict=False))


def _tensors(node: Any, seen: set[int]) -> Iterator[tuple[Any, Any]]:
    """Each place in the environment that holds a tensor, as a container and a key."""
    if id(node) in seen or isinstance(node, Cfg):
        return
    seen.add(id(node))
    if not isinstance(node, dict | list):
        ours = hasattr(node, "__dict__") and is_fusable(node)
        if not ours or type(node).__module__.startswith("unilab.fusion"):
            return
        node = vars(node)
    for key, item in list(node.items() if isinstance(node, dict) else enumerate(node)):
        if isinstance(item, Tensor):
            yield node, key
        else:
            yield from _tensors(item, seen)


@contextlib.contextmanager
def _undone(env: ManagerBasedRlEnv) -> Iterator[None]:
    """Runs a block on the path that never reads a value, and takes back what it changed."""
    sim, rng = env.sim, env.rng.state_dict()
    found = [owner[key] for owner, key in _tensors(env, set())]
    saved = [(tensor, tensor._version, tensor.clone()) for tensor in found]
    staged, may_wait, sim.may_wait = sim.transaction.peek(), sim.may_wait, False
    sim.transaction.adopt({key: tensor.clone() for key, tensor in staged.items()})
    try:
        yield
    finally:
        sim.may_wait = may_wait
        sim.transaction.adopt(staged)
        env.rng.load_state_dict(rng)
        for tensor, version, values in saved:
            if tensor._version != version:
                tensor.copy_(values)
