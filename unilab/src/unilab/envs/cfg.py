"""The config of a task."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Annotated, Any, cast

from pydantic import Field

from unilab.config import Cfg, Finite, NonNegative, Positive, Size
from unilab.fusion import FusionCfg
from unilab.managers import (
    ActionTermCfg,
    CommandTermCfg,
    CurriculumTermCfg,
    EventTermCfg,
    MetricsTermCfg,
    ObservationGroupCfg,
    RecorderTermCfg,
    RewardTermCfg,
    TerminationTermCfg,
)
from unilab.scene import SceneCfg, SimulationCfg

Seed = Annotated[int, Field(ge=0, lt=2**63)]


@dataclass(kw_only=True)
class ViewerCfg(Cfg):
    """The camera of `unilab play`."""

    lookat: tuple[Finite, Finite, Finite] = (0.0, 0.0, 0.0)
    """Relative to the primary entity's root if that floats, and else in the world."""
    distance: Positive = 3.0
    azimuth: Finite = 90.0
    """In degrees, as is `elevation`."""
    elevation: Finite = -20.0
    width: Size = 640
    """Of a video, in pixels."""
    height: Size = 480


def _default_events() -> dict[str, EventTermCfg | None]:
    # By name, since terms are built on environments and not the other way round.
    name = "reset_scene_to_default"
    return {name: EventTermCfg(func=cast(Any, name), mode="reset")}


@dataclass(kw_only=True)
class ManagerBasedRlEnvCfg(Cfg):
    """Terms run in the order of their dict, and a `None` entry is left out."""

    decimation: Size
    """Physics steps in a control step."""
    scene: SceneCfg
    sim: SimulationCfg = field(default_factory=SimulationCfg)
    viewer: ViewerCfg = field(default_factory=ViewerCfg)
    fusion: FusionCfg = field(default_factory=FusionCfg)
    seed: Seed | None = None
    """Also seeds Torch's global generator, for terms that use it. `None` picks one."""
    episode_length_s: NonNegative = 0.0
    """It ends nothing without a `time_out` term."""
    is_finite_horizon: bool = False
    """The time limit is part of the task, so learners do not bootstrap past it."""
    auto_reset: bool = True
    """If false, the caller resets the rows that end, before the next step."""
    scale_rewards_by_dt: bool = True
    """Multiply rewards by the duration of a step, so that weights are for each second."""
    final_observation_groups: tuple[str, ...] = ()
    """Groups to put in `extras["final_obs"]`: what the rows in `time_outs` saw as they ended.

    Other rows of it mean nothing, and it may be absent from a step in which none timed out.
    """
    expected_warnings: dict[str, str | None] = field(default_factory=dict)
    """The warnings of `unilab check` that the task earns by design, each with the reason."""

    observations: dict[str, ObservationGroupCfg | None] = field(default_factory=dict)
    """Groups of terms by name. Learners read `actor`, and `critic` if there is one."""
    actions: dict[str, ActionTermCfg | None] = field(default_factory=dict)
    """Each term takes the next columns of the action."""
    events: dict[str, EventTermCfg | None] = field(default_factory=_default_events)
    rewards: dict[str, RewardTermCfg | None] = field(default_factory=dict)
    terminations: dict[str, TerminationTermCfg | None] = field(default_factory=dict)
    commands: dict[str, CommandTermCfg | None] = field(default_factory=dict)
    curriculum: dict[str, CurriculumTermCfg | None] = field(default_factory=dict)
    metrics: dict[str, MetricsTermCfg | None] = field(default_factory=dict)
    recorders: dict[str, RecorderTermCfg | None] = field(default_factory=dict)
