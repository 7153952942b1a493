"""The names of the warnings, by which a task says that it expects one."""

from __future__ import annotations

from dataclasses import dataclass

from unilab.envs import ManagerBasedRlEnvCfg
from unilab.errors import ConfigError
from unisim import suggest


@dataclass(frozen=True)
class CheckWarning:
    name: str
    """Its key in `env.expected_warnings`."""
    text: str


def expected_warnings(cfg: ManagerBasedRlEnvCfg) -> dict[str, str]:
    """The reason for each warning that the task expects. Refuses one that it could never get."""
    names = ["falls_at_rest", "sinks_at_rest", "no_reward", "diverged"]
    names += [f"constant_reward_{name}" for name, term in cfg.rewards.items() if term]
    names += [f"ends_at_once_{name}" for name, term in cfg.terminations.items() if term]
    reasons = {name: why for name, why in cfg.expected_warnings.items() if why is not None}
    for name, reason in reasons.items():
        if name not in names:
            raise ConfigError(
                f"env.expected_warnings names '{name}', which is not a warning that this task can"
                f" get. Correct it, or set it to null. {suggest(name, names)}"
            )
        if not reason.strip():
            raise ConfigError(f"env.expected_warnings.{name} is empty. Say why it is expected.")
    return reasons
