"""One task, written once, that either framework builds in its own interpreter.

    python benchmarks/parity/scenarios.py mjlab|unilab OUT.npz

It stores the values that events, actions, actuators and sensors give in the same written states.
No range has a width, so nothing is random. Each key lists the names that its value depends on.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
import torch
from torch import Tensor

HOMES = {
    "unilab": ("", ".mdp", ".mdp.dr"),
    "mjlab": (
        *(".envs", ".scene", ".entity", ".managers", ".sensor", ".actuator", ".actuator.actuator"),
        *(".terrains", ".envs.mdp", ".envs.mdp.dr"),
        *(f".tasks.{family}.mdp" for family in ("velocity", "tracking", "manipulation")),
    ),
}
ENVS = 3
Values = Iterator[tuple[str, Any]]

EVENTS: list[tuple[str, str, str, str]] = [
    # Its names, the kind and the name of a part, and the model's array.
    ("body_mass", "body", "upper", "body_mass"),
    ("body_com_offset body_ipos", "body", "upper", "body_ipos"),
    ("body_pos", "body", "upper", "body_pos"),
    ("body_quat", "body", "upper", "body_quat"),
    *(
        (f"geom_{x}", "geom", "upper", f"geom_{x}")
        for x in ["friction", "pos", "quat", "size", "rgba"]
    ),
    *((f"site_{x}", "site", "tip", f"site_{x}") for x in ("pos", "quat")),
    *((f"joint_{x} dof_{x}", "joint", "j1", f"dof_{x}") for x in ("armature", "damping")),
    ("joint_friction dof_frictionloss", "joint", "j1", "dof_frictionloss"),
    ("joint_stiffness jnt_stiffness", "joint", "j1", "jnt_stiffness"),
    ("joint_limits jnt_range", "joint", "j1", "jnt_range"),
    ("joint_default_pos qpos0", "joint", "j1", "qpos0"),
    *((f"tendon_{x}", "tendon", "t0", f"tendon_{x}") for x in ("armature", "damping", "stiffness")),
    ("tendon_friction tendon_frictionloss", "tendon", "t0", "tendon_frictionloss"),
    ("pair_friction", "pair", "rub", "pair_friction"),
    *((f"cam_{x}", "camera", "plain", f"cam_{x}") for x in ("pos", "quat", "fovy")),
    ("cam_intrinsic", "camera", "lens", "cam_intrinsic"),
    *(
        (f"light_{x}", "light", "lamp", f"light_{x}")
        for x in [
            "pos",
            "dir",
            "ambient",
            "diffuse",
            "specular",
            "attenuation",
            "cutoff",
            "exponent",
        ]
    ),
    *(
        (f"mat_{x}", "material", "a", f"mat_{x}")
        for x in ["rgba", "emission", "specular", "shininess", "texrepeat"]
    ),
]
INERTIA = dict(
    zip(
        ["alpha", "d1", "d2", "d3", "s12", "s13", "s23", "t1", "t2", "t3"],
        range(1, 11),
        strict=True,
    )
)


class Framework:
    """Finds a name in either package, and covers the few things that only one of them has."""

    def __init__(self, package: str) -> None:
        self.is_ours = package == "unilab"
        self._homes = [importlib.import_module(package + home) for home in HOMES[package]]

    def __getattr__(self, name: str) -> Any:
        return next(getattr(home, name) for home in self._homes if hasattr(home, name))

    def make(self, cfg: Any) -> Any:
        if self.is_ours:
            return self.make_manager_based_rl_env(cfg)
        return self.ManagerBasedRlEnv(cfg, "cpu")

    def model(self, env: Any, name: str) -> Tensor:
        if not self.is_ours:
            return getattr(env.sim.model, name)[:].clone()
        kind, _, part = name.partition("_")
        is_local = kind in ("body", "geom", "site") and part in ("pos", "quat")
        return env.sim.backend.get_view(f"{kind}_local_{part}" if is_local else name).clone()

    def torques(self, env: Any) -> Tensor:
        """What the actuators now give, on the joints and on the root."""
        env.scene.write_data_to_sim()
        if self.is_ours:
            env.sim.transaction.write("ctrl", None, env.scene.ctrl)
        env.sim.forward()
        ours = self.is_ours
        return (env.sim.backend.get_view("qfrc_actuator") if ours else env.sim.data.qfrc_actuator)[
            :
        ]

    def sense(self, env: Any) -> None:
        env.sim.forward()
        if not self.is_ours:
            env.sim.sense()
            env.scene.update(0.0)


def rover() -> mujoco.MjSpec:
    return mujoco.MjSpec.from_file(str(Path(__file__).with_name("rover.xml")))


def actuators(f: Framework) -> dict[str, Any]:
    """By the joints, tendon or site that each drives."""
    tendon, site = f.TransmissionType.TENDON, f.TransmissionType.SITE
    pd = {"stiffness": 4.0, "damping": 0.3, "effort_limit": 2.0}
    dc = {"saturation_effort": 3.0, "velocity_limit": 2.0}
    sheet = f.DcMotorDatasheetParams(nominal_voltage=12.0, stall_torque=3.0, no_load_speed=20.0)
    servo = {"motor_params": sheet, "stiffness": 4.0, "voltage_limit": 5.0}
    coil = {"motor_params": f.DcMotorPhysicalParams(kt=0.3, ke=0.2, resistance=2.0)}
    modes = f.DcMotorInputMode
    settings = {
        "j[0-3]": ("BuiltinPosition", pd),
        "j4": ("BuiltinVelocity", {"damping": 0.4}),
        "j5": ("BuiltinMotor", {"effort_limit": 1.0}),
        "j6": ("BuiltinPd", pd),
        "j7": ("IdealPd", pd),
        "j8": ("DcMotor", pd | dc),
        "j9": ("Xml", {}),
        "j10": ("BuiltinDcMotor", servo | {"damping": 0.3, "cogging": (0.1, 3.0, 0.2)}),
        "j11": ("BuiltinDcMotor", servo | {"mode": modes.VELOCITY}),
        # mjlab documents a voltage_limit in this mode too, but its engine does not apply it.
        "j12": ("BuiltinDcMotor", coil | {"mode": modes.VOLTAGE}),
        "t0": ("BuiltinPosition", pd | {"transmission_type": tendon}),
        "t1": ("BuiltinVelocity", {"damping": 0.4, "transmission_type": tendon}),
        "t2": ("BuiltinMotor", {"effort_limit": 9.0, "transmission_type": tendon}),
        "t3": ("BuiltinMuscle", {"length_range": (-0.2, 0.05), "force": 5.0}),
        "tip": ("BuiltinMotor", {"effort_limit": 9.0, "transmission_type": site}),
    }
    settings["t3"][1]["transmission_type"] = tendon
    return {
        part: getattr(f, f"{kind}ActuatorCfg")(target_names_expr=(part,), **own)
        for part, (kind, own) in settings.items()
    }


def actions(f: Framework) -> dict[str, Any]:
    parts = {
        "JointPosition": "j[6-9]|j10",
        "RelativeJointPosition": "j3",
        "JointVelocity": "j[46]|j11",
        "JointEffort": "j[57]|j12",
        "TendonLength": "t0",
        "TendonVelocity": "t1",
        "TendonEffort": "t[23]",
        "SiteEffort": "tip",
    }
    made = {
        kind: getattr(f, f"{kind}ActionCfg")(entity_name="robot", actuator_names=(part,), scale=0.7)
        for kind, part in parts.items()
    }
    arm = {"entity_name": "robot", "actuator_names": ("j[0-2]",), "damping": 0.2}
    arm |= {"frame_type": "site", "frame_name": "tip"}
    for name, own in {
        "absolute": {"use_relative_mode": False, "posture_weight": 0.2, "max_dq": 9.0},
        "point": {"orientation_weight": 0.0, "joint_limit_weight": 0.5, "delta_pos_scale": 0.1},
        "relative": {"delta_pos_scale": 0.05, "delta_ori_scale": 0.2, "position_weight": 2.0},
    }.items():
        made[name] = f.DifferentialIKActionCfg(**arm, **own)
    return made


def sensors(f: Framework) -> tuple[Any, ...]:
    eye = f.ObjRef(type="site", name="eye", entity="robot")
    rays = {"frame": eye, "include_geom_groups": (0, 1, 2)}
    grid = f.GridPatternCfg(size=(0.8, 0.4), resolution=0.2, direction=(0.2, 0, -1))
    ring = f.RingPatternCfg.single_ring(radius=0.3, num_samples=5)
    pinhole = f.PinholeCameraPatternCfg(width=6, height=4, fovy=70)
    hull = f.ContactMatch(mode="geom", pattern="hull", entity="robot")
    return (
        f.RayCastSensorCfg(name="GridPatternCfg", pattern=grid, ray_alignment="base", **rays),
        f.RayCastSensorCfg(
            name="PinholeCameraPatternCfg",
            pattern=pinhole,
            ray_alignment="world",
            exclude_parent_body=False,
            **rays,
        ),
        f.TerrainHeightSensorCfg(name="RingPatternCfg", pattern=ring, ray_alignment="yaw", **rays),
        f.BuiltinSensorCfg(name="gyro", sensor_type="gyro", obj=eye),
        f.ContactSensorCfg(name="touch", primary=hull, fields=("found", "dist"), reduce="mindist"),
        f.CameraSensorCfg(
            name="camera",
            camera_name="robot/plain",
            width=8,
            height=6,
            data_types=("depth", "segmentation"),
        ),
    )


def model_events(f: Framework) -> Iterator[tuple[str, dict[str, Any], str]]:
    """The name and the parameters of each event, and the model's array that it changes."""
    for names, kind, part, array in EVENTS:
        for count, name in enumerate(names.split(), 1):
            params: dict[str, Any] = {"ranges": (0.4 * count,) * 2}
            if name.endswith("quat"):
                turns = {"roll_range": 0.2, "pitch_range": -0.3, "yaw_range": 0.5}
                params = {key: (angle, angle) for key, angle in turns.items()}
            elif array == "jnt_range":
                params["axes"] = [1]
            yield name, params | {"asset_cfg": select(f, **{kind: part})}, array
    yield "geom_matid", {"asset_cfg": select(f, geom="upper", material="b")}, "geom_matid"
    yield "mat_texid", {"asset_cfg": select(f, material="b", texture="b")}, "mat_texid"


