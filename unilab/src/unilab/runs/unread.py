"""Refuses an override of a stored run that the command at hand would never read."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from unilab.errors import ConfigError
from unilab.runs.overrides import Key, is_within, set_by

Use = Literal["eval", "crosscheck", "play", "video", "record", "export"]
"""`play` is in the browser, `video` is `play --video`, and `record` is `motion record`."""

_ALWAYS = {
    "algo": "the policy has been trained. Give it to 'unilab train'",
    "training": "nothing is being trained. Give it to 'unilab train'",
    "env.curriculum": "curricula stay as the checkpoint has them. Set the keys that they change",
    "env.expected_warnings": "only 'unilab check' reads it",
}
_BY_COMMANDS = {
    "env.scene.num_envs": "the command chooses that number. For a score, use --episodes",
    "env.auto_reset": "the command resets its environments itself",
    "env.final_observation_groups": "only a learner reads final observations",
    "env.is_finite_horizon": "only a learner reads it",
}
_DRAWING = ("debug_vis", "viz")
_NO_CAMERA = dict.fromkeys(
    (
        "env.viewer",
        *(f"env.{owner}.*.{key}" for owner in ("commands", "scene.sensors") for key in _DRAWING),
    ),
    "only 'unilab play' has a camera",
)
_NO_SCORE = dict.fromkeys(
    ("env.rewards", "env.scale_rewards_by_dt"), "no reward is shown. Give it to 'unilab eval'"
)
_NOT_EXPORTED = dict.fromkeys(
    (
        "env.observations.*.terms.*.delay_per_env",
        "env.observations.*.terms.*.delay_per_env_phase",
        "env.scene.entities.*.articulation.actuators.*.delay_per_env_phase",
        "env.scene.entities.*.articulation.actuators.*.delay_shared",
        "training.device",
        "env.seed",
        "env.episode_length_s",
        "env.events",
        "env.terminations",
        "env.recorders",
        "env.fusion",
        "env.scene.env_spacing",
        "env.scene.terrain.max_init_terrain_level",
        "env.scene.terrain.terrain_generator.sub_terrains.*.proportion",
        "env.scene.entities.*.variants",
        "env.scene.entities.*.variant_assignment",
        "env.scene.entities.*.articulation.soft_joint_pos_limit_factor",
        "env.sim.backend",
        "env.sim.device",
        "env.sim.num_threads",
    ),
    "an export does not hold it",
)
_BY_USE: dict[Use, dict[str, str]] = {
    "eval": _NO_CAMERA | {"env.scene.primary_entity": "a score does not depend on it"},
    "crosscheck": _NO_CAMERA
    | {
        "env.fusion": "a crosscheck runs the plain terms",
        "env.recorders": "a crosscheck runs no recorder",
    },
    "play": {"env.scene.num_envs": "--num-envs chooses that number"}
    | dict.fromkeys(("env.viewer.width", "env.viewer.height"), "it is for --video alone"),
    "video": _NO_SCORE,
    "record": _NO_CAMERA | _NO_SCORE,
    "export": _NO_CAMERA | _NO_SCORE | _NOT_EXPORTED,
}
_CODE_KEYS = ("func", "_target_", "class_name")
_TRUE_OF_EXPORTS = (
    ("env.sim.backend", "mujoco"),
    ("env.sim.device", "cpu"),
    ("training.device", "cpu"),
)


def refuse_unread(stored: dict[str, Any], overrides: Sequence[str], use: Use | None = None) -> None:
    """Raises if an override would have no effect on `use`, or with `None` on any use.

    Args:
        stored: The run's config, as plain data.
        overrides: As on the command line.
        use: What is to be done with the run.
    """
    asked = set_by(overrides)
    reasons = _ALWAYS if use is None else _ALWAYS | _BY_COMMANDS | _BY_USE[use]
    has_recorder = any(stored["env"].get("recorders", {}).values()) or any(
        is_within(key, "env.recorders") and value for key, value in asked.items()
    )
    if use in ("crosscheck", "export") or (use is not None and not has_recorder):
        reasons = reasons | _unrecorded(stored, asked, use)
    else:  # A recorder may read rewards too.
        reasons = {pattern: why for pattern, why in reasons.items() if pattern not in _NO_SCORE}
    for key, value in asked.items():
        name = ".".join(key)
        if use == "export" and (name, value) in _TRUE_OF_EXPORTS:
            continue
        if _replaces_own_code(stored, key, value) or (
            name == "training.device" and use != "export"
        ):
            continue
        if name == "env.seed" and value is None:
            raise ConfigError("Episodes of a stored run are always seeded. Give seed= a number.")
        _refuse(key, reasons)


def refuse_unplayed(overrides: Sequence[str], use: Use) -> None:
    """Raises if an override would have no effect on a task that is played with no policy."""
    untrained = dict.fromkeys(("algo", "training"), "nothing is being trained")
    reasons = _ALWAYS | untrained | _BY_COMMANDS | _BY_USE[use]
    del reasons["env.curriculum"]  # A task's curricula run, as they do when training begins.
    for key in set_by(overrides).keys() - {("training", "device")}:
        _refuse(key, reasons)


def _refuse(key: Key, reasons: dict[str, str]) -> None:
    for pattern, reason in reasons.items():
        if is_within(key, pattern):
            raise ConfigError(f"'{'.'.join(key)}' has no effect here, since {reason}.")


def _unrecorded(stored: dict[str, Any], asked: dict[Key, Any], use: Use) -> dict[str, str]:
    """What only a recorder could read. The viewer plots every observation."""
    groups = {key[2] for key in asked if is_within(key, "env.observations.*") and use != "play"}
    return {
        "env.metrics": "only the log of training shows metrics",
        **{
            f"env.observations.{group}": "the policy does not read that group"
            for group in groups - set(stored["algo"]["actor_groups"])
        },
    }


def _replaces_own_code(stored: dict[str, Any], key: Key, value: Any) -> bool:
    """Whether it drops or renames code from outside UniLab, without which a run may not open."""
    renames = key[-1] in _CODE_KEYS
    node: Any = stored
    for name in key[:-1] if renames else key:
        node = node.get(name) if isinstance(node, dict) else None
    return (renames or value is None) and _names_own_code(node)


def _names_own_code(node: Any) -> bool:
    if not isinstance(node, dict):
        return False
    names = (str(node.get(key, "")).removeprefix("dr.") for key in _CODE_KEYS)
    return any("." in name and not name.startswith("unilab.") for name in names) or any(
        map(_names_own_code, node.values())
    )
