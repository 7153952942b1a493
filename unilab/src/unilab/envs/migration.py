"""Brings the stored state of an environment from an earlier format to the present one.

Format 1 was keyed by the attributes that each object had then. Those left out here followed from
the config and the model, and are built anew.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import torch

from unilab.config.state import ATTRIBUTES, StateError, keeps_attributes, require_keys

if TYPE_CHECKING:
    from unilab.envs import ManagerBasedRlEnv
    from unilab.managers.base import ManagerBase
    from unilab.scene import Entity

STATE_VERSION = 2

State = Mapping[str, Any]

_FIRST_ATTRIBUTES = {
    "CommandTerm": {"time_left": "time_left", "count": "command_counter", "metrics": "metrics"},
    "UniformVelocityCommand": {
        "velocity": "vel_command_b",
        "heading": "heading_target",
        "follows_heading": "is_heading_env",
        "steps": "_steps",
    },
    "MotionCommand": {"frame": "time_steps", "failures": "bin_failed_count"},
    "TargetAction": {
        "scale": "scale",
        "offset": "offset",
        "bounds": "bounds",
        "raw": "_raw",
        "processed": "_processed",
    },
    "IdealPdActuator": {"stiffness": "stiffness", "damping": "damping"},
    "ContactSensor": {"history": "_history", "current_times": "_current", "last_times": "_last"},
    "Terrain": {"origins": "terrain_origins", "levels": "terrain_levels", "types": "terrain_types"},
    "apply_body_impulse": {"time_left": "time_left", "pushing": "pushing"},
    "posture": {"std": "std"},
    "feet_follow_stride": {"rest_positions": "_rest", "per_turn": "_per_turn"},
}
"""By built-in class: the attribute that held each piece of its state in format 1."""


def migrate(state: State, env: ManagerBasedRlEnv) -> dict[str, Any]:
    """`state` in the present format, without its version. `env` says what class each term has."""
    if "parts" in state and "format_version" not in state:
        try:
            return _from_first(state, env)
        except KeyError as error:
            raise StateError("is missing", error.args[0]) from None
    for key in ("format_version", "config"):
        if key not in state:
            raise StateError("is missing", key)
    if state["format_version"] != STATE_VERSION:
        problem = f"is {state['format_version']}, which is newer than this release. Upgrade UniLab"
        raise StateError(problem, "format_version")
    return {key: value for key, value in state.items() if key != "format_version"}


def stored_terrain(state: State) -> State | None:
    """The `origins`, `levels` and `types` of a generated terrain, from a state of any format."""
    if "format_version" in state:
        terrain = state["scene"]["terrain"]
    elif terrain := state["parts"]["scene"]["parts"].get("/terrain"):
        terrain = {name: terrain[old] for name, old in _FIRST_ATTRIBUTES["Terrain"].items()}
    return terrain if terrain and terrain["origins"] is not None else None


def _from_first(state: State, env: ManagerBasedRlEnv) -> dict[str, Any]:
    own, parts = state["own"], state["parts"]
    rng, divergence = parts["rng"], parts["divergence"]
    return {
        "config": state["config"],
        "step_count": own["common_step_counter"],
        "episode_length": own["_episode_length"],
        "reward": own["reward_buf"],
        "ended": own["reset_buf"],
        "awaiting_reset": own["_awaiting_reset"],
        "may_await_reset": own["_may_await_reset"],
        "sim": parts["sim"],
        "scene": _scene(parts["scene"], env),
        "rng": {key.removeprefix("_"): value for key, value in rng.items()},
        "divergence": {
            **{key: divergence[key] for key in ("pending", "counts", "replay")},
            "may_be_pending": divergence["_found"],
        },
        "fusion": parts["fusion"],
        "observations": _observations(parts["Observation"], env),
        **_managers(parts, env),
    }


def _managers(parts: State, env: ManagerBasedRlEnv) -> dict[str, Any]:
    def convert(manager: ManagerBase[Any], by_term: State | None = None, **names: str) -> Any:
        """`by_term` names the tensors whose first dimension runs over the terms."""
        old, terms = parts[manager.kind], manager.active_terms
        state = {name: old["own"][attribute] for name, attribute in names.items()}
        for name, attribute in (by_term or {}).items():
            if len(values := old["own"][attribute]) != len(terms):
                problem = f"is of {len(values)} terms, but the task has {len(terms)}"
                raise StateError(problem, manager.kind, attribute)
            state[name] = dict(zip(terms, values, strict=True))
        return state | {"terms": _objects(old["terms"], manager.stateful_terms)}

    return {
        "events": convert(env.event_manager, timers="_timers", last_reset_step="_last_run"),
        "commands": convert(env.command_manager),
        "actions": convert(env.action_manager, history="_history"),
        "terminations": convert(
            env.termination_manager,
            {"fired": "_fired"},
            terminated="terminated",
            time_outs="time_outs",
        ),
        "rewards": convert(env.reward_manager, {"episode_sums": "_sums", "latest": "step_rewards"}),
        "curriculum": convert(env.curriculum_manager, latest="_latest"),
        "metrics": convert(env.metrics_manager, {"values": "_values"}, steps="_steps"),
        "recorders": convert(env.recorder_manager),
    }


def _observations(old: State, env: ManagerBasedRlEnv) -> dict[str, Any]:
    manager, terms, groups = env.observation_manager, dict(old["terms"]), {}
    for group, members in manager.active_terms.items():
        pipelines = {term: terms.pop(f"{group}/{term} pipeline") for term in members}
        # Terms with a history or a delay all counted alike, and the others stayed at zero.
        ages = [p["_age"] for p in pipelines.values()]
        groups[group] = {
            "age": max(ages, key=lambda age: int(age.sum())),
            "history": {t: p["_history"] for t, p in pipelines.items() if p["history_length"]},
            "noise_bias": {t: p["_bias"] for t, p in pipelines.items() if p["_bias"].shape[1]},
            "delays": {
                t: {"frames": p["_delayed"], "lag": p["_lag"], "phase": p["_phase"]}
                for t, p in pipelines.items()
                if p["_delayed"].shape[1]
            },
        }
    return {
        "terms": _objects(terms, manager.stateful_terms),
        "latest": old["own"]["_latest"] or {},
        "groups": groups,
    }


def _scene(old: State, env: ManagerBasedRlEnv) -> dict[str, Any]:
    scene, parts = env.scene, dict(old["parts"])
    terrain = parts.pop("/terrain", None)
    entities = {
        name: _entity(parts.pop(name), scene.entity(name)) for name in scene.cfg.physical_entities
    }
    sensors = {cfg.name: scene.sensors[cfg.name] for cfg in scene.cfg.sensors}
    return {
        "ctrl": old["ctrl"],
        "env_origins": old["env_origins"],
        "entities": entities,
        "sensors": _objects(parts, sensors),
        "terrain": _object(terrain, scene.terrain) if terrain and scene.terrain else terrain,
    }


def _entity(old: State, entity: Entity) -> dict[str, Any]:
    # One list held the actuators, and then the delay of each that had one.
    stored, live = old["actuators"], entity.actuators
    delayed = [i for i, actuator in enumerate(live) if actuator.cfg.delay_max_lag]
    require_keys(dict(enumerate(stored)), range(len(live) + len(delayed)))
    return {
        "data": old["data"],
        "actuators": {i: _object(stored[i], actuator) for i, actuator in enumerate(live)},
        "delays": {
            i: {name: line[f"_{name}"] for name in ("past", "age", "lag", "phase")}
            for i, line in zip(delayed, stored[len(live) :], strict=True)
        },
    }


def _objects(old: State, live: State) -> dict[str, Any]:
    """A name that the task lacks is passed on, for loading to refuse."""
    return {name: _object(item, live[name]) if name in live else item for name, item in old.items()}


def _object(old: Any, live: Any) -> Any:
    if hasattr(live, "load_state_dict"):
        return old
    rest = dict(old)
    state: dict[str, Any] = {}
    for base in type(live).__mro__:
        if base.__module__.startswith("unilab."):
            names = _FIRST_ATTRIBUTES.get(base.__name__, {})
            state |= {name: rest.pop(attribute) for name, attribute in names.items()}
            if base.__name__ == "UniformVelocityCommand":  # It had no odometer, so that starts now.
                state["odometer"] = live.odometer and torch.zeros_like(live.odometer.state)
    return state | {ATTRIBUTES: rest} if keeps_attributes(live) else state
