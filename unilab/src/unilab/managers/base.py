"""What all managers share: building, calling, resetting, printing and saving terms."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar, cast

import torch
from torch import Tensor

from unilab.config import Cfg
from unilab.config.state import load_state, save_state
from unilab.errors import ConfigError, blame, blaming
from unilab.rows import rows_for
from unilab.scene import SceneEntityCfg
from unisim import Rows, UnisimError, suggest

if TYPE_CHECKING:
    from unilab.envs import ManagerBasedRlEnv

C = TypeVar("C")
Log = dict[str, Tensor | float]


@dataclass(kw_only=True)
class ManagerTermBaseCfg(Cfg):
    """The base of the configs of terms that are given as a function and its parameters."""

    leading_args: ClassVar[int | None] = 1
    """How many arguments the manager passes before `params`."""

    func: Callable[..., Any]
    """The term: a function, which is called as `func(env, **params)`, or a class.

    A class is built once as `cls(cfg=cfg, env=env)`. The instance replaces this field, and is
    called in the same way. If it has `reset(env_ids)`, that is called when episodes start.
    """
    params: dict[str, Any] = field(default_factory=dict)
    """The keyword arguments of `func`. Each `SceneEntityCfg` among them is resolved first."""


class ManagerTermBase:
    """An optional base for class terms.

    Checkpoints keep a term's `state_dict()` if it has one, and otherwise the tensors and numbers
    among its attributes.
    """

    def __init__(self, cfg: Any, env: ManagerBasedRlEnv) -> None:
        self.cfg, self._env = cfg, env
        self.num_envs, self.device = env.num_envs, env.device


class ManagerBase(Generic[C]):
    """Runs its terms in the order of its config. A `None` entry is left out."""

    kind: ClassVar[str]
    _columns: ClassVar[tuple[str, ...]] = ()
    """The config fields that `str` shows."""
    _stored_state: ClassVar[Mapping[str, str]] = {"terms": "_objects"}

    def __init__(self, cfg: Mapping[str, C | None], env: ManagerBasedRlEnv) -> None:
        self.cfg, self._env = cfg, env
        self.num_envs, self.device = env.num_envs, env.device
        self._cfgs: dict[str, C] = {name: term for name, term in cfg.items() if term is not None}
        self._objects: dict[str, Any] = {}
        """The terms that have state, by name."""
        self._labels = {name: self._label(name) for name in self._cfgs}
        for name, term in self._cfgs.items():
            with blaming(self._label(name)):
                self._build(name, term)

    @property
    def active_terms(self) -> list[str]:
        """The names of the terms, in the order in which they run."""
        return list(self._cfgs)

    @property
    def stateful_terms(self) -> Mapping[str, Any]:
        """The terms that are objects and not functions, by name."""
        return self._objects

    def labelled_terms(self) -> list[tuple[str, Any]]:
        """Each term's function or object, after the label that messages give it."""
        cfgs = cast(dict[str, Any], self._cfgs)
        return [
            (label, self._objects[name] if name in self._objects else cfgs[name].func)
            for name, label in self._labels.items()
        ]

    def get_term_cfg(self, name: str) -> C:
        """Returns the live config of a term. A change to it takes effect at the next call."""
        if name not in self._cfgs:
            hint = suggest(name, self._cfgs)
            raise ConfigError(f"There is no {self.kind.lower()} term '{name}'. {hint}")
        return self._cfgs[name]

    def reset(self, env_ids: Rows = None) -> Log:
        """Starts an episode in `env_ids`, and returns what to log of the one that ended."""
        mask = self._env.mask(env_ids)
        log = self._end_episode(mask)
        for name, term in self._objects.items():
            if hasattr(term, "reset") and (rows := rows_for(term.reset, mask)) is not None:
                self._env.rng.scope = f"{self._labels[name]} reset"
                term.reset(env_ids=rows)
        return log

    def state_dict(self) -> dict[str, Any]:
        """The manager's tensors and its terms'. The environment saves the configs."""
        return save_state(self)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        load_state(self, state, self.device)

    def __str__(self) -> str:
        rows = [("term", *self._columns)]
        rows += [(n, *(str(getattr(c, k)) for k in self._columns)) for n, c in self._cfgs.items()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        return "\n  ".join([f"{self.kind} manager", *lines])

    def _label(self, name: str) -> str:
        return f"{self.kind} '{name}'"

    def _build(self, name: str, cfg: Any) -> None:
        for value in cfg.params.values():
            if isinstance(value, SceneEntityCfg):
                value.resolve(self._env.scene)
        func: Any = cfg.func
        if isinstance(cfg.func, type):
            self._env.rng.scope = self._label(name)
            cfg.func = func(cfg=cfg, env=self._env)
        if not inspect.isroutine(cfg.func):
            self._objects[name] = cfg.func

    def _end_episode(self, mask: Tensor) -> Log:
        return {}

    def _call(self, name: str, cfg: Any, *args: Any) -> Any:
        env = self._env
        env.rng.scope = label = self._labels[name]
        try:
            return cfg.func(env, *args, **cfg.params)
        except UnisimError as error:
            raise blame(error, label) from None

    def _call_each(self, names: Iterable[str]) -> list[Any]:
        """What `_call` gives for each of the terms, which take no other argument."""
        env, values = self._env, []
        rng, labels, cfgs = env.rng, self._labels, cast(dict[str, Any], self._cfgs)
        try:
            for name in names:
                rng.scope, cfg = labels[name], cfgs[name]
                values.append(cfg.func(env, **cfg.params))
        except UnisimError as error:
            raise blame(error, labels[name]) from None
        return values

    def _stack(self, names: Collection[str], dtype: torch.dtype = torch.float32) -> Tensor:
        """Calls terms that give one value for each environment. Returns `(terms, num_envs)`."""
        if not names:
            return torch.zeros(0, self.num_envs, dtype=dtype, device=self.device)
        values = self._call_each(names)
        try:
            stacked = torch.stack(values)
        except (TypeError, RuntimeError):
            self._check_shapes(names, values)
            raise
        if stacked.shape != (len(values), self.num_envs):
            self._check_shapes(names, values)
        return stacked if stacked.dtype == dtype else stacked.to(dtype)

    def _check_shapes(self, names: Iterable[str], values: Sequence[Any]) -> None:
        for name, value in zip(names, values, strict=True):
            if not isinstance(value, Tensor) or value.shape != (self.num_envs,):
                got = tuple(value.shape) if isinstance(value, Tensor) else type(value).__name__
                raise ConfigError(
                    f"{self._label(name)} must return a tensor of shape ({self.num_envs},), one"
                    f" value for each environment, but gave {got}."
                )

    def _by_term(self, values: Tensor) -> dict[str, Tensor]:
        """Views of `values`, whose first dimension runs over the terms."""
        return dict(zip(self._cfgs, values, strict=True))

    def _log(self, prefix: str, values: Tensor) -> Log:
        return dict(zip(log_keys(prefix, *self._cfgs), values.unbind(), strict=True))


@functools.cache
def log_keys(prefix: str, *names: str) -> list[str]:
    return [f"{prefix}/{name}" for name in names]
