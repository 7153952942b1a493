"""The recorder manager: hooks for terms that keep data from rollouts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from unilab.errors import ConfigError
from unilab.managers.base import ManagerBase, ManagerTermBase, ManagerTermBaseCfg
from unilab.rows import accepts_mask, call_on_rows


@dataclass(kw_only=True)
class RecorderTermCfg(ManagerTermBaseCfg):
    """A recorder term. `func` is a subclass of `RecorderTerm`, which reads `self.cfg.params`."""

    leading_args = None


class RecorderTerm(ManagerTermBase):
    """The base of recorder terms. Override the methods for the moments that you need."""

    @accepts_mask
    def record_pre_reset(self, env_ids: Tensor) -> None:
        """Is called before a reset, while the state is final and `obs_buf` is one step old."""

    @accepts_mask
    def record_post_reset(self, env_ids: Tensor) -> None:
        """Is called after a reset, when `obs_buf` holds the new episodes' first observations."""

    def record_post_step(self) -> None:
        """Is called at the end of every step."""

    def close(self) -> None:
        """Is called when the environment closes."""


class RecorderManager(ManagerBase[RecorderTermCfg]):
    """Calls the recorder terms."""

    kind = "Recorder"

    def record_pre_reset(self, mask: Tensor) -> None:
        for term in self._objects.values():
            call_on_rows(term.record_pre_reset, mask)

    def record_post_reset(self, mask: Tensor) -> None:
        for term in self._objects.values():
            call_on_rows(term.record_post_reset, mask)

    def record_post_step(self) -> None:
        for term in self._objects.values():
            term.record_post_step()

    def close(self) -> None:
        for term in self._objects.values():
            term.close()

    def _build(self, name: str, cfg: Any) -> None:
        if not (isinstance(cfg.func, type) and issubclass(cfg.func, RecorderTerm)):
            raise ConfigError(f"Its func must be a subclass of RecorderTerm, not {cfg.func!r}.")
        super()._build(name, cfg)
