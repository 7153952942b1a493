"""Each key of the config's schema changes what a command computes, or the command refuses it."""

import contextlib
import copy
import dataclasses
import functools
import inspect
import sys
import tempfile
import typing
from pathlib import Path
from unittest import mock

import mujoco
import numpy as np
import pytest
import torch
import yaml

import unilab as ul
import unisim
from unilab.config import Cfg, structure, unstructure
from unilab.envs.rendering import Layers
from unilab.mdp.manipulation import lifting
from unilab.motion import save_motion
from unilab.runs.devices import resolve_placement
from unilab.runs.unread import Use, refuse_unread
from unilab.runs.unused import _RULES, _configs, unused_in_training
from unilab.scene.selection import RARE_KINDS
from unilab.scene.tiles.base import FramedTerrainCfg
from unilab.training.algorithms import trainer_class

LIMBS = "".join(
    f'<body name="{name}" pos="{x} {y} 0"><joint name="{name}" axis="0 1 0" range="-25 25"/>'
    f'<geom name="foot_{name}" pos="0 0 -0.07" size="0.04"/>'
    f'<site name="{name}" pos="0 0 -0.07"/></body>'
    for name, x, y in zip("abcd", (0.1, 0.1, -0.1, -0.1), (0.1, -0.1, 0.1, -0.1), strict=True)
)
MODEL = '<mujoco><worldbody><body name="{0}"><freejoint/><geom name="{0}" size="{1}"/>{2}</body>'
MODEL += "</worldbody></mujoco>"


def family_of(base):
    """The class, and ours that derive from it."""
    classes = [base]
    for cls in classes:
        classes += [sub for sub in cls.__subclasses__() if sub.__module__.startswith("unilab.")]
    return classes


