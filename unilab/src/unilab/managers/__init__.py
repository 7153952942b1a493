"""The nine managers, and the configs of their terms."""

from unilab.managers.action import ActionManager, ActionTerm, ActionTermCfg
from unilab.managers.base import ManagerTermBase, ManagerTermBaseCfg
from unilab.managers.command import CommandManager, CommandTerm, CommandTermCfg
from unilab.managers.curriculum import CurriculumManager, CurriculumTermCfg
from unilab.managers.event import EventManager, EventTermCfg, requires_model_fields
from unilab.managers.metrics import MetricsManager, MetricsTermCfg
from unilab.managers.noise import (
    ConstantNoiseCfg,
    GaussianNoiseCfg,
    NoiseCfg,
    NoiseModelWithAdditiveBiasCfg,
    UniformNoiseCfg,
)
from unilab.managers.null import (
    NullActionManager,
    NullCommandManager,
    NullCurriculumManager,
    NullEventManager,
    NullMetricsManager,
    NullObservationManager,
    NullRecorderManager,
    NullRewardManager,
    NullTerminationManager,
)
from unilab.managers.observation import ObservationManager
from unilab.managers.observation_cfg import ObservationGroupCfg, ObservationTermCfg
from unilab.managers.recorder import RecorderManager, RecorderTerm, RecorderTermCfg
from unilab.managers.reward import RewardManager, RewardTermCfg
from unilab.managers.termination import TerminationManager, TerminationTermCfg
from unilab.scene import SceneEntityCfg
