<mujoco model="go1">
  <compiler angle="radian" meshdir="assets" autolimits="true"/>

  <default>
    <default class="go1">
      <default class="visual">
        <geom type="mesh" contype="0" conaffinity="0" group="2" material="dark"/>
      </default>
      <default class="collision">
        <geom group="3" type="capsule" contype="1" conaffinity="1"/>
        <default class="thigh1">
          <geom size="0.015" fromto="-0.02 0 0 -0.02 0 -0.16"/>
        </default>
        <default class="thigh2">
          <geom size="0.015" fromto="0 0 0 -0.02 0 -0.1"/>
        </default>
        <default class="thigh3">
          <geom size="0.015" fromto="-0.02 0 -0.16 0 0 -0.2"/>
        </default>
        <default class="calf1">
          <geom size="0.01" fromto="0 0 0 0.02 0 -0.13"/>
        </default>
        <default class="calf2">
          <geom size="0.01" fromto="0.02 0 -0.13 0 0 -0.2"/>
        </default>
        <default class="foot">
          <geom type="sphere" size="0.023" pos="0 0 -0.213"/>
        </default>
      </default>
    </default>
  </default>

  <asset>
    <material name="dark" rgba="0.2 0.2 0.2 1"/>

    <mesh class="go1" file="trunk.stl"/>
    <mesh class="go1" file="hip.stl"/>
    <mesh class="go1" file="thigh_mirror.stl"/>
    <mesh class="go1" file="calf.stl"/>
    <mesh class="go1" file="thigh.stl"/>
  </asset>

  <worldbody>
    <body name="trunk" pos="0 0 0.445" childclass="go1">
      <light pos="0 0 2" mode="trackcom"/>
      <camera name="tracking" pos="0.846 -1.3 0.316" xyaxes="0.866 0.500 0.000 -0.171 0.296 0.940" mode="trackcom"/>
      <camera name="top" pos="-1 0 1" xyaxes="0 -1 0 0.7 0 0.7" mode="trackcom"/>
      <camera name="side" pos="0 -1 .3" xyaxes="1 0 0 0 1 2" mode="trackcom"/>
      <camera name="back" pos="-1 0 .3" xyaxes="0 -1 0 1 0 2" mode="trackcom"/>
      <site name="head" pos="0.3 0 0" rgba="1 0 0 1" size="0.02" group="5"/>
      <inertial pos="0.0223 0.002 -0.0005" quat="-0.00342088 0.705204 0.000106698 0.708996" mass="5.204"
        diaginertia="0.0716565 0.0630105 0.0168101"/>
      <freejoint name="floating_base_joint"/>
      <geom class="visual" mesh="trunk"/>
      <geom name="trunk_collision" class="collision" type="box" size="0.13 0.09 0.05" pos="0 0 0"/>
      <geom name="head_collision" class="collision" type="sphere" size="0.06" pos="0.24 0 0"/>
      <site name="imu" pos="-0.01592 -0.06659 -0.00617" group="5"/>
      <body name="FR_hip" pos="0.1881 -0.04675 0">
        <inertial pos="-0.0049166 0.00762615 -8.865e-05" quat="0.507341 0.514169 0.495027 0.482891" mass="0.68"
          diaginertia="0.000734064 0.000468438 0.000398719"/>
        <joint name="FR_hip_joint" axis="1 0 0" range="-0.863 0.863"/>
        <geom class="visual" mesh="hip" quat="1 0 0 0"/>
        <geom name="FR_hip_collision" class="collision" type="capsule" fromto="0 -0.02 0 0 -0.04 0" size="0.05"/>
        <body name="FR_thigh" pos="0 -0.08 0">
          <inertial pos="-0.00304722 0.019315 -0.0305004" quat="0.65243 -0.0272313 0.0775126 0.753383" mass="1.009"
            diaginertia="0.00478717 0.00460903 0.000709268"/>
          <joint name="FR_thigh_joint" axis="0 1 0" range="-0.686 4.501"/>
          <geom class="visual" mesh="thigh_mirror"/>
          <geom name="FR_thigh_collision1" class="thigh1"/>
          <geom name="FR_thigh_collision2" class="thigh2"/>
          <geom name="FR_thigh_collision3" class="thigh3"/>
          <body name="FR_calf" pos="0 0 -0.213">
            <inertial pos="0.00429862 0.000976676 -0.146197" quat="0.691246 0.00357467 0.00511118 0.722592"
              mass="0.195862" diaginertia="0.00149767 0.00148468 3.58427e-05"/>
            <joint name="FR_calf_joint" axis="0 1 0" range="-2.818 -0.888"/>
            <geom class="visual" mesh="calf"/>
            <geom name="FR_calf_collision1" class="calf1"/>
            <geom name="FR_calf_collision2" class="calf2"/>
            <geom name="FR_foot_collision" class="foot"/>
            <site name="FR" pos="0 0 -0.213" type="sphere" size="0.023" group="5"/>
          </body>
        </body>
      </body>
      <body name="FL_hip" pos="0.1881 0.04675 0">
        <inertial pos="-0.0049166 -0.00762615 -8.865e-05" quat="0.482891 0.495027 0.514169 0.507341" mass="0.68"
          diaginertia="0.000734064 0.000468438 0.000398719"/>
        <joint name="FL_hip_joint" axis="1 0 0" range="-0.863 0.863"/>
        <geom class="visual" mesh="hip"/>
        <geom name="FL_hip_collision" class="collision" type="capsule" fromto="0 0.02 0 0 0.04 0" size="0.05"/>
        <body name="FL_thigh" pos="0 0.08 0">
          <inertial pos="-0.00304722 -0.019315 -0.0305004" quat="0.753383 0.0775126 -0.0272313 0.65243" mass="1.009"
            diaginertia="0.00478717 0.00460903 0.000709268"/>
          <joint name="FL_thigh_joint" axis="0 1 0" range="-0.686 4.501"/>
          <geom class="visual" mesh="thigh"/>
          <geom name="FL_thigh_collision1" class="thigh1"/>
          <geom name="FL_thigh_collision2" class="thigh2"/>
          <geom name="FL_thigh_collision3" class="thigh3"/>
          <body name="FL_calf" pos="0 0 -0.213">
            <inertial pos="0.00429862 0.000976676 -0.146197" quat="0.691246 0.00357467 0.00511118 0.722592"
              mass="0.195862" diaginertia="0.00149767 0.00148468 3.58427e-05"/>
            <joint name="FL_calf_joint" axis="0 1 0" range="-2.818 -0.888"/>
            <geom class="visual" mesh="calf"/>
            <geom name="FL_calf_collision1" class="calf1"/>
            <geom name="FL_calf_collision2" class="calf2"/>
            <geom name="FL_foot_collision" class="foot"/>
            <site name="FL" pos="0 0 -0.213" type="sphere" size="0.023" group="5"/>
          </body>
        </body>
      </body>
      <body name="RR_hip" pos="-0.1881 -0.04675 0">
        <inertial pos="0.0049166 0.00762615 -8.865e-05" quat="0.495027 0.482891 0.507341 0.514169" mass="0.68"
          diaginertia="0.000734064 0.000468438 0.000398719"/>
        <joint name="RR_hip_joint" axis="1 0 0" range="-0.863 0.863"/>
        <geom class="visual" quat="0 0 0 -1" mesh="hip"/>
        <geom name="RR_hip_collision" class="collision" type="capsule" fromto="0 -0.02 0 0 -0.04 0" size="0.05"/>
        <body name="RR_thigh" pos="0 -0.08 0">
          <inertial pos="-0.00304722 0.019315 -0.0305004" quat="0.65243 -0.0272313 0.0775126 0.753383" mass="1.009"
            diaginertia="0.00478717 0.00460903 0.000709268"/>
          <joint name="RR_thigh_joint" axis="0 1 0" range="-0.686 4.501"/>
          <geom class="visual" mesh="thigh_mirror"/>
          <geom name="RR_thigh_collision1" class="thigh1"/>
          <geom name="RR_thigh_collision2" class="thigh2"/>
          <geom name="RR_thigh_collision3" class="thigh3"/>
          <body name="RR_calf" pos="0 0 -0.213">
            <inertial pos="0.00429862 0.000976676 -0.146197" quat="0.691246 0.00357467 0.00511118 0.722592"
              mass="0.195862" diaginertia="0.00149767 0.00148468 3.58427e-05"/>
            <joint name="RR_calf_joint" axis="0 1 0" range="-2.818 -0.888"/>
            <geom class="visual" mesh="calf"/>
            <geom name="RR_calf_collision1" class="calf1"/>
            <geom name="RR_calf_collision2" class="calf2"/>
            <geom name="RR_foot_collision" class="foot"/>
            <site name="RR" pos="0 0 -0.213" type="sphere" size="0.023" group="5"/>
          </body>
        </body>
      </body>
      <body name="RL_hip" pos="-0.1881 0.04675 0">
        <inertial pos="0.0049166 -0.00762615 -8.865e-05" quat="0.514169 0.507341 0.482891 0.495027" mass="0.68"
          diaginertia="0.000734064 0.000468438 0.000398719"/>
        <joint name="RL_hip_joint" axis="1 0 0" range="-0.863 0.863"/>
        <geom class="visual" quat="0 0 1 0" mesh="hip"/>
        <geom name="RL_hip_collision" class="collision" type="capsule" fromto="0 0.02 0 0 0.04 0" size="0.05"/>
        <body name="RL_thigh" pos="0 0.08 0">
          <inertial pos="-0.00304722 -0.019315 -0.0305004" quat="0.753383 0.0775126 -0.0272313 0.65243" mass="1.009"
            diaginertia="0.00478717 0.00460903 0.000709268"/>
          <joint name="RL_thigh_joint" axis="0 1 0" range="-0.686 4.501"/>
          <geom class="visual" mesh="thigh"/>
          <geom name="RL_thigh_collision1" class="thigh1"/>
          <geom name="RL_thigh_collision2" class="thigh2"/>
          <geom name="RL_thigh_collision3" class="thigh3"/>
          <body name="RL_calf" pos="0 0 -0.213">
            <inertial pos="0.00429862 0.000976676 -0.146197" quat="0.691246 0.00357467 0.00511118 0.722592"
              mass="0.195862" diaginertia="0.00149767 0.00148468 3.58427e-05"/>
            <joint name="RL_calf_joint" axis="0 1 0" range="-2.818 -0.888"/>
            <geom class="visual" mesh="calf"/>
            <geom name="RL_calf_collision1" class="calf1"/>
            <geom name="RL_calf_collision2" class="calf2"/>
            <geom name="RL_foot_collision" class="foot"/>
            <site name="RL" pos="0 0 -0.213" type="sphere" size="0.023" group="5"/>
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
    <subtreeangmom name="root_angmom" body="trunk"/>
  </sensor>
</mujoco>
