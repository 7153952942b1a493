"""`env.fusion`: runs each part of a step in the way that the task's config asks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar

from torch import Tensor

from unilab.config.state import load_state, save_state
from unilab.errors import ConfigError, RunError
from unilab.fusion import kernels
from unilab.fusion.capturable import refuse_configs
from unilab.fusion.cfg import is_fusable
from unilab.fusion.component import CompiledComponent, Work
from unilab.fusion.fingerprint import fingerprint
from unilab.fusion.graph import StepGraph
from unilab.fusion.recording import StepRecording
from unilab.fusion.watch import ConfigWatch
from unisim import UnisimError, suggest

if TYPE_CHECKING:
    from unilab.envs import ManagerBasedRlEnv

_SETTLING_CALLS = 300


class Fusion:
    """Kernels hold the numbers in the terms' configs, but for reward weights.

    When one changes, the plain terms run until none has changed for a while, and only then are the
    parts traced again. So a curriculum that never rests costs the gain, but never a wait.
    """

    _stored_state: ClassVar = {"plain_calls": "_plain_calls"}

    def __init__(self, env: ManagerBasedRlEnv) -> None:
        self._env, self._cfg = env, env.cfg.fusion
        self.compiles = frozenset(self._cfg.compiled if self._cfg.mode == "compiled" else ())
        """The names of the parts that are compiled."""
        self.handwritten: dict[str, Callable[..., Any]] = {}
        self._components: dict[tuple[Any, ...], CompiledComponent] = {}
        self._plain_calls = 0
        self._configs = ConfigWatch(())
        self.graph: StepGraph | None = None
        """It takes the steps, in the mode `graph`."""
        self.recording: StepRecording | None = None
        """It is set while that records a step."""

    def start(self) -> None:
        """Refuses what cannot be fused. Call it once the managers are built."""
        if self._cfg.mode == "graph":
            refuse_configs(self._env)
        if self.compiles:
            kernels.require_compiler()
            for part, label, fit in self._members():
                if not fit and (part is None or part in self.compiles):
                    skip = f" leave '{part}' out of env.fusion.compiled," if part else ""
                    raise ConfigError(
                        f"{label} is not known to be fit to compile. Mark it with @unilab.fusable"
                        f" if it is,{skip} or {kernels.TURN_OFF}."
                    )
            self._watch()
        for name, component in self._cfg.handwritten.items():
            if component is not None and self._cfg.mode == "handwritten":
                actual = self.fingerprint(name)
                if component.fingerprint not in (actual, self.fingerprint(name, first=True)):
                    raise ConfigError(
                        f"The hand-written component '{name}' stands for other terms than the"
                        f" task now has. Update it and set its fingerprint to '{actual}', or"
                        f" {kernels.TURN_OFF}."
                    )
                self.handwritten[name] = component.func

    def fingerprint(self, name: str, first: bool = False) -> str:
        """Of the terms that a hand-written component called `name` would stand for.

        With `first`, it is the one that the first release gave.
        """
        env, observations = self._env, self._env.observation_manager
        events = env.cfg.events.items()
        choices: dict[str, tuple[Any, Any]] = {
            "rewards": (env.cfg.rewards, None),
            "reset": ({n: c for n, c in events if c and c.mode == "reset"}, None),
        }
        for group, cfg in observations.groups.items():
            choices[f"observations/{group}"] = (cfg.terms, observations.group_obs_term_dim[group])
        if name not in choices:
            raise ConfigError(f"No component can be called '{name}'. {suggest(name, choices)}")
        terms, shapes = choices[name]
        terms = {key: cfg for key, cfg in terms.items() if cfg is not None}
        waits = [getattr(cfg, "min_step_count_between_reset", 0) for cfg in terms.values()]
        return fingerprint(terms, (shapes, waits), first)

    def run(self, part: str, work: Work, *args: Tensor, variant: Any = None) -> dict[str, Tensor]:
        """`work(*args)`. Calls with the same `part` and `variant` must do the same operations."""
        if part not in self.compiles:
            return work(*args)
        self._notice_changes()
        if self._plain_calls:
            self._plain_calls -= 1
            return work(*args)
        staged = self._env.sim.transaction.peek()
        key = (part, variant, *staged)
        if key not in self._components:
            self._components[key] = self._compile(part, work, args)
        return self._components[key](args, staged)

    def host_input(self, make: Callable[[], Tensor]) -> Tensor:
        """`make()`. A graph calls it again before each replay, so it may follow a curriculum."""
        return make() if self.recording is None else self.recording.host_input(make)

    def host_work(self, work: Callable[[], None]) -> None:
        """Calls `work`. A graph calls it again before each replay, if it touches no tensor."""
        if self.recording is None:
            work()
        else:
            self.recording.host_work(work)

    def note_read_of_step_count(self) -> None:
        if self.recording is not None:
            self.recording.tape.add_fault(
                "reads env.common_step_counter, which is a number on the host. Count in a tensor"
            )

    def state_dict(self) -> dict[str, int]:
        self._notice_changes()
        return save_state(self)

    def load_state_dict(self, state: dict[str, int]) -> None:
        self._notice_changes()
        load_state(self, state, self._env.device)
        if self.graph is not None:  # Loading may replace a tensor of a user's term.
            self.graph.start_over()

    def _compile(self, part: str, work: Work, args: tuple[Tensor, ...]) -> CompiledComponent:
        try:
            return CompiledComponent(self._env, work, args)
        except UnisimError:
            raise
        except RuntimeError as error:
            raise RunError(
                f"The part '{part}' of a step does not compile: {str(error).splitlines()[0]} Leave"
                f" it out of env.fusion.compiled, or {kernels.TURN_OFF}."
            ) from error

    def _members(self) -> Iterator[tuple[str | None, str, bool]]:
        """Each thing that a part runs, or `None` for any part, and whether it can be traced."""
        env = self._env
        for name, sensor in env.scene.sensors.items():
            yield None, f"Sensor '{name}'", is_fusable(sensor)
        for name in env.command_manager.active_terms:
            yield None, f"Command '{name}'", is_fusable(env.command_manager.get_term(name))
        actuators = [a for entity in env.scene.entities.values() for a in entity.drive.actuators]
        actions = map(env.action_manager.get_term, env.action_manager.active_terms)
        for term in (*actuators, *actions):
            for part in ("actions", "reset"):
                yield part, type(term).__name__, is_fusable(term)
        terms: dict[str, Any] = {
            s: getattr(env.cfg, s) for s in ("terminations", "rewards", "events", "metrics")
        }
        terms["observations"] = {
            f"{group}/{name}": cfg
            for group, members in env.observation_manager.groups.items()
            for name, cfg in members.terms.items()
        }
        for section, cfgs in terms.items():
            for name, cfg in cfgs.items():
                if cfg is not None:
                    label, fit = f"The term '{section}.{name}'", is_fusable(cfg.func)
                    if hasattr(cfg.func, "reset"):
                        yield "reset", label, fit
                    if section == "events" and cfg.mode in ("reset", "interval"):
                        on_host = cfg.is_global_time or cfg.min_step_count_between_reset
                        yield (
                            "reset" if cfg.mode == "reset" else "intervals",
                            label,
                            fit and not on_host,
                        )
                    elif section != "events":
                        yield (
                            section,
                            label,
                            fit and is_fusable(getattr(cfg, "noise", None) or cfg.func),
                        )

    def _watch(self) -> None:
        cfg = self._env.cfg
        rewards = [term.params for term in cfg.rewards.values() if term is not None]
        unread = (cfg.scene, cfg.sim, cfg.viewer, cfg.rewards, cfg.curriculum, cfg.metrics)
        self._configs = ConfigWatch((cfg, *rewards), but=(*unread, cfg.recorders))

    def _notice_changes(self) -> None:
        if self._configs.has_changed():
            self._components.clear()
            self._plain_calls = _SETTLING_CALLS
            self._watch()
