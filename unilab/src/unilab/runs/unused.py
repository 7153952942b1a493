"""Finds the settings of a config that have no effect, because of another of its settings."""

from __future__ import annotations

import contextlib
import dataclasses
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import unisim
from unilab import managers, mdp, scene
from unilab.envs import ManagerBasedRlEnvCfg
from unilab.errors import UnilabWarning
from unilab.fusion import FusionCfg
from unilab.runs.cfg import DistillCfg, OnPolicyCfg, PpoCfg, RunCfg, TrainingCfg
from unilab.runs.networks import RndCfg
from unilab.runs.overrides import Key
from unilab.runs.selections import unread_parts
from unilab.scene.authoring import declare_scene


@dataclass(frozen=True)
class Unused:
    key: Key
    reason: str
    """A clause to follow "since", and then the way out."""
    cause: Key | None = None
    """The key that switches it off."""
    is_spare: bool = False
    """A task may hold it ready for other runs, so only an override of it is a mistake."""

    def __str__(self) -> str:
        return f"'{'.'.join(self.key)}' has no effect, since {self.reason}."


@dataclass(frozen=True)
class _Rule:
    """In a config of the class `owner` for which `applies` holds, nothing reads `keys`."""

    owner: type | tuple[type, ...]
    keys: tuple[str, ...]
    applies: Callable[[Any], bool]
    cause: str | None
    reason: str
    is_spare: bool = False


_LAG_KEYS = ("delay_hold_prob", "delay_update_period", "delay_per_env_phase")
_DELAYED = (managers.ObservationTermCfg, scene.ActuatorCfg)
_NOT_STAGED = ("step", "params")
_FOREIGN = "it is accepted only for the configs of other frameworks. Leave it out"

