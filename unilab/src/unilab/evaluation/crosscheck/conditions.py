"""Lays a crosscheck out in one batch of environments: the task as it is, then each sweep."""

from __future__ import annotations

import collections
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from unilab.envs import ManagerBasedRlEnv

SWEEPS: dict[str, tuple[float, tuple[float, ...]]] = {
    "friction": (1.0, (0.25, 0.5, 1.5)),
    "payload": (0.0, (0.1, 0.25, 0.5)),
    "delay": (0, (1, 2, 3)),
}
"""The value that changes nothing, and the others: a factor, a share of mass, and control steps."""

_FIELDS = {"friction": "geom_friction", "payload": "body_mass"}


@dataclass(frozen=True)
class Layout:
    """The first environments play the episodes. Each point of a sweep replays a quarter of them."""

    episodes: int

    @property
    def per_point(self) -> int:
        return math.ceil(self.episodes / 4)

    @property
    def points(self) -> dict[tuple[str, float], slice]:
        """The environments of each sweep's value, but for the values that change nothing."""
        keys = [(name, value) for name, (_, values) in SWEEPS.items() for value in values]
        starts = (self.episodes + i * self.per_point for i in range(len(keys)))
        return {k: slice(i, i + self.per_point) for k, i in zip(keys, starts, strict=True)}

    @property
    def episode_of_env(self) -> list[int]:
        return [*range(self.episodes), *[*range(self.per_point)] * len(self.points)]

    def envs(self, sweep: str, value: float) -> slice:
        return self.points.get((sweep, value), slice(self.per_point))

    def values(self, sweep: str) -> Tensor:
        """Each environment's value of one sweep."""
        neutral, others = SWEEPS[sweep]
        values = torch.full((len(self.episode_of_env),), neutral)
        for value in others:
            values[self.envs(sweep, value)] = value
        return values


class Conditions:
    """Gives each environment its episode's random samples and its sweep's value.

    Make it before any other term.

    Attributes:
        skipped: Why a sweep cannot run, by its name.
        payload_body: The body that carries the payload.
        robot_mass: The mass of the primary entity's moving bodies, of which payloads are shares.
    """

    def __init__(self, env: ManagerBasedRlEnv, layout: Layout) -> None:
        self._env, self._layout = env, layout
        self._repeat_episodes(torch.tensor(layout.episode_of_env, device=env.device))
        backend = env.sim.backend
        self.skipped: dict[str, str] = {}
        self._carrier, self.robot_mass = self._find_carrier()
        self.payload_body = backend.info.bodies[self._carrier].name
        masks = (backend.get_model_constant(f"geom_con{kind}")[0] for kind in ("type", "affinity"))
        if torch.logical_or(*masks).sum() < 2:
            self.skipped["friction"] = "Nothing in this task makes contact."
        if not self.robot_mass:
            self.skipped["payload"] = "No part of the primary entity moves."
        for sweep, field in _FIELDS.items():
            for name, event in env.cfg.events.items():
                midway = event is not None and event.mode in ("interval", "step")
                if midway and field in getattr(vars(event)["func"], "model_fields", ()):
                    self.skipped[sweep] = f"The event '{name}' sets '{field}' during an episode."
            if not backend.get_dr_capabilities().allows(field, "init"):
                self.skipped.setdefault(sweep, str(backend.unsupported(f"a change of '{field}'")))
            if sweep not in self.skipped:
                backend.declare_model_fields([field], "init")

    def apply(self) -> None:
        """Call it after the first reset, so that it adds to the task's own randomization."""
        env, transaction = self._env, self._env.sim.transaction
        friction, payload, delay = (self._layout.values(name).to(env.device) for name in SWEEPS)
        if "friction" not in self.skipped:
            values = transaction.read("geom_friction") * friction.view(-1, 1, 1)
            transaction.write("geom_friction", friction != 1, values)
        if "payload" not in self.skipped:
            values = transaction.read("body_mass").clone()
            values[:, self._carrier] += payload * self.robot_mass
            transaction.write("body_mass", payload != 0, values)
        env.sim.forward()
        # Each term gets its action late, and the policy still sees the one that it last gave.
        for term in map(env.action_manager.get_term, env.action_manager.active_terms):
            vars(term)["process_actions"] = _delayed(term.process_actions, delay)

    def _repeat_episodes(self, episode: Tensor) -> None:
        env, terrain = self._env, self._env.scene.terrain
        sample = env.rng.sample  # Every other method of it calls this one.
        vars(env.rng)["sample"] = lambda *request: sample(*request)[episode]
        # Neighbours have the same kind of tile. Steps of the golden ratio give any few a mix.
        places = (episode * 0.618034 % 1 * env.num_envs).long()
        tiles = (terrain.terrain_levels, terrain.terrain_types) if terrain else ()
        for values in (env.scene.env_origins, *tiles):
            values.copy_(values[places])

    def _find_carrier(self) -> tuple[int, float]:
        """A floating robot's root, or else the last link before the tree forks, as into fingers."""
        scene, entity = self._env.sim.backend.info, self._env.scene.primary_entity.info
        jointed = {scene.joints[i].body for i in entity.joints}
        floats, moving = entity.mobility == "floating", []
        for i in entity.bodies:
            if floats or i in jointed or scene.bodies[i].parent in moving:
                moving.append(i)
        carrier = moving[0] if moving else entity.bodies[0]
        while not floats:
            onward = [i for i in moving if scene.bodies[i].parent == carrier]
            onward = [i for i in onward if i in jointed]
            if len(onward) != 1:
                break
            carrier = onward[0]
        return carrier, sum(scene.bodies[i].mass for i in moving)


def _delayed(process: Callable[[Tensor], Any], lags: Tensor) -> Callable[[Tensor], Any]:
    """`process`, fed each environment's action of `lags` steps ago, and zero until then."""
    depth, env_ids = int(lags.max()) + 1, torch.arange(len(lags), device=lags.device)
    sent: collections.deque[Tensor] = collections.deque(maxlen=depth)

    def late(action: Tensor) -> Any:
        if not sent:
            sent.extend([torch.zeros_like(action)] * depth)
        sent.appendleft(action)
        return process(torch.stack([*sent])[lags, env_ids])

    return late
