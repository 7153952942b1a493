"""Calls each of mjlab's terms and ours on the same states of the same environments."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

import unilab as ul
from parity.helpers import difference
from unilab import mdp

STEPS, ENVS = 60, 16
FEET = {"site_names": ("FR", "FL", "RR", "RL")}
TWIST, MOTION, LIFT = ({"command_name": name} for name in ("twist", "motion", "lift"))
HAND = {"asset_cfg": {"site_names": ("grasp_site",)}}
BASE = {"asset_cfg": {"body_names": ("base",)}}
Calls = list[tuple[str, dict[str, Any]]]
"""Names of terms, with the parameters of them all. An `asset_cfg` is of the robot."""

WALKING: Calls = [
    ("base_lin_vel base_ang_vel projected_gravity joint_pos_rel joint_vel_rel last_action", {}),
    ("is_alive is_terminated joint_torques_l2 joint_vel_l2 joint_acc_l2 action_rate_l2", {}),
    ("action_acc_l2 mean_action_acc joint_pos_limits flat_orientation_l2 time_out", {}),
    ("electrical_power_cost", {"asset_cfg": {"joint_names": (".*",)}}),
    ("generated_commands", TWIST),
    ("posture", {"asset_cfg": {"joint_names": (".*",)}, "std": {".*": 0.5}}),
    ("bad_orientation", {"limit_angle": 0.3}),
    ("root_height_below_minimum", {"minimum_height": 0.28}),
    ("builtin_sensor angular_momentum_penalty", {"sensor_name": "momentum"}),
    ("projected_gravity_from_sensor", {"sensor_name": "up"}),
    ("foot_height", {"sensor_name": "feet"}),
    ("foot_air_time foot_contact foot_contact_forces", {"sensor_name": "touch"}),
    ("illegal_contact feet_air_time soft_landing", {"sensor_name": "touch"}),
    ("self_collision_cost", {"sensor_name": "whole"}),
    ("feet_slip", {"sensor_name": "touch", "asset_cfg": FEET, **TWIST}),
    ("feet_clearance", {"target_height": 0.1, "height_sensor_name": "feet", "asset_cfg": FEET}),
    (
        "feet_swing_height",
        {"sensor_name": "touch", "height_sensor_name": "feet", "target_height": 0.1}
        | {"command_threshold": 0.05, **TWIST},
    ),
    ("track_linear_velocity track_angular_velocity", {"std": 2.0, **TWIST}),
    ("upright", {"std": 0.5, **BASE}),
    ("upright", {"std": 0.5, "terrain_sensor_names": ("scan",), **BASE}),
    ("terrain_normal_from_sensors", {"sensor_names": ("scan",)}),
    ("body_angular_velocity_penalty", BASE),
    (
        "variable_posture",
        {"std_standing": {".*": 0.3}, "std_walking": {".*": 0.5}, "std_running": {".*": 0.8}}
        | {"asset_cfg": {"joint_names": (".*",)}, **TWIST},
    ),
]
WRISTS = ("left_wrist_yaw_link", "right_wrist_yaw_link")
TRACKING: Calls = [
    ("motion_anchor_pos_b motion_anchor_ori_b robot_body_pos_b robot_body_ori_b", MOTION),
    *(
        (f"motion_{name}_error_exp", {"std": std, **MOTION})
        for name, std in {
            "global_anchor_position": 0.3,
            "global_anchor_orientation": 0.4,
            "relative_body_position": 0.3,
            "relative_body_orientation": 0.4,
            "global_body_linear_velocity": 1.0,
            "global_body_angular_velocity": 6.0,
        }.items()
    ),
    ("bad_anchor_pos bad_motion_body_pos", {"threshold": 0.1, **MOTION}),
    ("bad_anchor_pos_z_only bad_motion_body_pos_z_only", {"threshold": 0.04, **MOTION}),
    ("bad_anchor_ori", {"threshold": 0.02, "asset_cfg": {}, **MOTION}),
    ("compute_mpkpe compute_root_relative_mpkpe compute_joint_velocity_error", {}),
    ("compute_ee_position_error compute_ee_orientation_error", {"ee_body_names": WRISTS}),
]
CUBE, STDS = {"object_name": "cube"}, {"reaching_std": 0.3, "bringing_std": 0.4}
LIFTING: Calls = [
    ("ee_to_object_distance", CUBE | HAND),
    ("object_to_goal_distance", CUBE | LIFT),
    ("ee_velocity", HAND),
    ("target_position", LIFT | HAND),
    ("staged_position_reward", LIFT | CUBE | STDS | HAND),
    ("bring_object_reward", LIFT | CUBE | {"std": 0.4}),
    ("multi_cube_staged_position_reward", LIFT | STDS | HAND),
    ("multi_cube_bring_object_reward", LIFT | {"std": 0.4}),
    ("joint_velocity_hinge_penalty", {"max_vel": 0.5}),
    ("camera_rgb camera_segmentation camera_target_cube_mask", {"sensor_name": "eye", **LIFT}),
    ("camera_depth", {"sensor_name": "eye", "cutoff_distance": 0.9}),
]


def tasks() -> Iterator[tuple[ul.ManagerBasedRlEnvCfg, Calls]]:
    settings = [f"env.scene.num_envs={ENVS}", "training.device=cpu", "env.episode_length_s=0.8"]
    settings += ["env.auto_reset=false"]
    levels = "env.scene.terrain.max_init_terrain_level=null"
    walking = ul.load_task("go2_joystick", [*settings, "terrain=rough", levels])
    walking.events["reset_base"].params["pose_range"] |= {"x": (1.5, 2), "z": (0.1, 0.1)}
    feet = ul.ContactMatch("geom", ".*_foot_collision", "robot")
    base = ul.ObjRef("body", "base", "robot")
    walking.scene.sensors = (
        *walking.scene.sensors,
        ul.ContactSensorCfg(name="touch", primary=feet, track_air_time=True),
        ul.ContactSensorCfg(name="whole", primary=ul.ContactMatch("subtree", "base", "robot")),
        ul.BuiltinSensorCfg(name="momentum", sensor_type="subtreeangmom", obj=base),
        ul.BuiltinSensorCfg(name="up", sensor_type="framezaxis", obj=base),
    )
    yield walking, WALKING
    yield ul.load_task("g1_motion_tracking", settings), TRACKING
    lifting = ul.load_task("arm_lift_cube", settings)
    lifting.commands["lift"] = mdp.MultiCubeLiftingCommandCfg(
        entity_names=("cube",),
        difficulty="dynamic",
        resampling_time_range=(1, 1),
        object_pose_range=None,
    )
    kinds = ("rgb", "depth", "segmentation")
    eye = ul.CameraSensorCfg(name="eye", pos=(0.3, 0, 1), width=16, height=16, data_types=kinds)
    lifting.scene.sensors = (*lifting.scene.sensors, eye)
    yield lifting, LIFTING


def accept_our_objects(env: ul.ManagerBasedRlEnv) -> None:
    """mjlab's terms assert that a sensor or a command is of its own class."""
    commands = map(env.command_manager.get_term, env.command_manager.active_terms)
    objects = [*commands, *(env.scene[sensor.name] for sensor in env.cfg.scene.sensors)]
    classes = {cls.__name__: cls for item in objects for cls in type(item).__mro__}
    for name, module in list(sys.modules.items()):
        if name.startswith("mjlab.") and ".mdp" in name:
            vars(module).update({key: cls for key, cls in classes.items() if key in vars(module)})