_RULES = (
    _Rule(
        TrainingCfg,
        ("wandb_project",),
        lambda training: training.logger != "wandb",
        "logger",
        "nothing is sent to wandb. Set training.logger=wandb",
        is_spare=True,
    ),
    _Rule(
        TrainingCfg,
        ("video_seconds",),
        lambda training: training.video_interval is None,
        "video_interval",
        "no video is made. Set training.video_interval",
        is_spare=True,
    ),
    _Rule(
        PpoCfg,
        ("desired_kl",),
        lambda algo: algo.schedule != "adaptive",
        "schedule",
        "the learning rate is fixed. Set algo.schedule=adaptive",
    ),
    _Rule(
        DistillCfg,
        ("gamma", "critic_groups"),
        bool,
        None,
        "distillation has no critic. Leave it out",
        is_spare=True,
    ),
    _Rule(
        RndCfg,
        ("final_weight",),
        lambda rnd: rnd.final_iteration is None,
        "final_iteration",
        "the weight is constant. Set algo.rnd.final_iteration",
    ),
    _Rule(
        managers.EventTermCfg,
        ("interval_range_s", "is_global_time"),
        lambda event: event.mode != "interval",
        "mode",
        "the event has no timer. Set its mode to 'interval'",
    ),
    _Rule(
        managers.EventTermCfg,
        ("min_step_count_between_reset",),
        lambda event: event.mode != "reset",
        "mode",
        "the event does not run at a reset. Set its mode to 'reset'",
    ),
    _Rule(
        _DELAYED,
        (*_LAG_KEYS, "delay_per_env", "delay_shared"),
        lambda cfg: cfg.delay_min_lag == cfg.delay_max_lag,
        "delay_max_lag",
        "the lag never varies. Raise delay_max_lag above delay_min_lag",
    ),
    _Rule(
        _DELAYED,
        _LAG_KEYS[1:],
        lambda cfg: cfg.delay_hold_prob == 1,
        "delay_hold_prob",
        "a lag lasts the whole episode. Lower delay_hold_prob",
    ),
    _Rule(
        _DELAYED,
        _LAG_KEYS[2:],
        lambda cfg: cfg.delay_update_period <= 1,
        "delay_update_period",
        "the lag is sampled at every step. Raise delay_update_period",
    ),
    _Rule(
        managers.ObservationTermCfg,
        _LAG_KEYS[2:],
        lambda term: not term.delay_per_env,
        "delay_per_env",
        "all environments share one lag. Set delay_per_env to true",
    ),
    _Rule(
        (managers.ObservationTermCfg, managers.ObservationGroupCfg),
        ("flatten_history_dim",),
        lambda cfg: not cfg.history_length,
        "history_length",
        "there is no history_length beside it. Set that too",
    ),
    _Rule(
        managers.ObservationGroupCfg,
        ("terms.*.history_length", "terms.*.flatten_history_dim"),
        lambda group: group.history_length is not None,
        "history_length",
        "the group's history_length holds for all its terms. Set that to null",
    ),
    _Rule(
        managers.ObservationGroupCfg,
        ("terms.*.noise",),
        lambda group: not group.enable_corruption,
        "enable_corruption",
        "the group has no noise. Set its enable_corruption to true",
        is_spare=True,
    ),
    _Rule(
        managers.ObservationGroupCfg,
        ("concatenate_dim",),
        lambda group: not group.concatenate_terms,
        "concatenate_terms",
        "the terms are not concatenated. Set concatenate_terms to true",
    ),
    _Rule(managers.ObservationGroupCfg, ("nan_check_per_term",), bool, None, _FOREIGN, True),
    _Rule(
        managers.NoiseModelWithAdditiveBiasCfg,
        ("bias_noise_cfg.operation",),
        bool,
        None,
        "a bias is always added. Leave it out",
        is_spare=True,
    ),
    _Rule(
        (mdp.JointPositionActionCfg, mdp.JointVelocityActionCfg),
        ("offset",),
        lambda action: action.use_default_offset,
        "use_default_offset",
        "the default state takes its place. Set use_default_offset to false",
    ),
    _Rule(
        mdp.UniformVelocityCommandCfg,
        ("ranges.heading", "rel_heading_envs", "heading_control_stiffness"),
        lambda command: not command.heading_command,
        "heading_command",
        "no command follows a heading. Set heading_command to true",
    ),
    _Rule(
        (mdp.LiftingCommandCfg, mdp.MultiCubeLiftingCommandCfg),
        ("target_position_range",),
        lambda command: command.difficulty == "fixed",
        "difficulty",
        "the point is fixed. Set difficulty to 'dynamic'",
    ),
    _Rule(
        mdp.MotionCommandCfg,
        ("adaptive_alpha", "adaptive_uniform_ratio", "adaptive_kernel_size"),
        lambda command: command.sampling_mode != "adaptive",
        "sampling_mode",
        "starts do not follow failures. Set sampling_mode to 'adaptive'",
    ),
    _Rule(
        mdp.MotionCommandCfg,
        ("adaptive_lambda",),
        lambda command: command.adaptive_kernel_size == 1,
        "adaptive_kernel_size",
        "a failure counts for one second. Raise adaptive_kernel_size",
    ),
    _Rule(
        mdp.DifferentialIKActionCfg,
        ("delta_pos_scale", "delta_ori_scale"),
        lambda action: not action.use_relative_mode,
        "use_relative_mode",
        "the action is the pose itself. Set use_relative_mode to true",
    ),
    _Rule(
        mdp.DifferentialIKActionCfg,
        ("delta_ori_scale",),
        lambda action: not action.orientation_weight,
        "orientation_weight",
        "the orientation is free. Raise orientation_weight",
    ),
    _Rule(
        mdp.DifferentialIKActionCfg,
        ("posture_target",),
        lambda action: not action.posture_weight,
        "posture_weight",
        "nothing draws the joints to it. Raise posture_weight",
    ),
    _Rule(
        scene.CameraSensorCfg,
        ("parent_body", "pos", "quat", "fovy", "orthographic"),
        lambda camera: camera.camera_name is not None,
        "camera_name",
        "the model sets up its own camera. Set camera_name to null",
    ),
    _Rule(
        scene.CameraSensorCfg,
        ("use_textures", "use_shadows"),
        lambda camera: "rgb" not in camera.data_types,
        "data_types",
        "the camera gives no colour. Add 'rgb' to data_types",
        is_spare=True,
    ),
    _Rule(
        scene.RayCastSensorCfg,
        ("exclude_parent_body",),
        lambda sensor: sensor.seen_groups is None,
        "include_geom_groups",
        "the rays see the terrain alone. Set include_geom_groups",
    ),
    _Rule(
        scene.RayVizCfg,
        ("hit_color",),
        lambda viz: not viz.show_rays,
        "show_rays",
        "no line is drawn. Set show_rays to true",
    ),
    _Rule(
        scene.RingPatternCfg,
        ("radius", "num_samples"),
        lambda pattern: bool(pattern.rings),
        "rings",
        "the rings take its place. Leave them out",
    ),
    _Rule(
        scene.BuiltinMuscleActuatorCfg,
        ("scale",),
        lambda muscle: muscle.force >= 0,
        "force",
        "the peak force is given. Make force negative",
    ),
    _Rule(
        scene.TerrainGeneratorCfg,
        ("num_cols",),
        lambda tiles: tiles.curriculum,
        "curriculum",
        "each kind of tile has one column. Set curriculum to false",
        is_spare=True,
    ),
    _Rule(scene.SceneCfg, ("extent",), bool, None, _FOREIGN, True),
    _Rule(
        mdp.MotionCommandCfg,
        ("start_ratio",),
        lambda command: command.sampling_mode == "start",
        "sampling_mode",
        "every episode starts on the first frame. Choose another sampling_mode",
    ),
    _Rule(
        scene.EntityCfg,
        ("collisions",),
        lambda entity: not entity.collides,
        "collides",
        "the entity collides with nothing. Set collides to true",
    ),
    _Rule(
        scene.EntityCfg,
        ("variant_assignment",),
        lambda entity: not entity.variants and not any(entity.variant_assignment or ()),
        "variants",
        "the entity has no variants. Give it some",
    ),
    _Rule(
        scene.ContactSensorCfg,
        ("secondary_policy",),
        lambda sensor: sensor.secondary is None,
        "secondary",
        "the sensor has no secondary. Give it one",
        is_spare=True,
    ),
    _Rule(
        FusionCfg,
        ("compiled",),
        lambda fusion: fusion.mode != "compiled",
        "mode",
        "nothing is compiled. Set env.fusion.mode=compiled",
        is_spare=True,
    ),
    _Rule(
        FusionCfg,
        ("handwritten",),
        lambda fusion: fusion.mode != "handwritten",
        "mode",
        "no hand-written component runs. Set env.fusion.mode=handwritten",
        is_spare=True,
    ),
)


