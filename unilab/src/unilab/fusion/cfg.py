"""What a task says about fusion."""

from __future__ import annotations

import typing
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from unilab.config import Cfg
from unilab.errors import ConfigError

F = TypeVar("F")
Component = Literal[
    "actions", "terminations", "rewards", "intervals", "reset", "commands", "observations"
]


def fusable(term: F) -> F:
    """Marks a function or class of your own as safe to compile.

    It is traced once, and its Python never runs again. So it must read only tensors and its
    parameters, keep state only by editing tensors in place, sample only from `env.rng`, take
    `env_ids` as a mask, and never branch on a tensor's value.
    """
    term.fusable = term  # type: ignore[attr-defined]  # Itself, so that no subclass inherits it.
    return term


def is_fusable(term: Any) -> bool:
    kind = term if isinstance(term, type) or hasattr(term, "__code__") else type(term)
    mark = getattr(term, "fusable", None)
    return mark is kind or (kind.__module__.startswith("unilab.") and mark is not False)


@dataclass(kw_only=True)
class FusedComponentCfg(Cfg):
    """A hand-written function that replaces several terms, and reads their live configs."""

    func: Callable[..., Any]
    """The function.

    For `rewards`, `func(env)` returns a list of every term's unweighted value. For
    `observations/GROUP`, it returns every term's raw value. For `reset`, `func(env, mask)` does
    what the reset events do.
    """
    fingerprint: str
    """A hash of the functions, order and ids of the terms that it replaces.

    A wrong one is refused, and the message gives the right one.
    """


@dataclass(kw_only=True)
class FusionCfg(Cfg):
    """How the terms of a step are fused, so that it takes fewer Torch operations."""

    mode: Literal["plain", "compiled", "handwritten", "graph"] = "plain"
    """`plain` runs each term as it is written.

    `compiled` turns the terms into a few kernels, and needs a C++ compiler. `handwritten` uses the
    task's own fused functions. `graph` replays the whole step as one CUDA graph, on MJWarp. It is
    Not run on a GPU.
    """
    compiled: tuple[Component, ...] = typing.get_args(Component)
    """The parts of a step that the mode `compiled` compiles."""
    handwritten: dict[str, FusedComponentCfg | None] = field(default_factory=dict)
    """The fused functions, by what each replaces: `rewards`, `reset` or `observations/GROUP`."""

    def validate(self) -> None:
        if self.mode == "handwritten" and not any(self.handwritten.values()):
            raise ConfigError("The task has no hand-written component. Use the mode 'compiled'.")