def bind(term: Any, params: dict[str, Any], env: ul.ManagerBasedRlEnv) -> Callable[[], Any]:
    params = dict(params)
    if "asset_cfg" in params:
        params["asset_cfg"] = ul.SceneEntityCfg("robot", **params["asset_cfg"])
        params["asset_cfg"].resolve(env.scene)
    if inspect.isclass(term):
        term = term(ul.RewardTermCfg(func=term, weight=1, params=params), env)
    accepted = inspect.signature(term).parameters
    first = env if "env" in accepted else env.command_manager.get_term("motion")
    return lambda: term(first, **{key: params[key] for key in params if key in accepted})


def differences(theirs: Mapping[str, Any]) -> dict[str, float]:
    errors: dict[str, float] = {}
    for cfg, calls in tasks():
        with ul.make_manager_based_rl_env(cfg) as env:
            env.reset()
            accept_our_objects(env)
            pairs = [
                (name, [bind(term, params, env) for term in (theirs[name], getattr(mdp, name))], [])
                for names, params in calls
                for name in names.split()
            ]
            for _ in range(STEPS):
                env.step(1.5 * torch.randn_like(env.action_manager.action))
                env.extras.setdefault("log", {})
                for name, functions, seen in pairs:
                    wanted, found = (function() for function in functions)
                    errors[name] = max(errors.get(name, 0), difference(wanted, found))
                    seen.append(found)
                if env.reset_buf.any():
                    env.reset(env_ids=env.reset_buf.nonzero()[:, 0])
            for name, _, seen in pairs:
                if len(torch.stack(seen).unique()) < 2:
                    raise SystemExit(f"'{name}' was constant, so its comparison shows nothing.")
    return errors
