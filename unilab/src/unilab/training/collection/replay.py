"""The replay buffer and the inference ring, which the collector fills and the learner reads."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
from rsl_rl.storage import ReplayBuffer
from tensordict import TensorDict
from torch import Tensor

from unilab.distributed.shared_memory import Layout, available_bytes, size_of
from unilab.errors import ConfigError
from unilab.training.collection.collector import EnvFacts

RING_SLOTS = 2
"""The collector fills one while the learner may still read the other."""

_USABLE_SHARE = 0.8


def ring_layout(facts: EnvFacts, rows: int) -> Layout:
    """Each slot has the policy's observations, and the action that answers them."""
    widths = {f"obs/{group}": width for group, width in facts.actor_widths.items()}
    widths["actions"] = facts.num_actions
    return {name: ((RING_SLOTS, rows, width), torch.float32) for name, width in widths.items()}


def replay_layout(
    facts: EnvFacts, rows: int, capacity: int, device: torch.device, sharers: int = 1
) -> Layout:
    """It has a spare slot for the step that is being written. Raises if it would not fit.

    `sharers` is the number of ranks on the machine, each of which has a buffer.
    """
    lead = (capacity // rows + 1, rows)
    layout: dict[str, Any] = {
        f"{when}/{group}": ((*lead, width), torch.float32)
        for when in ("obs", "next")
        for group, width in facts.widths.items()
    }
    layout["actions"] = ((*lead, facts.num_actions), torch.float32)
    layout["rewards"] = (lead, torch.float32)
    layout["dones"] = layout["terminated"] = (lead, torch.bool)
    if device.type == "cuda":
        free, place = torch.cuda.mem_get_info(device)[0], f"'{device}'"
    else:
        free, place = available_bytes() // sharers, "this machine"
    needed, usable = size_of(layout), _USABLE_SHARE * free
    if needed > usable:
        raise ConfigError(
            f"A replay buffer of {capacity:,} transitions takes {needed / 1e9:,.1f} GB, and"
            f" {place} can spare {usable / 1e9:,.1f} GB for it. Lower algo.replay_capacity to"
            f" {int(capacity * usable / needed):,} or less."
        )
    return layout


def groups_of(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): x for name, x in tensors.items() if name.startswith(prefix)}


class SharedReplay(ReplayBuffer):
    """rsl-rl's buffer, over memory that another process writes. Samples go to `learner`."""

    def __init__(self, tensors: Mapping[str, Tensor], learner: torch.device) -> None:
        slots, rows = tensors["rewards"].shape
        super().__init__(rows, slots * rows, device=str(tensors["rewards"].device))
        self._learner = learner
        self.observations = TensorDict(groups_of(tensors, "obs/"), batch_size=[slots, rows])
        self.next_observations = TensorDict(groups_of(tensors, "next/"), batch_size=[slots, rows])
        self.actions, self.rewards = tensors["actions"], tensors["rewards"]
        self.dones, self.terminated = tensors["dones"], tensors["terminated"]

    @property
    def write_index(self) -> Tensor:
        return self._step_tensor.to(self._learner)

    def write_transition(self, transition: Any) -> None:
        """The collector has written it already."""

    def advance(self) -> None:
        """Admits the slot just written, and gives up the oldest, which is written next."""
        super().advance()
        self.num_steps: int = min(self.num_steps, self.num_slots - 1)
        self._step_tensor.fill_(self.step)
        self._num_steps_tensor.fill_(self.num_steps)

    def sample(self, batch_size: int, length: int = 1) -> Any:
        batch = super().sample(batch_size, length)
        return type(batch)(**{name: x.to(self._learner) for name, x in vars(batch).items()})
