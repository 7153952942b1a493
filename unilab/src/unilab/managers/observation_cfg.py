"""Configs of observation terms and groups."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from unilab.config import Cfg, Finite, Frames, Limits, Probability, Steps
from unilab.errors import ConfigError
from unilab.managers.base import ManagerTermBaseCfg
from unilab.managers.noise import NoiseCfg, NoiseModelWithAdditiveBiasCfg


@dataclass(kw_only=True)
class ObservationTermCfg(ManagerTermBaseCfg):
    """An observation term. Its value gets noise, clip, scale, delay and history, in that order."""

    noise: NoiseCfg | NoiseModelWithAdditiveBiasCfg | None = None
    """The noise to apply. It is applied only in a group that has `enable_corruption`."""
    clip: Limits | None = None
    """The bounds to which the value is clipped, before it is scaled."""
    scale: Finite | tuple[Finite, ...] | None = None
    """The factor that multiplies the value: one number, or one for each component."""
    delay_min_lag: Frames = 0
    """The shortest delay, in control steps."""
    delay_max_lag: Frames = 0
    """The longest delay, in control steps. The lag is sampled uniformly, both ends included."""
    delay_per_env: bool = True
    """Sample a lag for each environment. If false, all environments share one."""
    delay_hold_prob: Probability = 0.0
    """The probability that an environment keeps its lag when a new one is due."""
    delay_update_period: Steps = 0
    """The number of control steps between samples of the lag. Zero samples at every step."""
    delay_per_env_phase: bool = True
    """Stagger the environments, so that they do not all sample their lag in the same step."""
    history_length: Frames = 0
    """The number of frames to stack, oldest first. An episode's first frame fills them all."""
    flatten_history_dim: bool = True
    """Flatten the frames into one vector. If false, they get a dimension of their own."""

    def validate(self) -> None:
        if self.delay_min_lag > self.delay_max_lag:
            raise ConfigError(
                f"The range of lags from {self.delay_min_lag} to {self.delay_max_lag} is empty."
                " Raise delay_max_lag."
            )


@dataclass(kw_only=True)
class ObservationGroupCfg(Cfg):
    """A group of observation terms that are read together, such as the input of the actor."""

    terms: dict[str, ObservationTermCfg | None] = field(kw_only=False)
    """The observation terms, by name, in the order in which they are concatenated."""
    concatenate_terms: bool = True
    """Concatenate the terms into one tensor. If false, the group is a dict of its terms."""
    concatenate_dim: int = -1
    """The dimension along which to concatenate, not counting that of the environments."""
    enable_corruption: bool = False
    """Apply the noise of each term."""
    history_length: Frames | None = None
    """If this is set, it and `flatten_history_dim` override those of every term."""
    flatten_history_dim: bool = True
    """With `history_length`, flatten each term's frames into one vector."""
    nan_policy: Literal["disabled", "warn", "sanitize", "error"] = "disabled"
    """What to do with a value that is not finite.

    By default its episode ends as diverged. `warn` also gives a warning, `sanitize` replaces the
    value with zero and carries on, and `error` raises.
    """
    nan_check_per_term: bool = True
    """This is accepted so that configs from other frameworks load. The term is always named."""

    def validate(self) -> None:
        if not any(self.terms.values()):
            raise ConfigError("A group needs at least one term. Set it to null to leave it out.")
