"""The conformance suite of `unisim`.

Every pytest run loads `plugin` through this package, so its names load on first use.
"""

from __future__ import annotations

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unisim_contracts.clause import Status
    from unisim_contracts.runner import Conformance, Outcome
    from unisim_contracts.scenes import entity_scene

__version__ = "0.1.0+core"

_HOMES = {
    "Conformance": "runner",
    "Outcome": "runner",
    "Status": "clause",
    "entity_scene": "scenes",
}

__all__ = ["Conformance", "Outcome", "Status", "entity_scene"]


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'unisim_contracts' has no attribute '{name}'")
    return pkgutil.resolve_name(f"unisim_contracts.{_HOMES[name]}:{name}")