ELSEWHERE = {
    # The key, and the tests of its effect, which a short run on one CPU cannot show.
    "RunCfg.task": "runs/test_compose.py",
    "TrainingCfg.run_dir": "runs/test_compose.py",
    "TrainingCfg.max_iterations": "cli/test_commands.py",
    "TrainingCfg.save_interval": "cli/test_commands.py",
    "TrainingCfg.max_diverged_fraction": "training/test_trainer.py",
    "TrainingCfg.logger": "training/logs/test_wandb.py",
    "TrainingCfg.wandb_project": "training/logs/test_wandb.py",
    "TrainingCfg.episode_window": "training/logs/test_curves.py",
    "TrainingCfg.video_interval": "training/logs/test_wandb.py",
    "TrainingCfg.video_seconds": "training/logs/test_wandb.py",
    "TrainingCfg.collector_tensor_device": "distributed/test_placement.py",
    "ManagerBasedRlEnvCfg.expected_warnings": "evaluation/test_check.py",
    "TrainingCfg.device": "distributed/test_placement.py",
    "TrainingCfg.torch_threads": "training/algorithms/test_ppo.py",
    "PpoCfg.matrix_path": "training/algorithms/test_ppo.py",
    "PpoCfg.settle_iteration": "training/test_trainer.py",
    "TrainingCfg.init_from": "training/transfer/test_init_from.py",
    **{
        f"{cls.__name__}.{key}": tests
        for tests, classes in {
            "training/algorithms/test_models.py": (ul.RnnCfg, ul.CnnCfg, ul.RndCfg, ul.ClassCfg),
            "training/transfer/test_distill.py": (ul.DistillCfg,),
            "mdp/manipulation/test_lifting.py": (
                lifting.BaseLiftingCommandCfg,
                lifting.LiftingCommandCfg,
                lifting.ObjectPoseRangeCfg,
                lifting.TargetPositionRangeCfg,
            ),
            "mdp/test_task_space_actions.py": (
                ul.mdp.DifferentialIKActionCfg,
                ul.BuiltinMuscleActuatorCfg,
                ul.XmlActuatorCfg,
            ),
            "scene/test_dc_motor.py": (
                ul.BuiltinDcMotorActuatorCfg,
                *(ul.DcMotorDatasheetParams, ul.DcMotorPhysicalParams),
            ),
            "mdp/test_images.py": (ul.CameraSensorCfg,),
            "mdp/locomotion/test_velocity.py": (ul.mdp.VelocityVizCfg,),
            "scene/test_learned_actuator.py": (ul.LearnedMlpActuatorCfg,),
            "scene/test_rays.py": (
                *(ul.LidarPatternCfg, ul.PinholeCameraPatternCfg, ul.RingCfg, ul.RayVizCfg),
            ),
            "scene/test_tiles.py": (
                *family_of(FramedTerrainCfg),
                *(ul.MeshTerrainCfg, ul.FlatPatchSamplingCfg),
            ),
        }.items()
        for cls in classes
        for key in inspect.get_annotations(cls)
        if not any(key in inspect.get_annotations(base) for base in cls.__mro__[1:])
    },
    "ActuatorCfg.transmission_type": "mdp/test_task_space_actions.py",
    "SubTerrainCfg.flat_patch_sampling": "scene/test_tiles.py",
    "TerrainEntityCfg.terrain_type": "scene/test_tiles.py",
    **dict.fromkeys(
        ("MotionCommandCfg.adaptive_kernel_size", "MotionCommandCfg.adaptive_lambda"),
        "mdp/tracking/test_tracking.py",
    ),
    **{
        f"SceneEntityCfg.{kind}_{way}": "mdp/test_dr_structure.py"
        for kind in RARE_KINDS
        for way in ("names", "ids")
    },
    "InitialStateCfg.enforce_limits": "scene/test_authoring.py",
    "MotionCommandCfg.require_physical": "motion/test_loader.py",
    "MultiCubeLiftingCommandCfg.entity_names": "mdp/manipulation/test_lifting.py",
    # The task's motion command sets the velocity at each start too.
    "UniformVelocityCommandCfg.init_velocity_prob": "mdp/locomotion/test_velocity.py",
    "FusionCfg.mode": "fusion/test_fusion.py",
    "FusedComponentCfg.func": "fusion/test_fusion.py",
    "FusedComponentCfg.fingerprint": "fusion/test_fusion.py",
    "ObservationGroupCfg.nan_policy": "envs/test_divergence.py",
    "JointActionCfg.preserve_order": "mdp",
    # Each term reads the one kind of part that it acts on.
    **{f"SceneEntityCfg.{key}": "mdp" for key in ("body_ids", "geom_ids", "actuator_ids")},
    "SceneEntityCfg.preserve_order": "mdp",
}
VALUES = {
    # Where the first value of the right type would be too mild to show.
    "OnPolicyCfg.activation": "gelu",
    "PpoCfg.desired_kl": 1e-9,
    "PpoCfg.clip_param": 1e-6,
    "ManagerBasedRlEnvCfg.episode_length_s": 0.02,
    "MotionCommandCfg.adaptive_uniform_ratio": 1000.0,
    "ObservationGroupCfg.concatenate_dim": 1,
    "DcMotorActuatorCfg.saturation_effort": 0.01,
    "DcMotorActuatorCfg.velocity_limit": 0.01,
    "UniformVelocityCommandCfg.rel_heading_envs": 0.0,
    "TerrainCfg.max_init_terrain_level": 1,
    "SubTerrainCfg.proportion": 9.0,
    "EventTermCfg.min_step_count_between_reset": 100,
    "EntityCfg.variant_assignment": [0] * 12,
    "ContactMatch.exclude": ["foot_a"],
    "RayCastSensorCfg.max_distance": 0.01,
    "RingPatternCfg.rings": [{"radius": 0.5, "num_samples": 2}],
}
OTHERS = (0.05, 2, [0.1, 0.2], [0.1, 0.2, 0.3], [0, 1, 0, 0], {".*": 0.1}, {".*": [0, 0.1]})
OTHERS += ({"x": [0.1, 0.2]}, ["actor"], [9], "other", {"other": 1})


def schema():
    """Each config class's own fields, by the names that the config reference gives them."""
    classes = family_of(Cfg)[1:]
    return {owner_of(cls, field.name) for cls in classes for field in dataclasses.fields(cls)}


def owner_of(cls, name):
    first = next(base for base in reversed(cls.__mro__) if name in inspect.get_annotations(base))
    return f"{first.__name__}.{name}"


