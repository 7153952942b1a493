"""Nothing here runs PhysX or stands in for it: the translations are checked against MuJoCo."""

import dataclasses

import mujoco
import numpy as np
import pytest

from unisim import (
    EntitySpec,
    EntityVariant,
    InitialState,
    SceneSpec,
    TerrainSpec,
    create_backend,
    get_profile,
)

# Branched, with joints off their bodies' origins, a weightless frame and a pitch of 90 degrees.
ROBOT = """<mujoco><compiler angle="radian"/>
<asset><mesh name="wedge" vertex="0 0 0  .1 0 0  0 .06 0  0 0 .04"/></asset>
<worldbody><body name="trunk" pos="0 0 1"><freejoint/>
  <inertial pos=".04 -.02 .01" quat=".9 .3 -.1 .3" mass="2" diaginertia=".04 .03 .02"/>
  <geom name="trunk" type="box" size=".08 .05 .03" euler=".3 .2 .1"/>
  <body name="arm" pos=".12 .05 .02" quat=".9 .1 .3 -.3">
    <joint name="shoulder" pos=".01 .03 0" axis="0 .6 .8" range="-2 1.5" ref=".2" armature=".03"
           damping=".05" actuatorfrcrange="-.7 .9"/>
    <geom name="arm" type="capsule" fromto="0 0 0 {reach} .02 0" size=".02"/>
    <body name="hand" pos="{reach} 0 .01" euler="0 1.5707963267949 .4">
      <joint name="wrist" type="slide" axis="1 1 0" range="-.3 .4" armature=".2" stiffness="9"
             springref=".03"/>
      <geom name="hand" type="mesh" mesh="wedge" friction="1.3"/>
      <body name="tool" pos=".03 0 0"/>
    </body>
  </body>
  <body name="tail" pos="-.1 .04 .03" gravcomp=".5">
    <joint name="tail" pos="0 .02 .01" axis="0 0 -1" armature=".01"/>
    <geom name="tail" type="cylinder" size=".02 .05" pos="-.05 0 0" euler="1 0 .5"/>
    <geom name="tip" type="ellipsoid" size=".02 .03 .04" pos="-.1 0 0"/>
  </body>
</body></worldbody>
<contact><exclude body1="arm" body2="tail"/></contact>
<actuator>
  <motor name="tail" joint="tail" gear="-1.5" ctrlrange="-.4 .3"/>
  <position name="shoulder" joint="shoulder" gear="2" kp="7" forcerange="-.3 .6"/>
  <velocity name="wrist" joint="wrist" gear="1.5" kv="2"/>
</actuator></mujoco>"""
DOOR = """<mujoco><worldbody><body name="door" pos="1 .2 .5" euler="10 20 30">
  <joint name="hinge" pos=".1 0 0" axis="0 1 1" damping=".01"/>
  <geom name="door" size=".05" pos="-.1 0 0"/></body></worldbody></mujoco>"""
BALL = '<mujoco><worldbody><body><freejoint/><geom size=".05"/></body></worldbody></mujoco>'


@pytest.fixture
def make():
    """Makes a backend whose engine need not be installed, since it is never materialized."""

    def make(name, scene, rows=3):
        return create_backend(dataclasses.replace(get_profile(name), modules=()), scene, rows)

    return make


@pytest.fixture
def scene():
    longer = EntityVariant(source=ROBOT.format(reach=0.2))
    return SceneSpec(
        entities=[
            EntitySpec(name="door", source=DOOR),
            EntitySpec(name="robot", source=ROBOT.format(reach=0.13), variants=[longer]),
            EntitySpec(name="ball", source=BALL, init_state=InitialState(pos=(0, 1, 0.3))),
            EntitySpec(
                name="mark", source=BALL, kinematic=True, init_state=InitialState(pos=(0, -1, 2))
            ),
        ],
        terrain=TerrainSpec(),
    )


@pytest.fixture
def tumbling():
    """Gives a model's data with everything tilted, spinning, within limits and far apart."""

    def tumbling(model, seed=0):
        data, rng = mujoco.MjData(model), np.random.default_rng(seed)
        mujoco.mj_integratePos(model, data.qpos, rng.uniform(-1, 1, model.nv), 0.2)
        data.qvel = rng.uniform(-1, 1, model.nv)
        mujoco.mj_forward(model, data)
        return data

    return tumbling