def select(f: Framework, **parts: str) -> Any:
    return f.SceneEntityCfg("robot", **{f"{kind}_names": (name,) for kind, name in parts.items()})


def build(f: Framework) -> Any:
    robot = f.EntityCfg(
        spec_fn=rover,
        init_state=f.EntityCfg.InitialStateCfg(pos=(0, 0, 1)),
        articulation=f.EntityArticulationInfoCfg(actuators=tuple(actuators(f).values())),
    )
    scene = f.SceneCfg(
        num_envs=ENVS,
        env_spacing=0.0,
        terrain=f.TerrainEntityCfg(terrain_type="plane"),
        entities={"robot": robot},
        sensors=sensors(f),
    )
    # They are called by hand. Listing them has each framework make room for their fields.
    never = {"mode": "interval", "interval_range_s": (1e6, 1e6)}
    listed = [(name, params) for name, params, _ in model_events(f)]
    listed += [("pseudo_inertia", {})]
    listed += [("pd_gains", {"kp_range": (1, 1), "kd_range": (1, 1)})]
    listed += [("effort_limits", {"effort_limit_range": (1, 1)})]
    events = {name: f.EventTermCfg(func=getattr(f, name), params=p, **never) for name, p in listed}
    return f.make(
        f.ManagerBasedRlEnvCfg(
            decimation=1, episode_length_s=9.0, scene=scene, actions=actions(f), events=events
        )
    )


