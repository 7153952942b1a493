"""What can be drawn over an environment, and the images of `env.render`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, Any

import unisim
from unilab.errors import ConfigError, blaming
from unilab.managers import CommandTerm
from unilab.scene import ContactSensor, DebugVisualizer

if TYPE_CHECKING:
    from unilab.envs.manager_based import ManagerBasedRlEnv

COLLISIONS = "collisions"


class Layers:
    """All that can be drawn, by names such as `commands/twist`, `sensors/scan` and `collisions`.

    Attributes:
        names: Every layer.
        default: Those of terms, and of the commands and sensors whose `debug_vis` is true.
    """

    def __init__(self, env: ManagerBasedRlEnv) -> None:
        managers: dict[str, Any] = {
            "commands": env.command_manager,
            "rewards": env.reward_manager,
            "terminations": env.termination_manager,
            "events": env.event_manager,
            "observations": env.observation_manager,
            "actions": env.action_manager,
            "metrics": env.metrics_manager,
        }
        terms = {
            f"{kind}/{name}": term
            for kind, manager in managers.items()
            for name, term in manager.stateful_terms.items()
            if _draws(term)
        }
        sensors: dict[str, Any] = {
            f"sensors/{name}": sensor
            for name, sensor in env.scene.sensors.items()
            if _draws(sensor)
        }
        self._drawers: dict[str, Callable[[DebugVisualizer], None]] = {
            name: drawer.debug_vis for name, drawer in (terms | sensors).items()
        }
        self.names = [*self._drawers, COLLISIONS]
        self.default = [
            name
            for name, term in terms.items()
            if not isinstance(term, CommandTerm) or term.cfg.debug_vis
        ]
        self.default += [
            name
            for name, sensor in sensors.items()
            if getattr(getattr(sensor, "cfg", None), "debug_vis", False)
        ]

    def choose(self, words: Iterable[str] | None) -> list[str]:
        """The layers that the words name: in full, by either part, or as `all` or `none`."""
        if words is None:
            return list(self.default)
        chosen: set[str] = set()
        for word in [words] if isinstance(words, str) else words:
            found = [name for name in self.names if word in ("all", name, *name.split("/", 1))]
            if not found and word != "none":
                raise ConfigError(
                    f"This task has nothing named '{word}' to draw. It has {', '.join(self.names)}."
                )
            chosen.update(found)
        return [name for name in self.names if name in chosen]

    def draw(self, names: Collection[str], visualizer: DebugVisualizer) -> None:
        for name in names:
            if name != COLLISIONS:
                with blaming(f"The debug_vis of '{name}'"):
                    self._drawers[name](visualizer)


class Renderer:
    """Draws an environment with the camera of `env.cfg.viewer`."""

    def __init__(self, env: ManagerBasedRlEnv) -> None:
        self._env, self._layers = env, Layers(env)
        self._playback = unisim.Playback(env.sim.backend)

    def render(self, env_idx: int, draw: Iterable[str] | None, caption: str) -> Any:
        env, playback = self._env, self._playback
        if env_idx not in range(env.num_envs):
            raise ConfigError(f"env_idx must be from 0 to {env.num_envs - 1}, not {env_idx!r}.")
        playback.select(int(env_idx))
        chosen = self._layers.choose(draw)
        drawn = DebugVisualizer(int(env_idx), playback.model.stat.meansize)
        self._layers.draw(chosen, drawn)
        entity = env.scene.primary_entity
        return playback.render(
            follow=None if entity.is_fixed_base else f"{entity.name}/{entity.body_names[0]}",
            markers=drawn.markers,
            ghosts=drawn.ghosts,
            collisions=COLLISIONS in chosen,
            caption=caption,
            **vars(env.cfg.viewer),
        )

    def close(self) -> None:
        self._playback.close()


def _draws(thing: Any) -> bool:
    if isinstance(thing, CommandTerm):
        hooks = ("debug_vis", "_debug_vis_impl")
        return any(getattr(type(thing), hook) is not getattr(CommandTerm, hook) for hook in hooks)
    if isinstance(thing, ContactSensor):
        return thing.cfg.reduce == "netforce" and {"force", "pos"} <= set(thing.cfg.fields)
    return callable(getattr(thing, "debug_vis", None))