SCHEMA = sorted(schema())
LEARNED_APART = [name for name in SCHEMA if name.startswith("FlashSacCfg.")]


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    folder = tmp_path_factory.mktemp("every_key")
    tree = yaml.safe_load(Path(__file__).with_name("every_key.yaml").read_text())
    robot, ball = tree["env"]["scene"]["entities"].values()
    for entity, name, size in ((robot, "base", 0.05), (ball, "ball", 0.1)):
        entity["model_file"] = str(folder / f"{name}.xml")
        Path(entity["model_file"]).write_text(MODEL.format(name, size, LIMBS * (name == "base")))
    ball["variants"][0]["model_file"] = ball["model_file"]
    spec = unisim.EntitySpec(name="robot", source=robot["model_file"])
    skeleton = ul.Skeleton(unisim.SceneSpec(entities=[spec]), "robot")
    pose = torch.tensor([0, 0, 0.1, 0.8, 0, 0, 0.6]).repeat(40, 1)
    joints = torch.linspace(-0.4, 0.4, 40)[:, None].repeat(1, 4)
    save_motion(folder / "clip.npz", skeleton.animate(*pose.split([3, 4], 1), joints, 10), skeleton)
    tree["env"]["commands"]["motion"]["motion_file"] = str(folder / "clip.npz")
    (folder / "task.yaml").write_text(yaml.safe_dump(tree, sort_keys=False))
    return str(folder / "task.yaml")