def pose(f: Framework, env: Any, height: float) -> None:
    """Writes the same tilted, moving state in either framework."""
    robot, rng = env.scene["robot"], np.random.default_rng(0)
    root = rng.uniform(-0.3, 0.3, (ENVS, 13)) + np.array([0, 0, 0, 2, *[0] * 9])
    root[:, 2], root[:, 3:7] = height, root[:, 3:7] / np.linalg.norm(root[:, 3:7], axis=1)[:, None]
    robot.write_root_state_to_sim(torch.tensor(root).float())
    robot.write_joint_state_to_sim(*torch.tensor(rng.uniform(-1.1, 1.1, (2, ENVS, 13))).float())
    f.sense(env)


def control(f: Framework, env: Any) -> Values:
    manager, rng = env.action_manager, np.random.default_rng(1)
    pose(f, env, 1.0)
    action = torch.tensor(rng.uniform(-1, 1, (ENVS, manager.total_action_dim))).float()
    position = manager.get_term("absolute")
    start = sum(manager.action_term_dim[: manager.active_terms.index("absolute")]) + 3
    action[:, start : start + 4] = torch.nn.functional.normalize(action[:, start : start + 4])
    manager.process_action(action)
    for term in (position, manager.get_term("point"), manager.get_term("relative")):
        yield "DifferentialIKAction DifferentialIKActionCfg", term.compute_dq()
    manager.apply_action()
    terms = [*map(manager.get_term, manager.active_terms), *all_actuators(f, env)]
    names = " ".join(type(item).__name__ for term in terms for item in (term, term.cfg))
    of_dc_motors = "DcMotorDatasheetParams DcMotorPhysicalParams DcMotorInputMode"
    yield f"{names} ActuatorCfg {of_dc_motors}", f.torques(env)
    every = torch.arange(ENVS)
    servo = f.SceneEntityCfg("robot", actuator_ids=servo_ids(f, env))
    f.pd_gains(env, every, (1.5, 1.5), (0.5, 0.5), servo)
    yield "pd_gains", f.torques(env)
    f.effort_limits(env, every, (0.1, 0.1), servo)
    yield "effort_limits", f.torques(env)
    f.encoder_bias(env, every, (0.05, 0.05), f.SceneEntityCfg("robot"))
    manager.apply_action()
    yield "encoder_bias", f.torques(env)


