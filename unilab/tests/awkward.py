"""A robot and a task on which no symmetry can hide a fault."""

import mujoco
import pytest
import torch

import unilab as ul
from unilab import mdp


def _optional(*names):
    return [pytest.param(name, marks=pytest.mark.engine(name=name)) for name in names]


ENGINES = _optional("mjwarp", "newton", "genesis")
BACKENDS = ["mujoco", *ENGINES, *_optional("motrix", "drake", "superdex", "ovphysx")]

# Branched, with actuators out of joint order, gains all different, a passive joint and an offset
# centre of mass.
XML = """
<mujoco>
  <compiler angle="radian"/>
  <default><joint damping="0.05" armature="0.01" frictionloss="0.01" range="-1.2 1.2"/></default>
  <worldbody>
    <body name="base">
      <freejoint/>
      <inertial pos="0.03 -0.02 0.01" quat="0.9 0.1 0.3 0.2" mass="2" diaginertia="0.02 0.03 0.04"/>
      <geom name="hull" type="box" size="0.15 0.1 0.04"/>
      <site name="imu" pos="0.05 0.02 0.04" quat="0.8 0.2 -0.4 0.1"/>
      <body name="left" pos="0.15 0.1 0">
        <joint name="left_hip" axis="0 1 0"/>
        <geom name="left_leg" type="capsule" fromto="0 0 0 0.05 0.03 -0.12" size="0.02"/>
        <body name="shin" pos="0.05 0.03 -0.12">
          <joint name="left_knee" axis="1 0.3 0"/>
          <geom name="left_foot" pos="0.02 0 -0.06" size="0.03"/>
          <site name="toe" pos="0.02 0.01 -0.06"/>
        </body>
      </body>
      <body name="tail" pos="-0.19 0 0.02">
        <joint name="tail" axis="0 0 1" stiffness="0.5"/>
        <geom name="tail" type="capsule" fromto="0 0 0 -0.1 0.02 0" size="0.015"/>
      </body>
      <body name="right" pos="0.1 -0.14 0">
        <joint name="right_hip" axis="0.2 1 0"/>
        <geom name="right_foot" pos="0.02 -0.02 -0.14" size="0.035"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position name="m_right" joint="right_hip" kp="11" kv="0.3" forcerange="-2.5 2.5"/>
    <position name="m_knee" joint="left_knee" kp="7" kv="0.2" forcerange="-1.5 1.5"/>
    <position name="m_left" joint="left_hip" kp="17" kv="0.5" forcerange="-3 3"/>
  </actuator>
  <sensor><gyro name="gyro" site="imu"/><accelerometer name="acc" site="imu"/></sensor>
</mujoco>
"""
ACTUATED = (".*_hip", "left_knee")


def spec():
    return mujoco.MjSpec.from_string(XML)


def spec_without_actuators():
    bare = spec()
    for actuator in list(bare.actuators):
        bare.delete(actuator)
    return bare


def obs(func, **fields):
    return ul.ObservationTermCfg(func=func, **fields)


def group(**terms):
    return ul.ObservationGroupCfg(terms=terms)


def event(func, mode="reset", **params):
    return ul.EventTermCfg(func=func, mode=mode, params=params)


def air_time(env):
    data = env.scene["feet"].data
    return torch.cat([data.current_air_time, data.last_air_time, data.force.flatten(1)], 1)


def age(env):
    return env.episode_length_buf.float().unsqueeze(1)


def odd_rows_fail_at_their_limit(env):
    return mdp.time_out(env) & (torch.arange(env.num_envs) % 2 == 1)


def breaks_at_step_30(env):
    return torch.full((env.num_envs,), 1 / (30 - env.common_step_counter))


def about_a_hundred(env):
    return 100 + mdp.joint_pos_rel(env)[:, :1]


def miss_of_the_action_before(env):
    return (env.action_manager.prev_action - mdp.generated_commands(env, "goal")).abs().mean(1)


def plain_cfg(rows=4, **fields):
    """No noise, no draws and no ends: a tilted, spinning drop onto a plane."""
    robot = ul.EntityCfg(
        spec_fn=spec,
        init_state=ul.InitialStateCfg(
            pos=(0.1, -0.2, 0.26),
            rot=(0.96, 0.1, -0.15, 0.2),
            ang_vel=(0.3, -0.5, 1.0),
            joint_pos={"left_hip": 0.3, "left_knee": -0.4, "right_hip": 0.1, "tail": 0.2},
        ),
        articulation=ul.EntityArticulationInfoCfg(
            actuators=(ul.XmlActuatorCfg(target_names_expr=ACTUATED),)
        ),
    )
    action = mdp.JointPositionActionCfg(
        entity_name="robot", actuator_names=(".*",), scale={".*hip": 0.4, ".*knee": 0.25}
    )
    terms = group(
        gyro=obs(mdp.base_ang_vel),
        gravity=obs(mdp.projected_gravity),
        joints=obs(mdp.joint_pos_rel),
        speeds=obs(mdp.joint_vel_rel, scale=0.1),
        action=obs(mdp.last_action),
    )
    cfg = ul.ManagerBasedRlEnvCfg(
        decimation=4,
        seed=3,
        episode_length_s=20,
        sim=ul.SimulationCfg(num_threads=1),
        scene=ul.SceneCfg(num_envs=rows, terrain=ul.TerrainCfg(), entities={"robot": robot}),
        actions={"joints": action},
        observations={"actor": terms},
        rewards={"flat": ul.RewardTermCfg(func=mdp.flat_orientation_l2, weight=-1)},
    )
    for name, value in fields.items():
        setattr(cfg, name, value)
    return cfg


