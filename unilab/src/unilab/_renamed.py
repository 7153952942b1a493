"""The classes that have another name here than in mjlab."""

from __future__ import annotations

RENAMED = {
    "TerrainGenerator": "TerrainGeneratorCfg",
    "MujocoCfg": "SimulationCfg",
    "ViewerConfig": "ViewerCfg",
    "RewardCurriculumStage": "mdp.RewardStage",
    "TerminationCurriculumStage": "mdp.TerminationStage",
    "RslRlOnPolicyRunnerCfg": "RunCfg",
    "RslRlPpoAlgorithmCfg": "PpoCfg",
    "RslRlModelCfg": "PpoCfg",
}


def refuse_mjlab_name(name: str) -> None:
    """Raises an `ImportError`, since `from unilab import` would hide an `AttributeError`'s text."""
    if name in RENAMED:
        raise ImportError(
            f"mjlab's {name} is unilab.{RENAMED[name]} here. docs/mjlab.md says how they differ."
        )
