"""Configs of observation terms and groups."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from unilab.config import Cfg, Finite, Frames, Limits, Probability, Steps
from unilab.errors import ConfigError
from unilab.managers.base import ManagerTermBaseCfg
from unilab.managers.noise import NoiseCfg, NoiseModelWithAdditiveBiasCfg


@dataclass(kw_only=True)
class ObservationTermCfg(ManagerTermBaseCfg):
    """A term's value passes through noise, clip, scale, delay and history, in that order."""

    noise: NoiseCfg | NoiseModelWithAdditiveBiasCfg | None = None
    """Applied only in a group with `enable_corruption`."""
    clip: Limits | None = None
    scale: Finite | tuple[Finite, ...] | None = None
    delay_min_lag: Frames = 0
    """In control steps. The lag is uniform from this to `delay_max_lag`, both included."""
    delay_max_lag: Frames = 0
    delay_per_env: bool = True
    """If false, all rows share one lag."""
    delay_hold_prob: Probability = 0.0
    """The chance that a row keeps its lag when a new one is due."""
    delay_update_period: Steps = 0
    """Steps between draws of the lag. Zero draws at every step."""
    delay_per_env_phase: bool = True
    """Stagger those draws among the rows."""
    history_length: Frames = 0
    """Frames to stack, oldest first. An episode's first frame fills them all."""
    flatten_history_dim: bool = True
    """If false, frames get a dimension of their own."""

    def validate(self) -> None:
        if self.delay_min_lag > self.delay_max_lag:
            raise ConfigError(
                f"The range of lags from {self.delay_min_lag} to {self.delay_max_lag} is empty."
                " Raise delay_max_lag."
            )


@dataclass(kw_only=True)
class ObservationGroupCfg(Cfg):
    terms: dict[str, ObservationTermCfg | None]
    concatenate_terms: bool = True
    """If false, the group is a dict of its terms."""
    concatenate_dim: int = -1
    """Counted without the row dimension."""
    enable_corruption: bool = False
    """Apply the terms' noise."""
    history_length: Frames | None = None
    """If set, it and `flatten_history_dim` override every term's."""
    flatten_history_dim: bool = True
    nan_policy: Literal["disabled", "warn", "sanitize", "error"] = "disabled"
    """For a value that is not finite. By default its row is ended as diverged; `warn` says so too.

    `sanitize` replaces it with zero and carries on, and `error` raises.
    """
    nan_check_per_term: bool = True
    """Accepted for other frameworks' configs. The term is always named."""

    def validate(self) -> None:
        if not any(self.terms.values()):
            raise ConfigError("A group needs at least one term. Set it to null to leave it out.")
