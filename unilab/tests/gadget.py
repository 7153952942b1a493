"""A fixed arm with one of each rarer part: tendons, a pair, cameras, a light and materials."""

import mujoco
import pytest
import torch

import unilab as ul

XML = """
<mujoco>
  <compiler angle="radian"/>
  <default>
    <joint range="-2 2" armature="0.02" damping="0.1"/><geom size="0.03" contype="0"/>
  </default>
  <asset>
    <texture name="green" type="cube" builtin="flat" rgb1="0 1 0" rgb2="0 1 0" width="4"/>
    <texture name="check" type="2d" builtin="checker" rgb1="1 1 1" width="8" height="8"/>
    <material name="paint" rgba="0.8 0.1 0.1 1" specular="0.9" shininess="0.1"/>
    <material name="cloth" texture="check"/>
  </asset>
  <worldbody>
    <body name="base" pos="0.1 -0.2 0.5" euler="0.1 0.2 0.7">
      <geom name="board" type="box" size="0.2 0.2 0.01" pos="0 0 -0.1" material="cloth"/>
      <geom name="bulb" size="0.08" pos="-0.1 0.1 0" material="paint" conaffinity="0"/>
      <light name="lamp" pos="0.1 0 0.6" dir="-0.2 0 -1" diffuse="0.3 0.3 0.3" cutoff="30"/>
      <camera name="plain" pos="0.1 0 0.8" euler="0.1 0 0.3"/>
      <camera name="lens" pos="0 0.1 0.8" resolution="40 30" sensorsize="0.008 0.006"
              focal="0.007 0.009" principal="0.001 0.0005"/>
      <body name="upper">
        <joint name="yaw"/><joint name="pitch" axis="0 1 0" pos="0.01 0 0.03" ref="0.2"/>
        <geom name="upper" type="capsule" fromto="0 0 0 0.2 0 0"/>
        <inertial pos="0.1 0.01 0" quat="0.9 0.1 0.3 0.2" mass="1" diaginertia="0.004 0.003 0.002"/>
        <body name="lower" pos="0.2 0 0" euler="0 0.8 0">
          <joint name="elbow" axis="0 1 0"/>
          <joint name="slide" type="slide" axis="1 0 0" range="-0.1 0.1" armature="0.5"/>
          <joint name="roll" axis="1 0 0.2" pos="0 0.02 0"/>
          <geom name="lower" type="capsule" fromto="0 0 0 0.15 0 0"/>
          <site name="tip" pos="0.15 0.02 0" euler="0.3 0 0"/>
          <body name="finger" pos="0.15 0 0">
            <joint name="finger" type="slide" axis="0 1 0" range="0 0.04" armature="0.3"/>
            <geom name="finger" size="0.01"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <contact><pair name="rub" geom1="finger" geom2="board"/></contact>
  <tendon><fixed name="grip"><joint joint="finger" coef="0.5"/></fixed></tendon>
  <actuator>
    <general name="grip" tendon="grip" biastype="affine" ctrlrange="0 255"
             gainprm="0.0313725" biasprm="0 -400 -40"/>
  </actuator>
</mujoco>
"""
BACKENDS = ["mujoco", pytest.param("mjwarp", marks=pytest.mark.engine(name="mjwarp"))]
ARM = ("yaw", "pitch", "elbow", "slide", "roll")


def spec():
    return mujoco.MjSpec.from_string(XML)


def servos():
    return ul.BuiltinPositionActuatorCfg(target_names_expr=ARM, stiffness=100, damping=4)


def task(actuators=(), sensors=(), **sections):
    robot = ul.EntityCfg(
        spec_fn=spec, articulation=ul.EntityArticulationInfoCfg(actuators=(servos(), *actuators))
    )
    return ul.ManagerBasedRlEnvCfg(
        decimation=4,
        sim=ul.SimulationCfg(gravity=(0, 0, 0), num_threads=1),
        scene=ul.SceneCfg(num_envs=3, entities={"robot": robot}, sensors=sensors),
        **sections,
    )


def start(*args, **sections):
    env = ul.make_manager_based_rl_env(task(*args, **sections))
    env.reset()
    return env


def hold(env, action, steps):
    for _ in range(steps):
        env.step(torch.as_tensor(action).float().expand(env.num_envs, -1))


def parts(**names):
    return ul.SceneEntityCfg("robot", **{f"{kind}_names": name for kind, name in names.items()})
