<mujoco model="go2">
  <compiler angle="radian" meshdir="assets" autolimits="true"/>

  <default>
    <default class="go2">
      <default class="visual">
        <geom type="mesh" contype="0" conaffinity="0" group="2" material="gray"/>
      </default>
      <default class="collision">
        <geom group="3" type="capsule" contype="1" conaffinity="1"/>
        <default class="hip">
          <geom type="sphere" size="0.046"/>
        </default>
        <default class="thigh">
          <geom size="0.017" fromto="0 0 -0.05 0 0 -0.2"/>
        </default>
        <default class="calf1">
          <geom size="0.012" fromto="-0.004 0 0 0.021 0 -0.12"/>
        </default>
        <default class="calf2">
          <geom size="0.011" fromto="0.021 0 -0.12 0.017 0 -0.18"/>
        </default>
        <default class="foot">
          <geom type="sphere" size="0.022" pos="-0.002 0 -0.213"/>
        </default>
      </default>
    </default>
  </default>

  <asset>
    <material name="gray" rgba="0.67 0.69 0.77 1"/>
    <material name="white" rgba="1 1 1 1"/>
    <material name="black" rgba="0.05 0.05 0.05 1"/>

    <mesh file="base.stl"/>
    <mesh file="base_markings.stl"/>
    <mesh file="base_sensors.stl"/>
    <mesh file="hip.stl"/>
    <mesh file="thigh.stl"/>
    <mesh file="thigh_mirror.stl"/>
    <mesh file="calf.stl"/>
    <mesh file="calf_mirror.stl"/>
    <mesh file="foot.stl"/>
  </asset>

  <worldbody>
    <body name="base" pos="0 0 0.445" childclass="go2">
      <light pos="0 0 2" mode="trackcom"/>
      <inertial pos="0.0211894 0 -0.00537167" mass="6.923"
        fullinertia="0.0245024 0.0982429 0.107163 0.00012166 0.0014957 -3.12e-05"/>
      <freejoint name="floating_base_joint"/>
      <geom class="visual" mesh="base"/>
      <geom class="visual" mesh="base_markings" material="white"/>
      <geom class="visual" mesh="base_sensors" material="black"/>
      <geom name="base_collision" class="collision" type="box" size="0.1881 0.04675 0.057"/>
      <geom name="head_collision1" class="collision" type="sphere" size="0.05" pos="0.285 0 0.01"/>
      <geom name="head_collision2" class="collision" type="sphere" size="0.047" pos="0.293 0 -0.06"/>
      <site name="imu" pos="-0.02557 0 0.04232" group="5"/>
      <body name="FR_hip" pos="0.1934 -0.0465 0">
        <inertial pos="-0.0054 -0.00194 -0.000105" mass="0.678"
          fullinertia="0.00048 0.000884 0.000596 3.01e-06 1.11e-06 1.42e-06"/>
        <joint name="FR_hip_joint" axis="1 0 0" range="-1.0472 1.0472"/>
        <geom class="visual" mesh="hip" quat="0 1 0 0"/>
        <geom name="FR_hip_collision" class="hip" pos="0 -0.07 0"/>
        <body name="FR_thigh" pos="0 -0.0955 0">
          <inertial pos="-0.00374 0.0223 -0.0327" mass="1.152"
            fullinertia="0.00584 0.0058 0.00103 -8.72e-05 -0.000289 -0.000808"/>
          <joint name="FR_thigh_joint" axis="0 1 0" range="-1.5708 3.4907"/>
          <geom class="visual" mesh="thigh_mirror"/>
          <geom name="FR_thigh_collision" class="thigh"/>
          <body name="FR_calf" pos="0 0 -0.213">
            <inertial pos="0.0043501 0.000773969 -0.135206" mass="0.194"
              fullinertia="0.00139458 0.00141551 4.34837e-05 -5.09654e-07 1.47596e-07 -1.1314e-05"/>
            <joint name="FR_calf_joint" axis="0 1 0" range="-2.7227 -0.83776"/>
            <geom class="visual" mesh="calf_mirror"/>
            <geom class="visual" mesh="foot" material="black" pos="0 0 -0.213"/>
            <geom name="FR_calf_collision1" class="calf1"/>
            <geom name="FR_calf_collision2" class="calf2"/>
            <geom name="FR_foot_collision" class="foot"/>
            <site name="FR" pos="-0.002 0 -0.213" type="sphere" size="0.022" group="5"/>
          </body>
        </body>
      </body>
      <body name="FL_hip" pos="0.1934 0.0465 0">
        <inertial pos="-0.0054 0.00194 -0.000105" mass="0.678"
          fullinertia="0.00048 0.000884 0.000596 -3.01e-06 1.11e-06 -1.42e-06"/>
        <joint name="FL_hip_joint" axis="1 0 0" range="-1.0472 1.0472"/>
        <geom class="visual" mesh="hip"/>
        <geom name="FL_hip_collision" class="hip" pos="0 0.07 0"/>
        <body name="FL_thigh" pos="0 0.0955 0">
          <inertial pos="-0.00374 -0.0223 -0.0327" mass="1.152"
            fullinertia="0.00584 0.0058 0.00103 8.72e-05 -0.000289 0.000808"/>
          <joint name="FL_thigh_joint" axis="0 1 0" range="-1.5708 3.4907"/>
          <geom class="visual" mesh="thigh"/>
          <geom name="FL_thigh_collision" class="thigh"/>
          <body name="FL_calf" pos="0 0 -0.213">
            <inertial pos="0.0043501 -0.000773969 -0.135206" mass="0.194"
              fullinertia="0.00139458 0.00141551 4.34837e-05 5.09654e-07 1.47596e-07 1.1314e-05"/>
            <joint name="FL_calf_joint" axis="0 1 0" range="-2.7227 -0.83776"/>
            <geom class="visual" mesh="calf"/>
            <geom class="visual" mesh="foot" material="black" pos="0 0 -0.213"/>
            <geom name="FL_calf_collision1" class="calf1"/>
            <geom name="FL_calf_collision2" class="calf2"/>
            <geom name="FL_foot_collision" class="foot"/>
            <site name="FL" pos="-0.002 0 -0.213" type="sphere" size="0.022" group="5"/>
          </body>
        </body>
      </body>
      <body name="RR_hip" pos="-0.1934 -0.0465 0">
        <inertial pos="0.0054 -0.00194 -0.000105" mass="0.678"
          fullinertia="0.00048 0.000884 0.000596 -3.01e-06 -1.11e-06 1.42e-06"/>
        <joint name="RR_hip_joint" axis="1 0 0" range="-1.0472 1.0472"/>
        <geom class="visual" mesh="hip" quat="0 0 0 1"/>
        <geom name="RR_hip_collision" class="hip" pos="0 -0.07 0"/>
        <body name="RR_thigh" pos="0 -0.0955 0">
          <inertial pos="-0.00374 0.0223 -0.0327" mass="1.152"
            fullinertia="0.00584 0.0058 0.00103 -8.72e-05 -0.000289 -0.000808"/>
          <joint name="RR_thigh_joint" axis="0 1 0" range="-0.5236 4.5379"/>
          <geom class="visual" mesh="thigh_mirror"/>
          <geom name="RR_thigh_collision" class="thigh"/>
          <body name="RR_calf" pos="0 0 -0.213">
            <inertial pos="0.0043501 0.000773969 -0.135206" mass="0.194"
              fullinertia="0.00139458 0.00141551 4.34837e-05 -5.09654e-07 1.47596e-07 -1.1314e-05"/>
            <joint name="RR_calf_joint" axis="0 1 0" range="-2.7227 -0.83776"/>
            <geom class="visual" mesh="calf_mirror"/>
            <geom class="visual" mesh="foot" material="black" pos="0 0 -0.213"/>
            <geom name="RR_calf_collision1" class="calf1"/>
            <geom name="RR_calf_collision2" class="calf2"/>
            <geom name="RR_foot_collision" class="foot"/>
            <site name="RR" pos="-0.002 0 -0.213" type="sphere" size="0.022" group="5"/>
          </body>
        </body>
      </body>
      <body name="RL_hip" pos="-0.1934 0.0465 0">
        <inertial pos="0.0054 0.00194 -0.000105" mass="0.678"
          fullinertia="0.00048 0.000884 0.000596 3.01e-06 -1.11e-06 -1.42e-06"/>
        <joint name="RL_hip_joint" axis="1 0 0" range="-1.0472 1.0472"/>
        <geom class="visual" mesh="hip" quat="0 0 1 0"/>
        <geom name="RL_hip_collision" class="hip" pos="0 0.07 0"/>
        <body name="RL_thigh" pos="0 0.0955 0">
          <inertial pos="-0.00374 -0.0223 -0.0327" mass="1.152"
            fullinertia="0.00584 0.0058 0.00103 8.72e-05 -0.000289 0.000808"/>
          <joint name="RL_thigh_joint" axis="0 1 0" range="-0.5236 4.5379"/>
          <geom class="visual" mesh="thigh"/>
          <geom name="RL_thigh_collision" class="thigh"/>
          <body name="RL_calf" pos="0 0 -0.213">
            <inertial pos="0.0043501 -0.000773969 -0.135206" mass="0.194"
              fullinertia="0.00139458 0.00141551 4.34837e-05 5.09654e-07 1.47596e-07 1.1314e-05"/>
            <joint name="RL_calf_joint" axis="0 1 0" range="-2.7227 -0.83776"/>
            <geom class="visual" mesh="calf"/>
            <geom class="visual" mesh="foot" material="black" pos="0 0 -0.213"/>
            <geom name="RL_calf_collision1" class="calf1"/>
            <geom name="RL_calf_collision2" class="calf2"/>
            <geom name="RL_foot_collision" class="foot"/>
            <site name="RL" pos="-0.002 0 -0.213" type="sphere" size="0.022" group="5"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <sensor>
    <gyro name="imu_ang_vel" site="imu"/>
    <velocimeter name="imu_lin_vel" site="imu"/>
    <accelerometer name="imu_lin_acc" site="imu"/>
    <framezaxis name="imu_upvector" objtype="body" objname="world" reftype="site" refname="imu"/>
    <subtreeangmom name="root_angmom" body="base"/>
  </sensor>
</mujoco>
