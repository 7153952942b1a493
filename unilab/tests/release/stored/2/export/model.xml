<mujoco model="scene">
  <compiler angle="radian"/>

  <option timestep="0.01" integrator="implicitfast" iterations="10" ls_iterations="20"/>

  <size nkey="1"/>

  <default>
    <default class="robot/main">
      <geom contype="0" conaffinity="0"/>
    </default>
  </default>

  <worldbody>
    <body name="robot/rail" pos="0 0 1" simple="false">
      <geom name="robot/rail" size="0.02 2.2" quat="0.707107 0 -0.707107 0" type="capsule" contype="0" conaffinity="0" rgba="0.4 0.4 0.45 1"/>
      <light pos="0 -2 2" dir="0 0.707107 -0.707107"/>
      <body name="robot/cart" simple="false">
        <joint name="robot/slider" type="slide" damping="0.05" axis="1 0 0"/>
        <geom name="robot/cart" size="0.18 0.1 0.06" type="box" contype="0" conaffinity="0" rgba="0.15 0.4 0.7 1" mass="1"/>
        <body name="robot/pole" simple="false">
          <joint name="robot/hinge" damping="0.002" axis="0 1 0"/>
          <geom name="robot/pole" size="0.03 0.5" pos="0 0 0.5" quat="0 1 0 0" type="capsule" contype="0" conaffinity="0" rgba="0.9 0.55 0.15 1" mass="0.1"/>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <general name="robot/slider" joint="robot/slider" ctrllimited="false" forcelimited="true" forcerange="-20 20"/>
  </actuator>

  <keyframe>
    <key name="default"/>
  </keyframe>
</mujoco>