def unused_settings(run: RunCfg) -> Iterator[Unused]:
    """The settings that are not at their defaults, and that nothing reads."""
    for key, cfg in _configs(run):
        for rule in _RULES:
            if isinstance(cfg, rule.owner) and rule.applies(cfg):
                cause = None if rule.cause is None else (*key, rule.cause)
                for pattern in rule.keys:
                    for found in _changed(cfg, pattern.split("."), key):
                        yield Unused(found, rule.reason, cause, rule.is_spare)
        params = vars(cfg).get("params")
        for name, value in params.items() if isinstance(params, dict) else ():
            if isinstance(value, scene.SceneEntityCfg):
                for part, reason, is_shared in unread_parts(vars(cfg).get("func"), value):
                    yield Unused((*key, "params", name, part), reason, is_spare=is_shared)
    yield from _unused_solver_settings(run.env.sim)
    for name, reward in run.env.rewards.items():
        if reward and reward.params and not reward.weight and not any(run.env.curriculum.values()):
            reason = "a reward of weight 0 is never called. Give it a weight"
            yield Unused(("env", "rewards", name, "params"), reason, is_spare=True)
    if why := _why_friction_is_unused(run.env):
        yield Unused(("env", "scene", "terrain", "friction"), why)


def unused_in_training(run: RunCfg) -> Iterator[Unused]:
    """Those, and the settings that a learner or a curriculum ignores or replaces."""
    yield from unused_settings(run)
    env, algo = run.env, run.algo
    if env.final_observation_groups:
        reason = "a learner chooses the groups that it bootstraps from. Leave it out"
        yield Unused(("env", "final_observation_groups"), reason, is_spare=True)
    read = {*algo.actor_groups, *(algo.critic_groups or ("critic",))}
    if isinstance(algo, PpoCfg):
        read |= set(algo.rnd.groups or ()) if algo.rnd else set()
        if run.training.init_from is not None:
            reason = "the noise starts as that of training.init_from. Set algo.init_from_std"
            yield Unused(("algo", "init_std"), reason, is_spare=True)
        elif algo.init_from_std is not None:
            reason = "the run starts from no other. Set training.init_from, or algo.init_std"
            yield Unused(("algo", "init_from_std"), reason, is_spare=True)
    if untied := _untied(run):
        yield untied
    if not any(env.recorders.values()) and not isinstance(algo, DistillCfg):
        for name in (name for name, group in env.observations.items() if group):
            if name not in read:
                reason = "no network reads it. Add it to algo.actor_groups or algo.critic_groups"
                yield Unused(("env", "observations", name), reason, is_spare=True)
    for key, (name, step) in staged_settings(env).items():
        if step <= 0:
            reason = f"the curriculum '{name}' replaces it at once. Change that, or set it to null"
            yield Unused(key, reason, is_spare=True)


def warn_of_unused(run: RunCfg) -> None:
    """For a config made in Python, in which what the user chose cannot be told from the rest."""
    for unused in unused_in_training(run):
        if not unused.is_spare:
            warnings.warn(str(unused), UnilabWarning, stacklevel=3)


def drop_unused_symmetry(run: RunCfg) -> None:
    """Turns symmetry off where the weights cannot be tied, and says so."""
    if untied := _untied(run):
        assert isinstance(run.algo, OnPolicyCfg)
        run.algo.symmetry = False
        cause = untied.reason.partition(". ")[0]
        warnings.warn(f"Symmetry is off for this run, since {cause}.", UnilabWarning, stacklevel=3)


