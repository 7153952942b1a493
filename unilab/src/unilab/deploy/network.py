"""A policy as an ONNX file holds it: flat observations in, actions out, and any state beside."""

from __future__ import annotations

import copy
import math
from typing import Any

import torch
from torch import Tensor

from unilab.envs import ManagerBasedRlEnv
from unilab.training.algorithms.on_policy import hidden_parts
from unilab.training.trained import TrainedRun


class ExportedNetwork(torch.nn.Module):
    """It runs the actor's own `forward`, so that a user's model needs no code for exports.

    Attributes:
        width: Of `obs`, which has the values of each term in turn, also for an image.
        state_size: Of `state`, which has all the tensors of a recurrent actor's. Zero for others.
    """

    def __init__(self, run: TrainedRun, env: ManagerBasedRlEnv) -> None:
        super().__init__()
        self.actor = copy.deepcopy(run.actor).cpu().eval()
        self._limit = getattr(run.cfg.algo, "clip_actions", None)
        manager, groups = env.observation_manager, run.cfg.algo.actor_groups
        self._widths = {group: math.prod(manager.group_obs_dim[group]) for group in groups}
        self._images = {
            group: (manager.group_obs_term_dim[group], manager.groups[group].concatenate_dim)
            for group in groups
            if len(manager.group_obs_dim[group]) > 1
        }
        self.width = sum(self._widths.values())
        self._state_shapes: list[tuple[int, int]] = []
        if self.actor.is_recurrent:
            self.actor.reset()
            with torch.no_grad():
                self.actor(self._groups(torch.zeros(1, self.width)))
            state = self.actor.get_hidden_state()
            self._state_shapes = [(len(part), part.shape[2]) for part in hidden_parts(state)]
            self._state_is_tuple = isinstance(state, tuple)
            self.actor.reset()
        self.state_size = sum(map(math.prod, self._state_shapes))

    def forward(self, obs: Tensor, state: Tensor | None = None) -> Any:
        if state is None:
            return self._act(obs)
        pieces = state.split([math.prod(shape) for shape in self._state_shapes], 1)
        parts = [
            piece.unflatten(1, shape).transpose(0, 1).contiguous()
            for piece, shape in zip(pieces, self._state_shapes, strict=True)
        ]
        self.actor.reset(hidden_state=tuple(parts) if self._state_is_tuple else parts[0])
        actions, after = self._act(obs), hidden_parts(self.actor.get_hidden_state())
        self.actor.reset()
        return actions, torch.cat([part.transpose(0, 1).flatten(1) for part in after], 1)

    def _act(self, obs: Tensor) -> Tensor:
        actions: Tensor = self.actor(self._groups(obs))
        return actions if self._limit is None else actions.clamp(-self._limit, self._limit)

    def _groups(self, obs: Tensor) -> dict[str, Tensor]:
        groups = dict(zip(self._widths, obs.split(list(self._widths.values()), 1), strict=True))
        for group, (shapes, dim) in self._images.items():
            pieces = groups[group].split([math.prod(shape) for shape in shapes], 1)
            terms = [piece.unflatten(1, shape) for piece, shape in zip(pieces, shapes, strict=True)]
            groups[group] = torch.cat(terms, dim + 1 if dim >= 0 else dim)
        return groups
