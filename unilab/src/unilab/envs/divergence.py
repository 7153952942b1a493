"""Contains environments that diverge, so that one in thousands does not end a run."""

from __future__ import annotations

from typing import Any, ClassVar

import torch
from torch import Tensor

from unilab.config.state import FreeForm, load_state, save_state
from unilab.scene import Simulation

LIMIT = 1e6
"""A reward or observation beyond this magnitude is as bad as NaN: its square wrecks a learner."""


class DivergenceMonitor:
    """Finds the environments that diverge, counts them, and keeps what is needed to replay them.

    An environment whose physics or reward is unsound ends in that step, with zero reward. One whose
    observation is unsound shows zeros, and ends in the next step.
    """

    _stored_state: ClassVar = {
        "pending": "pending",
        "may_be_pending": "_found",
        "counts": "counts",
        "replay": FreeForm("replay"),
    }

    def __init__(self, sim: Simulation) -> None:
        self._sim, backend = sim, sim.backend
        self.pending = torch.zeros(backend.num_envs, dtype=torch.bool, device=backend.device)
        """The environments to end."""
        self.counts = torch.zeros_like(self.pending, dtype=torch.long)
        """How often each environment has been ended for diverging."""
        self.replay: dict[str, Tensor] = {}
        """`qpos`, `qvel` and `action` at the start of the step in which each one last diverged."""
        self._found = False
        self._before: dict[str, Tensor] = {}
        self._causes: dict[tuple[tuple[str, ...], tuple[int, ...] | None], Tensor] = {}

    @property
    def suspected(self) -> bool:
        """False only if `pending` is known to be empty."""
        return self._found or not self._sim.may_wait

    def begin_step(self, action: Tensor) -> None:
        read = self._sim.transaction.read
        self._before = {
            "qpos": read("qpos").clone(),
            "qvel": read("qvel").clone(),
            "action": action,
        }

    def check_physics(self) -> None:
        diverged = self._sim.backend.diverged
        if self._sim.may_have(diverged):
            self._note(diverged.unsqueeze(1), ("The physics, or the action that drove it",), None)

    def is_sound(self, peak: Tensor) -> bool:
        """True only if the values with this `peak_of` are known to be sound."""
        return self._sim.may_wait and peak.item() < LIMIT

    def screen(
        self,
        values: Tensor,
        labels: tuple[str, ...],
        widths: tuple[int, ...] | None = None,
        among: Tensor | None = None,
    ) -> Tensor:
        """Marks and returns the environments with an unsound value.

        Args:
            values: `(num_envs, columns)`.
            labels: The terms that the columns came from.
            widths: The columns of each term, if not one.
            among: The environments to mark. Others are only returned.
        """
        unsound = ~(values.abs() < LIMIT)
        self._note(unsound if among is None else unsound & among.unsqueeze(1), labels, widths)
        return unsound.any(1)

    def take(self) -> Tensor:
        """Returns the environments to end in this step, and counts them."""
        rows = self.pending.clone()
        if self.suspected:
            self.counts += rows
            for name, value in self._before.items():
                if (kept := self.replay.get(name)) is None:
                    self.replay[name] = torch.where(rows.unsqueeze(1), value, 0.0)
                else:
                    torch.where(rows.unsqueeze(1), value, kept, out=kept)
            self.pending.zero_()
            self._found = False
        return rows

    def describe_causes(self) -> str:
        """Everything that has given an unsound value. It waits for the device."""
        names = [
            label
            for (labels, widths), columns in self._causes.items()
            for label, part in zip(labels, columns.split(widths or 1), strict=True)
            if part.any()
        ]
        return "; ".join(dict.fromkeys(names))

    def state_dict(self) -> dict[str, Any]:
        return save_state(self)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        live = self.replay
        load_state(self, state, self.pending.device)
        for name in live.keys() & self.replay.keys():  # In place, since a graph may write to them.
            self.replay[name] = live[name].copy_(self.replay[name])

    def _note(
        self, unsound: Tensor, labels: tuple[str, ...], widths: tuple[int, ...] | None
    ) -> None:
        columns = unsound.any(0)
        self._causes.setdefault((labels, widths), columns).logical_or_(columns)
        self.pending |= unsound.any(1)
        self._found = True
