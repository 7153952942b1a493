<!-- One of each part that an event, an actuator or a sensor can act on. -->
<mujoco>
  <compiler angle="radian"/>
  <asset>
    <texture name="a" type="2d" builtin="flat" rgb1="1 0 0" width="8" height="8"/>
    <texture name="b" type="2d" builtin="checker" rgb1="0 1 0" width="8" height="8"/>
    <material name="a" texture="a"/>
    <material name="b" rgba="0 0 1 1"/>
  </asset>
  <default><joint range="-1 1" axis="0 1 0"/><geom size="0.06"/></default>
  <worldbody>
    <body name="hull" pos="0 0 1">
      <freejoint/>
      <inertial pos="0.02 -0.01 0.03" quat="0.9 0.3 -0.1 0.3" mass="2" diaginertia="0.04 0.03 0.02"/>
      <geom name="hull" type="box" size="0.2 0.15 0.05" material="a"/>
      <site name="eye" pos="0.02 0.01 0.3" euler="0.1 -0.2 0.3"/>
      <light name="lamp" pos="0 0 1"/>
      <camera name="plain" pos="0.2 0 0.6" euler="0.1 0 0.2"/>
      <camera name="lens" pos="0.2 0 0.6" resolution="8 6" sensorsize="0.008 0.006" focal="0.006 0.006"/>
      <body name="upper" pos="0.3 0 0" euler="0.3 0.1 0.2">
        <joint name="j0"/><geom name="upper" type="capsule" size="0.04 0.05" euler="0.2 0.4 0"/>
        <body name="lower" pos="0.15 0 0">
          <joint name="j1" axis="0 0 1"/><joint name="j2" axis="1 0 0" pos="0 0.02 0"/>
          <!-- On a ball this small, float32 rounding of a slanted hit turns its normal by 1e-5. -->
          <geom name="lower" type="box" size="0.06 0.05 0.04"/><site name="tip" pos="0.1 0.02 0"/>
        </body>
      </body>
      <body name="b3" pos="-0.3 0.1 0"><joint name="j3"/><geom name="g3"/></body>
      <body name="b4" pos="-0.3 0.2 0"><joint name="j4"/><geom/></body>
      <body name="b5" pos="-0.3 0.3 0"><joint name="j5"/><geom/></body>
      <body name="b6" pos="-0.3 0.4 0"><joint name="j6"/><geom/></body>
      <body name="b7" pos="-0.3 0.5 0"><joint name="j7"/><geom/></body>
      <body name="b8" pos="-0.3 0.6 0"><joint name="j8"/><geom/></body>
      <body name="b9" pos="-0.3 0.7 0"><joint name="j9"/><geom/></body>
      <body name="b10" pos="-0.3 0.8 0"><joint name="j10"/><geom/></body>
      <body name="b11" pos="-0.3 0.9 0"><joint name="j11"/><geom/></body>
      <body name="b12" pos="-0.3 1.0 0"><joint name="j12"/><geom/></body>
    </body>
  </worldbody>
  <contact><pair name="rub" geom1="lower" geom2="g3"/></contact>
  <tendon>
    <fixed name="t0"><joint joint="j0" coef="0.5"/><joint joint="j3" coef="-0.2"/></fixed>
    <fixed name="t1"><joint joint="j4" coef="0.3"/></fixed>
    <fixed name="t2"><joint joint="j5" coef="0.3"/></fixed>
    <fixed name="t3"><joint joint="j9" coef="0.3"/></fixed>
  </tendon>
  <actuator><position name="own" joint="j9" kp="3" kv="0.2" forcerange="-5 5"/></actuator>
</mujoco>