def busy_cfg(rows=4):
    """Everything that keeps state or draws, at once."""
    cfg = plain_cfg(rows, episode_length_s=0.5)
    bumps = ul.TerrainGeneratorCfg(
        sub_terrains={"bumps": ul.NoiseTerrainCfg(height_range=(0.03, 0.03))},
        size=(6, 6),
        num_rows=1,
        resolution=0.25,
        platform_width=0,
    )
    cfg.scene.terrain = ul.TerrainCfg(terrain_generator=bumps)
    (actuator,) = cfg.scene.entities["robot"].articulation.actuators
    actuator.delay_max_lag, actuator.delay_update_period = 6, 3
    cfg.scene.sensors = (
        ul.ContactSensorCfg(
            name="feet",
            primary=ul.ContactMatch("geom", ".*_foot", "robot"),
            secondary=ul.ContactMatch("body", "terrain"),
            reduce="netforce",
            track_air_time=True,
            history_length=6,
        ),
        ul.RayCastSensorCfg(
            name="scan",
            frame=ul.ObjRef("body", "base", "robot"),
            pattern=ul.GridPatternCfg(size=(0.4, 0.2), resolution=0.2),
        ),
    )
    biased = ul.NoiseModelWithAdditiveBiasCfg(
        noise_cfg=ul.GaussianNoiseCfg(std=0.05), bias_noise_cfg=ul.UniformNoiseCfg()
    )
    actor = cfg.observations["actor"]
    actor.enable_corruption = True
    actor.terms |= {
        "joints": obs(mdp.joint_pos_rel, noise=biased, history_length=3, params={"biased": True}),
        "gyro": obs(mdp.base_ang_vel, noise=ul.UniformNoiseCfg(), delay_max_lag=3),
        "acc": obs(mdp.builtin_sensor, params={"sensor_name": "robot/acc"}, scale=0.01),
        "feet": obs(air_time),
        "scan": obs(mdp.height_scan, params={"sensor_name": "scan"}),
        "command": obs(mdp.generated_commands, params={"command_name": "twist"}),
    }
    ranges = mdp.VelocityRanges(
        lin_vel_x=(-1, 1), lin_vel_y=(0, 1), ang_vel_z=(-1, 1), heading=(-3, 3)
    )
    cfg.commands["twist"] = mdp.UniformVelocityCommandCfg(
        entity_name="robot",
        resampling_time_range=(0.1, 0.3),
        ranges=ranges,
        heading_command=True,
        rel_heading_envs=0.5,
    )
    cfg.events = {
        "friction": event(mdp.dr.geom_friction, "startup", ranges=(0.4, 1.2)),
        "bias": event(mdp.dr.encoder_bias, "startup", bias_range=(-0.02, 0.02)),
        "mass": event(mdp.dr.body_mass, ranges=(0.8, 1.2)),
        "gains": event(mdp.dr.pd_gains, kp_range=(0.8, 1.2), kd_range=(0.8, 1.2)),
        "root": event(mdp.reset_root_state_uniform, pose_range={"x": (-1, 1), "yaw": (-3, 3)}),
        "joints": event(
            mdp.reset_joints_by_offset, position_range=(-0.2, 0.2), velocity_range=(0, 1)
        ),
        "wind": event(mdp.apply_external_force_torque, force_range=(-1, 1), torque_range=(0, 0)),
        "push": ul.EventTermCfg(
            func=mdp.push_by_setting_velocity,
            mode="interval",
            interval_range_s=(0.05, 0.2),
            params={"velocity_range": {"y": (-0.3, 0.3)}},
        ),
    }
    cfg.rewards |= {
        "rate": ul.RewardTermCfg(func=mdp.action_acc_l2, weight=-0.1),
        "torque": ul.RewardTermCfg(func=mdp.joint_torques_l2, weight=-0.01),
        "track": ul.RewardTermCfg(
            func=mdp.track_linear_velocity, weight=1, params={"std": 1, "command_name": "twist"}
        ),
    }
    cfg.terminations["time_out"] = ul.TerminationTermCfg(func=mdp.time_out, time_out=True)
    cfg.metrics["jerk"] = ul.MetricsTermCfg(func=mdp.mean_action_acc)
    stages = [{"step": 30, "weight": 3.0, "params": {"std": 0.5}}]
    cfg.curriculum["harder"] = ul.CurriculumTermCfg(
        func=mdp.reward_curriculum, params={"reward_name": "track", "stages": stages}
    )
    return cfg


def start(cfg):
    env = ul.make_manager_based_rl_env(cfg)
    env.reset()
    return env


def actions(env, steps, seed=0):
    shape = (steps, *env.action_manager.action.shape)
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def rollout(env, steps, seed=0):
    """The actor's observations, `(steps, rows, width)`."""
    return torch.stack([env.step(action).obs["actor"] for action in actions(env, steps, seed)])


def oracle(env, row):
    """Plain MuJoCo's forward pass at a row's published state, on the nominal model."""
    backend = env.sim.backend
    model = backend.scene.model
    data = mujoco.MjData(model)
    data.qpos, data.qvel = backend.get_view("qpos")[row], backend.get_view("qvel")[row]
    mujoco.mj_forward(model, data)
    return model, data


def assert_same(a, b, path=""):
    """Nested state, bit for bit."""
    if isinstance(a, dict):
        assert a.keys() == b.keys(), path
        for key in a:
            assert_same(a[key], b[key], f"{path}/{key}")
    elif isinstance(a, list | tuple):
        for i, (x, y) in enumerate(zip(a, b, strict=True)):
            assert_same(x, y, f"{path}/{i}")
    else:
        assert torch.equal(a, b) if isinstance(a, torch.Tensor) else a == b, path
