"""`StepCapture`: lets a caller put the engine's work into one graph with its own."""

from __future__ import annotations

import abc
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager

Launch = Callable[[], None]


class StepCapture(abc.ABC):
    """Get it from `SimBackend.bind_step_capture`.

    A step or a commit of such a backend is Torch operations and launches of the engine, on memory
    that never moves. A caller that repeats both kinds in order has repeated the step or the commit.
    """

    @property
    @abc.abstractmethod
    def key(self) -> Hashable:
        """It changes when the same calls would do other work, as when a view is bound."""

    @abc.abstractmethod
    def noting(self, note: Callable[[Hashable, Launch], None]) -> AbstractContextManager[None]:
        """In the block, `note` gets the name of each launch, and a function that repeats it.

        Overflow is left for `SimBackend.check_health`.
        """

    @abc.abstractmethod
    def capture(self, work: Launch) -> Launch:
        """Returns a function that does what `work` does: on CUDA, by launching one graph.

        `work` may call such functions and Torch operations that neither wait nor sample.
        """
