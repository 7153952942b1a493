"""The models in the suite's scenes, and the numbers that its closed forms need."""

from __future__ import annotations

import math

FRICTION = 0.5
"""Of every surface, so that no clause depends on how an engine combines two coefficients."""


def _model(body: str, rest: str = "") -> str:
    return (
        f'<mujoco><compiler angle="radian"/><default><geom friction="{FRICTION}"/></default>'
        f"<worldbody>{body}</worldbody>{rest}</mujoco>"
    )


# Branched, so that depth-first and breadth-first orders differ. No two gains, armatures or axes
# are alike, the actuators are not in the joints' order, and the tail is passive. Its geoms do not
# collide with one another. The keyframe's controls are not its joint positions.
AWKWARD_ROBOT = _model(
    """
    <body name="trunk">
      <freejoint name="root"/>
      <inertial pos="0.04 -0.025 0.015" quat="0.9 0.3 -0.1 0.3" mass="2"
                diaginertia="0.04 0.03 0.02"/>
      <geom name="trunk" size="0.08" contype="0"/>
      <site name="imu" pos="0.03 0.05 -0.02" quat="0.8 -0.2 0.4 0.4"/>
      <body name="upper_arm" pos="0.12 0.05 0.02" quat="0.9 0.1 0.3 -0.3">
        <joint name="shoulder" axis="0 1 0" range="-2 2" armature="0.03" damping="0.05"/>
        <inertial pos="0.06 0.01 0" mass="0.4" diaginertia="0.001 0.002 0.0025"/>
        <body name="forearm" pos="0.13 0 0.01">
          <joint name="elbow" axis="0 0.6 0.8" range="-1.8 2.2" armature="0.02" damping="0.08"
                 frictionloss="0.02"/>
          <inertial pos="0.05 0 -0.01" mass="0.25" diaginertia="0.0006 0.001 0.0012"/>
          <geom name="hand" pos="0.1 0 0" size="0.03" contype="0"/>
          <site name="tip" pos="0.12 0.01 0" quat="0.5 0.1 -0.7 0.5"/>
        </body>
      </body>
      <body name="thigh" pos="-0.04 -0.09 -0.03">
        <joint name="hip" pos="0 0.02 0.01" axis="1 0 0" range="-1.5 1.4" armature="0.04"
               damping="0.12"/>
        <inertial pos="0 -0.01 -0.05" mass="0.5" diaginertia="0.003 0.0025 0.001"/>
        <body name="shin" pos="0 0 -0.11" quat="0.98 0.1 0.14 0.1">
          <joint name="knee" type="slide" axis="0 0 1" range="-0.15 0.16" armature="0.35"
                 damping="0.6"/>
          <inertial pos="0.01 0 -0.02" mass="0.3" diaginertia="0.0009 0.0008 0.0004"/>
          <geom name="foot" pos="0 0 -0.05" size="0.035" contype="0"/>
        </body>
      </body>
      <body name="tail" pos="-0.11 0.04 0.03">
        <joint name="tail" axis="0 0 -1" damping="0.004"/>
        <inertial pos="-0.06 0 0.01" mass="0.2" diaginertia="0.0012 0.002 0.0022"/>
        <geom name="tail" pos="-0.1 0 0" size="0.025" contype="0"/>
      </body>
    </body>""",
    """
    <actuator>
      <position name="knee" joint="knee" kp="90" kv="3"/>
      <position name="shoulder" joint="shoulder" kp="7" kv="0.2" forcerange="-9 8"/>
      <motor name="hip" joint="hip" gear="1.5" ctrlrange="-3 3"/>
      <position name="elbow" joint="elbow" kp="4" kv="0.1" forcerange="-5 6"/>
    </actuator>
    <keyframe>
      <key qpos="0 0 0.23 0.92 0.12 -0.2 0.315 0.3 -0.5 0.2 0.02 0.7" ctrl="0.03 0.1 -0.15 -0.35"/>
    </keyframe>""",
)