def all_actuators(f: Framework, env: Any) -> list[Any]:
    robot = env.scene["robot"]
    return list(robot.drive.actuators if f.is_ours else robot.actuators)


def servo_ids(f: Framework, env: Any) -> list[int]:
    """mjlab counts actuator configs, and UniLab the model's actuators."""
    return list(all_actuators(f, env)[0].ctrl_ids) if f.is_ours else [0]


def sensing(f: Framework, env: Any) -> Values:
    def reading(name: str) -> tuple[str, Any]:
        # mjlab puts the entity's name before that of a built-in sensor.
        sensor = env.scene.sensors.get(name) or env.scene[f"robot/{name}"]
        classes = (sensor, sensor.cfg, sensor.data) if name != "gyro" else (sensor,)
        return " ".join(type(item).__name__ for item in classes), sensor.data

    pose(f, env, 1.0)
    for pattern in ("GridPatternCfg", "PinholeCameraPatternCfg", "RingPatternCfg"):
        names, data = reading(pattern)
        parts = (data.distances, data.hit_pos_w, data.normals_w, data.pos_w, data.quat_w)
        yield from ((f"{names} {pattern} ObjRef", part) for part in parts)
    yield names, data.heights
    yield "BuiltinSensor BuiltinSensorCfg", reading("gyro")[1]
    names, data = reading("camera")
    yield from ((names, image) for image in (data.depth, data.segmentation))
    pose(f, env, 0.03)
    names, data = reading("touch")
    yield from ((f"{names} ContactMatch", part) for part in (data.found > 0, data.dist))


