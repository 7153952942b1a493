"""The termination manager: which episodes end, and whether by failure or by a time limit."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor

from unilab.managers.base import Log, ManagerBase, ManagerTermBaseCfg

if TYPE_CHECKING:
    from unilab.envs import ManagerBasedRlEnv


@dataclass(kw_only=True)
class TerminationTermCfg(ManagerTermBaseCfg):
    """A termination term, which returns a bool `(num_envs,)` that is true where an episode ends."""

    time_out: bool = False
    """The end is a truncation and not a failure, so a learner bootstraps past it."""


class TerminationManager(ManagerBase[TerminationTermCfg]):
    """Ends episodes. One that is both `terminated` and in `time_outs` counts as a failure."""

    kind = "Termination"
    _columns = ("time_out",)
    _stored_state: ClassVar = {
        "fired": "_fired_by_term",
        "terminated": "terminated",
        "time_outs": "time_outs",
    }

    def __init__(
        self, cfg: Mapping[str, TerminationTermCfg | None], env: ManagerBasedRlEnv
    ) -> None:
        super().__init__(cfg, env)
        self._fired = torch.zeros(
            len(self._cfgs), self.num_envs, dtype=torch.bool, device=self.device
        )
        self.terminated, self.time_outs = self._fired.any(0), self._fired.any(0)

    @property
    def dones(self) -> Tensor:
        """Which environments ended in the last step, for any reason."""
        return self.terminated | self.time_outs

    def get_term(self, name: str) -> Tensor:
        """Returns the mask of the environments in which one term was true at the last step."""
        self.get_term_cfg(name)
        return self._fired[self.active_terms.index(name)]

    def compute(self) -> Tensor:
        ends = self._env.fusion.run("terminations", self._evaluate)
        self._fired, self.time_outs, self.terminated, dones = ends.values()
        return dones

    def _evaluate(self) -> dict[str, Tensor]:
        fired = self._stack(self._cfgs, torch.bool)
        late: list[Tensor] = []
        failed: list[Tensor] = []
        for cfg, rows in zip(self._cfgs.values(), fired.unbind(), strict=True):
            (late if cfg.time_out else failed).append(rows)
        time_outs, terminated = self._any_of(late), self._any_of(failed)
        dones = torch.bitwise_or(time_outs, terminated)
        return {"fired": fired, "time_outs": time_outs, "terminated": terminated, "dones": dones}

    def _any_of(self, masks: Sequence[Tensor]) -> Tensor:
        if len(masks) > 1:
            return functools.reduce(torch.bitwise_or, masks)
        return masks[0].clone() if masks else torch.zeros_like(self.terminated)

    def fail(self, mask: Tensor) -> None:
        """Ends the masked episodes as failures, whatever the terms said."""
        self.terminated, self.time_outs = self.terminated | mask, self.time_outs & ~mask

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        # The caller may hold these, so they are replaced and not overwritten.
        self.terminated, self.time_outs = self.terminated.clone(), self.time_outs.clone()
        super().load_state_dict(state)

    @property
    def _fired_by_term(self) -> dict[str, Tensor]:
        return self._by_term(self._fired)

    def _end_episode(self, mask: Tensor) -> Log:
        return self._log("Episode_Termination", (self._fired & mask).sum(1))
