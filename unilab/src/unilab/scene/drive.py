"""An entity's actuators, grouped once so that a step takes one pass over each kind."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from unilab.rows import assign, index_of, select
from unilab.scene.actuators import PASSING_ON, Actuator
from unilab.scene.delay import DelayLine
from unisim.math import constant

if TYPE_CHECKING:
    from unilab.scene.entity import Entity


class Drive:
    """Turns an entity's targets into controls, and holds its delays.

    Attributes:
        actuators: Those of joints, tendons and sites.
        with_memory: Those that have something to forget at a reset.
        delayed: Columns of the scene's controls, each with the line that delays them.
        lines: Those lines, and the ones that actuators in Torch have of their own.
    """

    def __init__(self, entity: Entity, actuators: list[Actuator]) -> None:
        self.actuators = actuators
        self.with_memory = [a for a in actuators if type(a).reset is not Actuator.reset]
        plain = [a for a in entity.actuators if type(a) in PASSING_ON]
        self._writers: list[_PassThrough | Actuator] = [
            _PassThrough(entity, group) for group in _grouped(plain, lambda a: a.control)
        ]
        self._writers += [a for a in actuators if a not in plain]

        self._served = {a.delay: [a] for a in actuators if a.delay is not None}
        self.delayed: list[tuple[Tensor | slice, DelayLine]] = []
        late = [a for a in actuators if a.cfg.delay_max_lag and not a.per_substep]
        for group in _grouped(late, _delay_settings):
            widths = [len(actuator.ctrl_ids) for actuator in group]
            line = DelayLine(group[0].cfg, widths, entity, group[0].label)
            columns = [entity.info.actuators[i] for actuator in group for i in actuator.ctrl_ids]
            self.delayed.append((index_of(columns, entity.device), line))
            self._served[line] = group
        self.lines = list(self._served)

    def write(self, ctrl: Tensor) -> None:
        """Fills the entity's controls."""
        for writer in self._writers:
            writer.write(ctrl)

    def delay_states(self) -> dict[int, dict[str, Tensor]]:
        """Views of the state of each delay, by the index of its actuator."""
        return {
            self.actuators.index(actuator): state
            for line, group in self._served.items()
            for actuator, state in zip(group, line.states(), strict=True)
        }


class _PassThrough:
    """Does the `write` of several actuators that pass on the same kind of target."""

    def __init__(self, entity: Entity, actuators: Sequence[Actuator]) -> None:
        self._data, self._control, device = entity.data, actuators[0].control, entity.device
        sources = {
            column: (joint, scale)
            for a in actuators
            for column, joint, scale in zip(a.ctrl_ids, a.target_ids, a.ctrl_scale, strict=True)
        }
        columns = sorted(sources)
        joints, scales = zip(*(sources[column] for column in columns), strict=True)
        self._joints = index_of(joints, device, entity.num_joints)
        self._columns = index_of(columns, device, entity.num_actuators)
        self._gear = constant(scales, device, torch.float32) if set(scales) != {1} else None

    def write(self, ctrl: Tensor) -> None:
        values = select(self._data.target(self._control), self._joints)
        assign(ctrl, self._columns, values if self._gear is None else values * self._gear)


def _delay_settings(actuator: Actuator) -> Hashable:
    return tuple(value for key, value in vars(actuator.cfg).items() if key.startswith("delay_"))


def _grouped(
    actuators: Sequence[Actuator], key: Callable[[Actuator], Hashable]
) -> list[list[Actuator]]:
    groups: dict[Hashable, list[Actuator]] = {}
    for actuator in actuators:
        groups.setdefault(key(actuator), []).append(actuator)
    return list(groups.values())