def detailed_robot(tendons: bool, pair: bool) -> str:
    """The awkward robot with a fin that is only drawn.

    It may have two tendons, of which one has a servo, and a pad that rubs on its tail.
    """
    geoms = '<geom name="fin" type="box" size="0.1 0.01 0.1" pos="0 0 0.2" group="2" contype="0"'
    geoms += ' conaffinity="0"/>'
    rest = ""
    if pair:
        geoms += '<geom name="pad" type="box" size="0.15 0.15 0.01" pos="-0.11 0.04 0.0649"'
        geoms += ' contype="0" conaffinity="0"/>'
        rest += '<contact><pair name="rub" geom1="pad" geom2="tail" friction="0.3 0.3"/></contact>'
    if tendons:
        rest += """
        <tendon>
          <fixed name="belt" springlength="0.1">
            <joint joint="shoulder" coef="0.7"/><joint joint="elbow" coef="-0.4"/>
          </fixed>
          <spatial name="cable" springlength="0.1"><site site="imu"/><site site="tip"/></spatial>
        </tendon>
        <actuator><position name="belt" tendon="belt" kp="3" kv="0.1"/></actuator>"""
    robot = AWKWARD_ROBOT.replace('<site name="imu"', geoms + '<site name="imu"')
    return robot.replace("<keyframe>", rest + "<keyframe>").replace(
        '-0.35"/>', '-0.35 0.2"/>' if tendons else '-0.35"/>'
    )


TABLE_HEIGHT = 0.3
TABLE = _model(
    f'<body name="table"><geom name="top" type="box" size="0.4 0.3 {TABLE_HEIGHT / 2}"'
    f' pos="0 0 {TABLE_HEIGHT / 2}"/></body>'
)

OBJECT_SIZES = ((0.06, 0.05, 0.03), (0.08, 0.07, 0.045))
"""Half sizes of the object's two variants."""
OBJECT_MASSES = (0.4, 0.9)


def box(half_size: tuple[float, float, float], mass: float) -> str:
    """A free box, with a site `imu` that is off its centre and turned."""
    x, y, z = half_size
    return _model(
        f"""
        <body name="box">
          <freejoint name="root"/>
          <geom name="box" type="box" size="{x} {y} {z}" mass="{mass}"/>
          <site name="imu" pos="0.04 -0.03 0.02" quat="0.7 0.1 0.5 -0.5"/>
        </body>"""
    )


BALL_RADIUS = 0.05
BALL = _model(f'<body name="ball"><freejoint/><geom name="ball" size="{BALL_RADIUS}"/></body>')

STOOL_MASS, STOOL_HEIGHT, FOOT_RADIUS = 1.2, 0.05, 0.02
STOOL_FEET = ((-0.1, -0.15), (0.1, 0.0), (-0.1, 0.1))
STOOL_LOADS = (0.2, 0.5, 0.3)
"""Each foot's share of the weight: the one set whose moments about the origin cancel."""


def stool(scale: float = 1.0) -> str:
    """Three unequally loaded feet under a centre of mass at the origin. `scale` is of its mass."""
    feet = "".join(
        f'<geom name="foot{i}" size="{FOOT_RADIUS}" pos="{x} {y} {FOOT_RADIUS - STOOL_HEIGHT}"/>'
        for i, (x, y) in enumerate(STOOL_FEET)
    )
    x, y = STOOL_FEET[1]
    feet += f'<site name="sole" size="{FOOT_RADIUS}" pos="{x} {y} {-STOOL_HEIGHT}"/>'
    inertia = " ".join(str(scale * moment) for moment in (0.008, 0.007, 0.012))
    return _model(
        f'<body name="stool"><freejoint name="root"/>{feet}'
        f'<inertial pos="0 0 0" mass="{scale * STOOL_MASS}" diaginertia="{inertia}"/></body>'
    )