def resets(f: Framework, env: Any) -> Values:
    every, robot = torch.arange(ENVS), env.scene["robot"]
    axes = {
        axis: (0.1 * i, 0.1 * i)
        for i, axis in enumerate(["x", "y", "z", "roll", "pitch", "yaw"], 1)
    }
    whole = f.SceneEntityCfg("robot")
    for name, params in {
        "reset_scene_to_default": (),
        "reset_root_state_uniform": (axes, axes),
        "reset_joints_by_offset": ((0.2, 0.2), (0.3, 0.3), whole),
        "push_by_setting_velocity": (axes,),
        "apply_external_force_torque": ((2.0, 2.0), (3.0, 3.0), whole),
    }.items():
        pose(f, env, 1.0)
        getattr(f, name)(env, every, *params)
        env.sim.forward()
        data = robot.data
        parts = (data.root_link_pose_w, data.root_link_vel_w, data.joint_pos, data.joint_vel)
        yield name, torch.cat([*parts, data.body_external_wrench.flatten(1)], dim=1)
    yield "resolve_env_ids", f.resolve_env_ids(env, None)
    yield "nan_detection", f.nan_detection(env)


def randomization(f: Framework, env: Any) -> Values:
    def change(name: str, params: dict[str, Any], array: str) -> Tensor:
        before = f.model(env, array)
        params["asset_cfg"].resolve(env.scene)
        getattr(f, name)(env, torch.tensor([1]), **params)
        env.sim.forward()
        after = f.model(env, array)
        changed = after != before
        if not changed.any() or changed[[0, 2]].any():
            raise SystemExit(f"'{name}' did not change environment 1 alone.")
        return after[changed]

    for name, params, array in model_events(f):
        values = change(name, params, array)
        if array in ("geom_matid", "mat_texid"):  # Each has its own assets for the ground.
            values = values - f.model(env, array).max()
        yield name, values
    hull = {"asset_cfg": select(f, body="hull")}
    for i, name in enumerate(("abs", "add", "scale", "uniform", "log_uniform", "gaussian")):
        own = {"operation" if i < 3 else "distribution": getattr(f, name)}
        own["ranges"] = (1.1 + i, 0 if name == "gaussian" else 1.1 + i)
        yield name, change("body_mass", hull | own, "body_mass")
    ranges = {f"{name}_range": (0.03 * size,) * 2 for name, size in INERTIA.items()}
    yield "pseudo_inertia", change("pseudo_inertia", hull | ranges, "body_ipos")
    body = int(f.model(env, "body_mass")[0].argmax())
    mass, moments, quat = (f.model(env, f"body_{x}")[1, body] for x in ("mass", "inertia", "iquat"))
    axes = np.zeros(9)
    mujoco.mju_quat2Mat(axes, quat.double().numpy())
    yield "pseudo_inertia", mass
    yield "pseudo_inertia", (axes.reshape(3, 3) * moments.numpy()) @ axes.reshape(3, 3).T


def store(
    out: str | Path, f: Framework, env: Any, parts: Iterable[Callable[[Framework, Any], Values]]
) -> None:
    env.reset()
    found = {
        f"{part.__name__}{i} {names}": torch.asarray(value, dtype=torch.float64, copy=True).numpy()
        for part in parts
        for i, (names, value) in enumerate(part(f, env))
    }
    np.savez(out, **found)


if __name__ == "__main__":
    framework = Framework(sys.argv[1])
    store(sys.argv[2], framework, build(framework), (sensing, control, resets, randomization))
