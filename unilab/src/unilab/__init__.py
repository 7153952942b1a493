"""Write a robot-learning task once, then train and check it on any physics engine.

Names load on first use, so that importing this package, and `unilab --help`, take no time.
"""

from __future__ import annotations

import importlib
from typing import Any

from unilab._install_check import require_own_unisim

require_own_unisim()

__version__ = "0.1.0+core"

_EXPORTS = {
    "unilab.envs": (
        "EnvFactory",
        "ManagerBasedRlEnv",
        "ManagerBasedRlEnvCfg",
        "ManagerRng",
        "TorchEnv",
        "TorchEnvState",
        "ViewerCfg",
        "list_tasks",
        "make_manager_based_rl_env",
        "register_task",
    ),
    "unilab.errors": ("ConfigError", "RunError", "UnilabError"),
    "unilab.fusion": ("FusedComponentCfg", "FusionCfg", "fusable"),
    "unilab.gymnasium_view": ("GymnasiumVectorEnv",),
    "unilab.managers": (
        "ActionTerm",
        "ActionTermCfg",
        "CommandTerm",
        "CommandTermCfg",
        "ConstantNoiseCfg",
        "CurriculumTermCfg",
        "EventTermCfg",
        "GaussianNoiseCfg",
        "ManagerTermBase",
        "ManagerTermBaseCfg",
        "MetricsTermCfg",
        "NoiseCfg",
        "NoiseModelWithAdditiveBiasCfg",
        "ObservationGroupCfg",
        "ObservationTermCfg",
        "RecorderTerm",
        "RecorderTermCfg",
        "RewardTermCfg",
        "TerminationTermCfg",
        "UniformNoiseCfg",
        "requires_model_fields",
    ),
    "unilab.motion": ("MotionClip", "MotionLoader", "Skeleton"),
    "unilab.rows": ("accepts_mask",),
    "unilab.scene": (
        "ActuatorCfg",
        "BuiltinMotorActuatorCfg",
        "BuiltinPositionActuatorCfg",
        "BuiltinSensor",
        "BuiltinSensorCfg",
        "BuiltinVelocityActuatorCfg",
        "CollisionCfg",
        "ContactMatch",
        "ContactSensor",
        "ContactSensorCfg",
        "DcMotorActuatorCfg",
        "Entity",
        "EntityArticulationInfoCfg",
        "EntityCfg",
        "EntityData",
        "EntityScene",
        "EntityVariantCfg",
        "FlatTerrainCfg",
        "GridPatternCfg",
        "IdealPdActuatorCfg",
        "InitialStateCfg",
        "NoiseTerrainCfg",
        "ObjRef",
        "RayCastSensor",
        "RayCastSensorCfg",
        "ResetStateTransaction",
        "RingPatternCfg",
        "SceneCfg",
        "SceneEntityCfg",
        "Simulation",
        "SimulationCfg",
        "SlopeTerrainCfg",
        "StairsTerrainCfg",
        "SubTerrainCfg",
        "TerrainCfg",
        "TerrainGeneratorCfg",
        "TerrainHeightSensor",
        "TerrainHeightSensorCfg",
        "WaveTerrainCfg",
        "XmlActuatorCfg",
    ),
    "unilab.runs.cfg": ("FlashSacCfg", "PpoCfg", "RunCfg", "TrainingCfg"),
    "unilab.runs.compose": ("load_run", "load_task"),
    "unilab.evaluation.crosscheck": ("crosscheck",),
    "unilab.evaluation.evaluate": ("evaluate",),
    "unilab.deploy.export": ("export",),
    "unilab.training.loop": ("TrainResult",),
    "unilab.training.train": ("resume", "train"),
    "unilab.training.trained": ("TrainedRun",),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "mdp":
        return importlib.import_module("unilab.mdp")
    if name not in _HOMES:
        raise AttributeError(f"module 'unilab' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "mdp"]