class Bench:
    """Changes one key of the task at a time, and says what that changed."""

    def __init__(self, task):
        self.folder = Path(task).with_name("run")
        self.cfg = ul.load_run(task, [f"training.run_dir={self.folder}"])
        ul.train(self.cfg)
        self.run = ul.TrainedRun(self.folder)
        self.tree = unstructure(self.run.cfg)
        self.played, self.learned = self.play(self.run.cfg), learn(self.run.cfg)
        self.exported, self.places = self.export(self.run.cfg), {}
        for key, cfg in _configs(self.run.cfg):
            for field in dataclasses.fields(cfg):
                self.places.setdefault(owner_of(type(cfg), field.name), []).append(
                    (cfg, (*key, field.name))
                )

    def changed(self, name, owner, key):
        """Another valid value of the key and its config, or `None` if all others are refused."""
        old = unstructure(vars(owner)[key[-1]]) if not key[-1].endswith("_ids") else None
        if any(True for _ in _configs(vars(owner)[key[-1]])):  # Those have keys of their own.
            return None, None
        hint = typing.get_type_hints(type(owner), vars(ul) | vars(ul.mdp) | _scope(owner))[key[-1]]
        choices = typing.get_args(hint) if typing.get_origin(hint) is typing.Literal else ()
        for value in (VALUES.get(name, old), *choices, *nearby(old), *OTHERS, None):
            if value != old:
                with contextlib.suppress(ul.ConfigError):
                    return value, structure(ul.RunCfg, edited(self.tree, key, value))
        return None, None

    def play(self, cfg):
        run = copy.copy(self.run)
        run.cfg = cfg
        with run.make_env(12) as env:
            model = env.sim.backend.scene.model
            compiled = np.zeros(mujoco.mj_sizeModel(model), np.uint8)
            mujoco.mj_saveModel(model, None, compiled)
            seen = {"model": [compiled.tobytes()], "camera": [repr(env.cfg.viewer)]}
            seen["camera"] += Layers(env).default
            seen["subject"] = [env.scene.primary_entity.name]
            seen["threads"] = [env.sim.backend.num_threads]
            obs, _ = env.reset()
            for step in range(12):
                obs, reward, terminated, _, extras = env.step(run(obs) + (-1) ** (step // 3))
                sensors = [env.scene[sensor.name].data for sensor in cfg.env.scene.sensors]
                now = {
                    "motion": (obs["actor"], env.sim.backend.get_view("qpos"), terminated, sensors),
                    "score": (reward, env.command_manager.get_term("motion").metrics),
                    "training": (obs, extras["log"]),
                    "rewards": reward,
                    "observations": obs,
                }
                for channel, values in now.items():
                    seen.setdefault(channel, []).extend(numbers(values))
        return seen

    def export(self, cfg):
        """Every file but the network, which is slow to convert and which no override changes."""
        run = copy.copy(self.run)
        run.cfg = cfg
        with tempfile.TemporaryDirectory() as folder, mock.patch("torch.onnx.export"):
            files = sorted(ul.export(run, Path(folder, "out")).glob("*.*"))
            return [path.read_bytes() for path in files]

    def effects(self, cfg):
        try:
            seen = self.play(cfg)
        except unisim.UnisimError:
            return {"error"}
        return {channel for channel in seen if seen[channel] != self.played[channel]}


def _scope(cfg):
    return {k: v for c in type(cfg).__mro__ for k, v in vars(sys.modules[c.__module__]).items()}


def nearby(value):
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int | float):
        return [value + 1] if isinstance(value, int) else [value / 2 or 0.5]
    if isinstance(value, list) and all(isinstance(x, int | float) for x in value):
        return [[x / 2 + 0.01 for x in value], [2 * x for x in value]]
    return []


def edited(tree, key, value):
    tree = copy.deepcopy(tree)
    step = lambda node, name: node[int(name) if isinstance(node, list) else name]  # noqa: E731
    functools.reduce(step, key[:-1], tree)[key[-1]] = value
    return tree


def numbers(value):
    if isinstance(value, torch.Tensor):
        return [(value.shape, value.detach().numpy().tobytes())]
    value = vars(value) if dataclasses.is_dataclass(value) else value
    value = list(value.values()) if isinstance(value, dict) else value
    return [x for item in value for x in numbers(item)] if isinstance(value, list | tuple) else []


def learn(cfg):
    try:
        trainer = trainer_class(cfg)(cfg, resolve_placement(cfg.training, cfg.env.sim))
    except unisim.UnisimError as error:
        return str(error)
    with contextlib.closing(trainer):
        figures = [trainer.iterate() for _ in range(2)]
        return repr(figures), numbers(trainer.state_dict()["learner"])


def override(key, value):
    text = yaml.safe_dump([value], default_flow_style=True, width=10**6).strip()[1:-1]
    return f"{'.'.join(key)}={text}"


@pytest.fixture(scope="module")
def bench(task):
    return Bench(task)


SHOWN_BY = {
    "eval": {"motion", "score"},
    "crosscheck": {"motion", "score", "subject"},
    "play": {"motion", "camera", "subject", "rewards", "observations"},
    "video": {"motion", "camera", "subject"},
    "record": {"motion", "subject"},
    "export": {"export"},
}


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted({*SCHEMA} - {*ELSEWHERE, *LEARNED_APART}))
def test_a_key_takes_effect_or_is_refused_by_name(bench, name):
    assert name in bench.places, f"Give every_key.yaml a config with '{name}'."
    for owner, key in bench.places[name]:
        value, cfg = bench.changed(name, owner, key)
        if cfg is None:
            return
        dotted, text = ".".join(key), override(key, value)
        if not any(unused.key == key for unused in unused_in_training(cfg)):
            break
    else:
        with pytest.raises(ul.ConfigError, match=f"'{dotted}' has no effect"):
            ul.load_run(str(bench.folder.with_name("task.yaml")), [text])
        return

    if name != "SimulationCfg.python":
        with pytest.raises(ul.ConfigError, match=dotted):
            ul.resume(bench.folder, [text])
    accepted = []
    for use in typing.get_args(Use):
        try:
            refuse_unread(bench.tree, [text], use)
            accepted.append(use)
        except ul.ConfigError as error:
            assert dotted in str(error)
    effects = bench.effects(cfg) if accepted else set()
    if "export" in accepted and not effects & {"error", "model"}:
        effects |= {"export"} if bench.export(cfg) != bench.exported else set()
    for use in accepted:
        assert effects & {"error", "model", "threads", *SHOWN_BY[use]}, f"{use} ignores {text}"
    has_effect = bool(effects) or learn(cfg) != bench.learned
    assert has_effect, f"train ignores {text}"


@pytest.mark.slow
def test_flashsac_reads_each_of_its_keys(tmp_path, monkeypatch):
    """Its collector is a process, which is too slow to start again for each key."""
    read = set()

    def note(cfg, name):
        if "algorithms" in sys._getframe(1).f_code.co_filename:
            read.add(f"FlashSacCfg.{name}")
        return object.__getattribute__(cfg, name)

    small = ["algo.num_steps_per_env=1", "training.max_iterations=1", "env.scene.num_envs=2"]
    cfg = ul.load_run("cartpole", ["algo=flashsac", *small, f"training.run_dir={tmp_path}"])
    monkeypatch.setattr(ul.FlashSacCfg, "__getattribute__", note)
    ul.train(cfg)
    assert {*LEARNED_APART} <= read


def test_every_key_that_is_named_here_or_in_a_rule_exists():
    assert {*ELSEWHERE, *VALUES} <= {*SCHEMA}
    for rule in _RULES:
        owners = rule.owner if isinstance(rule.owner, tuple) else [rule.owner]
        fields = {field.name for owner in owners for field in dataclasses.fields(owner)}
        assert {key.partition(".")[0] for key in (*rule.keys, rule.cause) if key} <= fields
