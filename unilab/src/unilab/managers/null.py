"""The managers that an empty config gets. Each keeps its parent's interface."""

from __future__ import annotations

from typing import Any

from unilab.managers.action import ActionManager
from unilab.managers.base import Log
from unilab.managers.command import CommandManager
from unilab.managers.curriculum import CurriculumManager
from unilab.managers.event import EventManager
from unilab.managers.metrics import MetricsManager
from unilab.managers.observation import ObservationManager
from unilab.managers.recorder import RecorderManager
from unilab.managers.reward import RewardManager
from unilab.managers.termination import TerminationManager
from unisim import Rows


class _Null:
    def reset(self, env_ids: Rows = None) -> Log:
        return {}


class NullActionManager(_Null, ActionManager):
    """Takes actions of width zero."""


class NullObservationManager(_Null, ObservationManager):
    """Gives no groups."""


class NullRewardManager(_Null, RewardManager):
    """Gives a reward of zero."""


class NullTerminationManager(_Null, TerminationManager):
    """Ends only the environments that diverge."""


class NullEventManager(_Null, EventManager):
    """Writes nothing, so an episode starts at the default state."""


class NullCurriculumManager(_Null, CurriculumManager):
    """Changes nothing."""


class NullRecorderManager(_Null, RecorderManager):
    """Records nothing."""


class NullMetricsManager(_Null, MetricsManager):
    """Measures nothing."""

    def compute(self) -> None:
        pass


class NullCommandManager(_Null, CommandManager):
    """Answers `None`, so that a term can ask whether there is a command."""

    def get_term(self, name: str) -> Any:
        return None

    def get_command(self, name: str) -> Any:
        return None
