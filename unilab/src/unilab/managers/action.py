"""The action manager: splits the policy's output among terms, which set targets."""

from __future__ import annotations

import abc
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor

from unilab.config import Cfg, Limits
from unilab.errors import ConfigError
from unilab.managers.base import Log, ManagerBase, ManagerTermBase

if TYPE_CHECKING:
    from unilab.envs import ManagerBasedRlEnv


@dataclass(kw_only=True)
class ActionTermCfg(Cfg, abc.ABC):
    """The base of the configs of action terms. A subclass implements `build`."""

    entity_name: str
    """The name of the entity that the action controls."""
    clip: dict[str, Limits] | None = None
    """The bounds of the processed action, by name pattern."""

    @abc.abstractmethod
    def build(self, env: ManagerBasedRlEnv) -> ActionTerm:
        """Makes the term. It is called once, when the environment is built."""


class ActionTerm(ManagerTermBase, abc.ABC):
    """The base of action terms, which turn part of the policy's output into actuator targets.

    A subclass finds its entity as `self._entity`, and its config as `self.cfg`.
    """

    def __init__(self, cfg: ActionTermCfg, env: ManagerBasedRlEnv) -> None:
        super().__init__(cfg, env)
        self._entity = env.scene.entity(cfg.entity_name)

    @property
    @abc.abstractmethod
    def action_dim(self) -> int:
        """The number of columns of the action that this term takes."""

    @property
    @abc.abstractmethod
    def raw_action(self) -> Tensor:
        """This term's part of the last action as the policy gave it, `(num_envs, action_dim)`."""

    @abc.abstractmethod
    def process_actions(self, actions: Tensor) -> None:
        """Takes this term's `(num_envs, action_dim)` part, once for each control step."""

    @abc.abstractmethod
    def apply_actions(self) -> None:
        """Sets the entity's targets. It is called before each physics step."""


def once_per_step(apply_actions: Any) -> Any:
    """Marks an `apply_actions` that would set the same targets at every substep.

    If all are marked, the substeps of a control step run in one call to the engine.
    """
    apply_actions.once_per_step = True
    return apply_actions


class ActionManager(ManagerBase[ActionTermCfg]):
    """Splits the action among the terms.

    `action`, `prev_action` and `prev_prev_action` are the last three raw actions, each of the shape
    `(num_envs, total_action_dim)`.
    """

    kind = "Action"
    _columns = ("entity_name",)
    _stored_state: ClassVar = {"history": "_history"}

    def __init__(self, cfg: Mapping[str, ActionTermCfg | None], env: ManagerBasedRlEnv) -> None:
        super().__init__(cfg, env)
        self.action_term_dim = [term.action_dim for term in self._objects.values()]
        self.total_action_dim = sum(self.action_term_dim)
        self.needs_substeps = not all(
            hasattr(term.apply_actions, "once_per_step") for term in self._objects.values()
        )
        self._history = torch.zeros(3, self.num_envs, self.total_action_dim, device=self.device)
        self.action, self.prev_action, self.prev_prev_action = self._history

    def get_term(self, name: str) -> ActionTerm:
        """Returns the action term of this name."""
        self.get_term_cfg(name)
        return self._objects[name]

    def check(self, action: Tensor) -> None:
        """Raises unless `action` can be processed."""
        if not isinstance(action, Tensor) or action.shape != self.action.shape:
            got = tuple(action.shape) if isinstance(action, Tensor) else type(action).__name__
            raise ConfigError(
                f"An action must be a tensor of shape {tuple(self.action.shape)} (environments,"
                f" then the terms {', '.join(self._cfgs)}), not {got}."
            )

    def process_action(self, action: Tensor) -> None:
        self.prev_prev_action.copy_(self.prev_action)
        self.prev_action.copy_(self.action)
        self.action.copy_(action)
        parts: Sequence[Tensor] = [self.action.clone()]
        if len(self._objects) != 1:
            parts = parts[0].split(self.action_term_dim, dim=1)
        for (name, term), part in zip(self._objects.items(), parts, strict=True):
            self._env.rng.scope = self._labels[name]
            term.process_actions(part)

    def apply_action(self) -> None:
        for name, term in self._objects.items():
            self._env.rng.scope = self._labels[name]
            term.apply_actions()

    def _build(self, name: str, cfg: ActionTermCfg) -> None:
        self._objects[name] = cfg.build(self._env)

    def _end_episode(self, mask: Tensor) -> Log:
        self._history.masked_fill_(mask.unsqueeze(1), 0)
        return {}
