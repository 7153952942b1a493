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
    """The camera of `unilab play` and of `render()`."""

    lookat: tuple[Finite, Finite, Finite] = (0.0, 0.0, 0.0)
    """The point that the camera looks at, in metres.

    It is relative to the root of the primary entity if that has a floating base, and otherwise in
    the world frame.
    """
    distance: Positive = 3.0
    """The distance from the camera to that point, in metres."""
    azimuth: Finite = 90.0
    """The camera's angle about the vertical axis, in degrees."""
    elevation: Finite = -20.0
    """The camera's pitch, in degrees. A negative value looks down."""
    width: Size = 640
    """The width of a video or an image, in pixels."""
    height: Size = 480
    """The height of a video or an image, in pixels."""


def _default_events() -> dict[str, EventTermCfg | None]:
    # By name, since terms are built on environments and not the other way round.
    name = "reset_scene_to_default"
    return {name: EventTermCfg(func=cast(Any, name), mode="reset")}


@dataclass(kw_only=True)
class ManagerBasedRlEnvCfg(Cfg):
    """The config of a task. Terms run in the order of their dict, and `None` leaves one out."""

    decimation: Size
    """The number of physics steps in one control step."""
    scene: SceneCfg
    """The entities, terrain and sensors, and the number of environments."""
    sim: SimulationCfg = field(default_factory=SimulationCfg)
    """The physics engine and its solver settings."""
    viewer: ViewerCfg = field(default_factory=ViewerCfg)
    """The camera of the viewer and of videos."""
    fusion: FusionCfg = field(default_factory=FusionCfg)
    """Whether terms run one by one, or compiled into a few kernels."""
    seed: Seed | None = None
    """The seed of the environment's random numbers.

    `None` picks one. A given seed also seeds Torch's global generator, for terms that use it.
    """
    episode_length_s: NonNegative = 0.0
    """The time limit of an episode, in seconds. Only a `time_out` term makes it end episodes."""
    is_finite_horizon: bool = False
    """If true, the time limit is part of the task, so learners do not bootstrap past it."""
    auto_reset: bool = True
    """If false, the caller must reset the environments that end before the next step."""
    scale_rewards_by_dt: bool = True
    """Multiply rewards by the duration of a control step, so that weights are per second."""
    final_observation_groups: tuple[str, ...] = ()
    """The observation groups to put in `extras["final_obs"]`.

    They hold the last observation of each environment in `time_outs`. The values of other
    environments mean nothing, and the key may be absent from a step in which none timed out.
    """
    expected_warnings: dict[str, str | None] = field(default_factory=dict)
    """The warnings of `unilab check` that the task causes by design, each with its reason."""

    observations: dict[str, ObservationGroupCfg | None] = field(default_factory=dict)
    """The observation groups, by name. Learners read `actor`, and `critic` if there is one."""
    actions: dict[str, ActionTermCfg | None] = field(default_factory=dict)
    """The action terms, by name. Each one takes the next columns of the policy's action."""
    events: dict[str, EventTermCfg | None] = field(default_factory=_default_events)
    """The event terms, by name. They reset, randomize and disturb the simulation."""
    rewards: dict[str, RewardTermCfg | None] = field(default_factory=dict)
    """The reward terms, by name. The reward is their weighted sum."""
    terminations: dict[str, TerminationTermCfg | None] = field(default_factory=dict)
    """The termination terms, by name. An episode ends when any of them is true."""
    commands: dict[str, CommandTermCfg | None] = field(default_factory=dict)
    """The command terms, by name. Each one samples a goal, such as a velocity to follow."""
    curriculum: dict[str, CurriculumTermCfg | None] = field(default_factory=dict)
    """The curriculum terms, by name. They change the task as episodes end."""
    metrics: dict[str, MetricsTermCfg | None] = field(default_factory=dict)
    """The metric terms, by name. They are logged, and have no effect on learning."""
    recorders: dict[str, RecorderTermCfg | None] = field(default_factory=dict)
    """The recorder terms, by name. They are called at steps and resets, to save data."""