TRAY_HALF_HEIGHT = 0.05
TRAY = _model(
    f'<body name="tray"><geom name="tray" type="box" size="0.3 0.3 {TRAY_HALF_HEIGHT}"/></body>'
)

RAMP_ANGLES = {"gentle": math.radians(15), "steep": math.radians(40)}
RAMP_CENTRES = {"gentle": (0.0, 3.0, 2.0), "steep": (0.0, 5.0, 3.0)}
RAMP_HALF_HEIGHT = 0.1
RAMPS = _model(
    '<body name="ramps">'
    + "".join(
        f'<geom name="{name}" type="box" size="2.5 0.5 {RAMP_HALF_HEIGHT}" euler="0 {angle} 0"'
        f' pos="{" ".join(map(str, RAMP_CENTRES[name]))}"/>'
        for name, angle in RAMP_ANGLES.items()
    )
    + "</body>"
)

BLOCK_SIZE, BLOCK_MASS = (0.1, 0.07, 0.025), 0.8
CUBE_HALF_SIZE, CUBE_MASS, GRIP_FORCE = 0.03, 0.3, 12.0
GRIPPER = _model(
    '<body name="palm">'
    + "".join(
        f"""
        <body name="{name}" pos="{side * (CUBE_HALF_SIZE + 0.02)} 0 0">
          <joint name="{name}" type="slide" axis="{-side} 0 0" damping="5"/>
          <geom name="{name}" type="box" size="0.02 0.06 0.06" mass="0.5"/>
        </body>"""
        for name, side in (("left", -1), ("right", 1))
    )
    + "</body>",
    """
    <actuator>
      <position name="left" joint="left" kp="400" kv="10"/>
      <position name="right" joint="right" kp="400" kv="10"/>
    </actuator>""",
)
GRIP_TARGET = GRIP_FORCE / 400

ARM_MASS, ARM_LENGTH, ARM_INERTIA = 0.8, 0.1, 0.001
"""Of the pendulum and of the servo's arm: mass, distance to its centre, and inertia about it."""
SERVO_STIFFNESS, SERVO_CTRL_LIMIT = 6.0, 0.5
ROTOR_INERTIA, WEAK_TORQUE_LIMIT = 0.05, 0.04
MOTOR_GEAR, MOTOR_STOP = 2.5, 0.3
_ARM = f'mass="{ARM_MASS}" diaginertia="{ARM_INERTIA} {ARM_INERTIA} {ARM_INERTIA}"'
_ROTOR = f'<inertial pos="0 0 0" mass="1" diaginertia="0.04 0.04 {ROTOR_INERTIA}"/>'
MECHANISMS = _model(
    f"""
    <body name="stand">
      <geom name="stand" size="0.02"/>
      <body name="pendulum" pos="0 0.2 0">
        <joint name="pendulum" axis="0 1 0"/><inertial pos="0 0 {-ARM_LENGTH}" {_ARM}/>
      </body>
      <body name="servo" pos="0 0.4 0">
        <joint name="servo" axis="0 1 0"/><inertial pos="{ARM_LENGTH} 0 0" {_ARM}/>
      </body>
      <body name="weak" pos="0 0.6 0"><joint name="weak" axis="0 0 1"/>{_ROTOR}</body>
      <body name="motor" pos="0 0.8 0">
        <joint name="motor" axis="0 0 1" range="-2 {MOTOR_STOP}"/>{_ROTOR}
      </body>
    </body>""",
    f"""
    <actuator>
      <motor name="motor" joint="motor" gear="{MOTOR_GEAR}"/>
      <position name="servo" joint="servo" kp="{SERVO_STIFFNESS}" kv="0.4"
                ctrlrange="-1 {SERVO_CTRL_LIMIT}"/>
      <position name="weak" joint="weak" kp="5" kv="0.05" forcerange="-1 {WEAK_TORQUE_LIMIT}"/>
    </actuator>""",
)