def _untied(run: RunCfg) -> Unused | None:
    algo, key, fix = run.algo, ("algo", "symmetry"), "Leave out algo.symmetry"
    if not (isinstance(algo, OnPolicyCfg) and algo.symmetry):
        return None
    if isinstance(algo, DistillCfg):
        return Unused(key, f"a student's weights are not tied. {fix}", is_spare=True)
    for name in ("actor_rnn", "critic_rnn", "cnn", "actor_model", "critic_model"):
        if getattr(algo, name) is not None:
            reason = f"the weights of algo.{name} cannot be tied. {fix}"
            return Unused(key, reason, ("algo", name))
    return None


def staged_settings(env: ManagerBasedRlEnvCfg) -> dict[Key, tuple[str, int]]:
    """The keys that a built-in curriculum replaces, each with its name and the first such step."""
    found: list[tuple[int, Key, str]] = []
    for name, term in env.curriculum.items():
        if term is None:
            continue
        params = term.params
        owner: Key
        if term.func is mdp.commands_vel:
            owner = ("env", "commands", params["command_name"], "ranges")
            stages = params["velocity_stages"]
        elif term.func is mdp.reward_curriculum:
            owner, stages = ("env", "rewards", params["reward_name"]), params["stages"]
        elif term.func is mdp.termination_curriculum:
            owner, stages = ("env", "terminations", params["termination_name"]), params["stages"]
        else:
            continue
        for stage in stages:
            given = (key for key, value in vars(stage).items() if value is not None)
            keys: list[Key] = [(key,) for key in given if key not in _NOT_STAGED]
            keys += [("params", key) for key in getattr(stage, "params", ())]
            found += [(stage.step, (*owner, *key), name) for key in keys]
    return {key: (name, step) for step, key, name in sorted(found, reverse=True)}


def _configs(value: Any, key: Key = ()) -> Iterator[tuple[Key, Any]]:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        yield key, value
        value = vars(value)
    if isinstance(value, list | tuple):
        value = dict(enumerate(value))
    for name, item in value.items() if isinstance(value, dict) else ():
        yield from _configs(item, (*key, str(name)))


def _changed(cfg: Any, parts: list[str], key: Key) -> Iterator[Key]:
    """The keys under `cfg` that match `parts`, and whose values are not their defaults."""
    name, *rest = parts
    if name == "*":
        for entry, item in cfg.items():
            yield from _changed(item, rest, (*key, entry)) if item is not None else ()
    elif rest:
        yield from _changed(getattr(cfg, name), rest, (*key, name))
    elif field := cfg.__dataclass_fields__.get(name):
        has_factory = field.default_factory is not dataclasses.MISSING
        if getattr(cfg, name) != (field.default_factory() if has_factory else field.default):
            yield (*key, name)


def _unused_solver_settings(sim: scene.SimulationCfg) -> Iterator[Unused]:
    """They are spare, since one task serves every engine."""
    with contextlib.suppress(unisim.UnisimError):  # Whatever loads the backend says what is wrong.
        for option in unisim.get_profile(sim.backend).unused_options:
            reason = f"the solver of '{sim.backend}' has no such setting. Leave it out"
            for key in _changed(sim, [option], ("env", "sim")):
                yield Unused(key, reason, is_spare=True)


def _why_friction_is_unused(env: ManagerBasedRlEnvCfg) -> str | None:
    """A contact takes the friction of the geom with the higher priority, or else the larger one."""
    ground = env.scene.terrain
    if ground is None or ground.friction == scene.TerrainCfg().friction:
        return None
    entities = declare_scene(env.scene, env.sim.options(), None).entities
    models = [unisim.load_model(entity.source) for entity in entities if entity.collides]
    solids = [[geom for geom in m.geoms if geom.contype or geom.conaffinity] for m in models]
    geoms = [geom for solid in solids for geom in solid]
    events = [
        f"env.events.{name}.params.ranges"
        for name, event in env.events.items()
        if event and "geom_friction" in getattr(event.func, "model_fields", ())
    ]
    fix = f"Set {events[0]}" if events else "Set the friction under the entity's collisions"
    if geoms and all(any(geom.priority > 0 for geom in solid) for solid in solids if solid):
        first = next(geom.name for geom in geoms if geom.priority > 0)
        return f"geoms such as '{first}' have priority, so their own friction holds. {fix} instead"
    lowest = min((geom.friction[0] * (geom.priority >= 0) for geom in geoms), default=0)
    if ground.friction < lowest and not events:
        return f"a contact takes the larger friction, and every geom has {lowest:g} or more. {fix}"
    return None
