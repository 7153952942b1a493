<mujoco model="scene">
  <compiler angle="radian" />

  <option timestep="0.01" integrator="implicitfast" iterations="10" ls_iterations="20" />

  <size nkey="1" />

  <default>
    <default class="robot/main">
      <default class="robot/go2">
        <default class="robot/visual">
          <geom type="mesh" contype="0" conaffinity="0" group="2" material="gray" />
        </default>
        <default class="robot/collision">
          <geom type="capsule" group="3" />
          <default class="robot/hip">
            <geom size="0.046 0 0" type="sphere" />
          </default>
          <default class="robot/thigh">
            <geom size="0.017 0 0" />
          </default>
          <default class="robot/calf1">
            <geom size="0.012 0 0" />
          </default>
          <default class="robot/calf2">
            <geom size="0.011 0 0" />
          </default>
          <default class="robot/foot">
            <geom size="0.022 0 0" type="sphere" />
          </default>
        </default>
      </default>
    </default>
  </default>

  <asset>
    <texture type="2d" colorspace="auto" name="terrain" builtin="checker" rgb1="0.78 0.8 0.82" rgb2="0.66 0.69 0.73" width="256" height="256" />
    <material name="terrain" texture="terrain" texrepeat="2 2" texuniform="true" />
    <material name="robot/gray" rgba="0.67 0.69 0.77 1" />
    <material name="robot/white" />
    <material name="robot/black" rgba="0.05 0.05 0.05 1" />
    </asset>

  <worldbody>
    <body name="terrain">
      <geom name="terrain" size="0 0 0.5" type="plane" material="terrain" />
    </body>
    <body name="robot/base" childclass="robot/go2" pos="0 0 0.32" simple="false">
      <inertial pos="0.0211894 0 -0.00537167" quat="-0.000544371 0.71347 -0.00173644 0.700683" mass="6.923" diaginertia="0.10719 0.098243 0.0244751" />
      <joint name="robot/floating_base_joint" type="free" />
      <geom name="robot/base_collision" class="robot/collision" size="0.1881 0.04675 0.057" type="box" />
      <geom name="robot/head_collision1" class="robot/collision" size="0.05" pos="0.285 0 0.01" type="sphere" />
      <geom name="robot/head_collision2" class="robot/collision" size="0.047" pos="0.293 0 -0.06" type="sphere" />
      <site name="robot/imu" pos="-0.02557 0 0.04232" group="5" />
      <light pos="0 0 2" mode="trackcom" />
      <body name="robot/FR_hip" pos="0.1934 -0.0465 0" simple="false">
        <inertial pos="-0.0054 -0.00194 -0.000105" quat="0.498237 0.505462 0.499245 0.497014" mass="0.678" diaginertia="0.00088403 0.000596003 0.000479967" />
        <joint name="robot/FR_hip_joint" range="-1.0472 1.0472" armature="0.0045" axis="1 0 0" />
        <geom name="robot/FR_hip_collision" class="robot/hip" pos="0 -0.07 0" />
        <body name="robot/FR_thigh" pos="0 -0.0955 0" simple="false">
          <inertial pos="-0.00374 0.0223 -0.0327" quat="0.551623 -0.0200632 0.0847635 0.829533" mass="1.152" diaginertia="0.00594973 0.00584149 0.000878787" />
          <joint name="robot/FR_thigh_joint" range="-1.5708 3.4907" armature="0.0045" axis="0 1 0" />
          <geom name="robot/FR_thigh_collision" class="robot/thigh" size="0.017 0.075" pos="0 0 -0.125" />
          <body name="robot/FR_calf" pos="0 0 -0.213" simple="false">
            <inertial pos="0.0043501 0.000773969 -0.135206" quat="0.698464 -0.00291755 0.0029133 0.715633" mass="0.194" diaginertia="0.00141562 0.00139457 4.33904e-05" />
            <joint name="robot/FR_calf_joint" range="-2.7227 -0.83776" armature="0.01" axis="0 1 0" />
            <geom name="robot/FR_calf_collision1" class="robot/calf1" size="0.012 0.0612883" pos="0.0085 0 -0.06" quat="0.994731 0 -0.102517 0" />
            <geom name="robot/FR_calf_collision2" class="robot/calf2" size="0.011 0.0300666" pos="0.019 0 -0.15" quat="0.999446 0 0.0332779 0" />
            <geom name="robot/FR_foot_collision" class="robot/foot" pos="-0.002 0 -0.213" priority="1" />
            <site name="robot/FR" size="0.022" pos="-0.002 0 -0.213" group="5" />
          </body>
        </body>
      </body>
      <body name="robot/FL_hip" pos="0.1934 0.0465 0" simple="false">
        <inertial pos="-0.0054 0.00194 -0.000105" quat="0.497014 0.499245 0.505462 0.498237" mass="0.678" diaginertia="0.00088403 0.000596003 0.000479967" />
        <joint name="robot/FL_hip_joint" range="-1.0472 1.0472" armature="0.0045" axis="1 0 0" />
        <geom name="robot/FL_hip_collision" class="robot/hip" pos="0 0.07 0" />
        <body name="robot/FL_thigh" pos="0 0.0955 0" simple="false">
          <inertial pos="-0.00374 -0.0223 -0.0327" quat="0.829533 0.0847635 -0.0200632 0.551623" mass="1.152" diaginertia="0.00594973 0.00584149 0.000878787" />
          <joint name="robot/FL_thigh_joint" range="-1.5708 3.4907" armature="0.0045" axis="0 1 0" />
          <geom name="robot/FL_thigh_collision" class="robot/thigh" size="0.017 0.075" pos="0 0 -0.125" />
          <body name="robot/FL_calf" pos="0 0 -0.213" simple="false">
            <inertial pos="0.0043501 -0.000773969 -0.135206" quat="0.715633 0.0029133 -0.00291755 0.698464" mass="0.194" diaginertia="0.00141562 0.00139457 4.33904e-05" />
            <joint name="robot/FL_calf_joint" range="-2.7227 -0.83776" armature="0.01" axis="0 1 0" />
            <geom name="robot/FL_calf_collision1" class="robot/calf1" size="0.012 0.0612883" pos="0.0085 0 -0.06" quat="0.994731 0 -0.102517 0" />
            <geom name="robot/FL_calf_collision2" class="robot/calf2" size="0.011 0.0300666" pos="0.019 0 -0.15" quat="0.999446 0 0.0332779 0" />
            <geom name="robot/FL_foot_collision" class="robot/foot" pos="-0.002 0 -0.213" priority="1" />
            <site name="robot/FL" size="0.022" pos="-0.002 0 -0.213" group="5" />
          </body>
        </body>
      </body>
      <body name="robot/RR_hip" pos="-0.1934 -0.0465 0" simple="false">
        <inertial pos="0.0054 -0.00194 -0.000105" quat="0.499245 0.497014 0.498237 0.505462" mass="0.678" diaginertia="0.00088403 0.000596003 0.000479967" />
        <joint name="robot/RR_hip_joint" range="-1.0472 1.0472" armature="0.0045" axis="1 0 0" />
        <geom name="robot/RR_hip_collision" class="robot/hip" pos="0 -0.07 0" />
        <body name="robot/RR_thigh" pos="0 -0.0955 0" simple="false">
          <inertial pos="-0.00374 0.0223 -0.0327" quat="0.551623 -0.0200632 0.0847635 0.829533" mass="1.152" diaginertia="0.00594973 0.00584149 0.000878787" />
          <joint name="robot/RR_thigh_joint" range="-0.5236 4.5379" armature="0.0045" axis="0 1 0" />
          <geom name="robot/RR_thigh_collision" class="robot/thigh" size="0.017 0.075" pos="0 0 -0.125" />
          <body name="robot/RR_calf" pos="0 0 -0.213" simple="false">
            <inertial pos="0.0043501 0.000773969 -0.135206" quat="0.698464 -0.00291755 0.0029133 0.715633" mass="0.194" diaginertia="0.00141562 0.00139457 4.33904e-05" />
            <joint name="robot/RR_calf_joint" range="-2.7227 -0.83776" armature="0.01" axis="0 1 0" />
            <geom name="robot/RR_calf_collision1" class="robot/calf1" size="0.012 0.0612883" pos="0.0085 0 -0.06" quat="0.994731 0 -0.102517 0" />
            <geom name="robot/RR_calf_collision2" class="robot/calf2" size="0.011 0.0300666" pos="0.019 0 -0.15" quat="0.999446 0 0.0332779 0" />
            <geom name="robot/RR_foot_collision" class="robot/foot" pos="-0.002 0 -0.213" priority="1" />
            <site name="robot/RR" size="0.022" pos="-0.002 0 -0.213" group="5" />
          </body>
        </body>
      </body>
      <body name="robot/RL_hip" pos="-0.1934 0.0465 0" simple="false">
        <inertial pos="0.0054 0.00194 -0.000105" quat="0.505462 0.498237 0.497014 0.499245" mass="0.678" diaginertia="0.00088403 0.000596003 0.000479967" />
        <joint name="robot/RL_hip_joint" range="-1.0472 1.0472" armature="0.0045" axis="1 0 0" />
        <geom name="robot/RL_hip_collision" class="robot/hip" pos="0 0.07 0" />
        <body name="robot/RL_thigh" pos="0 0.0955 0" simple="false">
          <inertial pos="-0.00374 -0.0223 -0.0327" quat="0.829533 0.0847635 -0.0200632 0.551623" mass="1.152" diaginertia="0.00594973 0.00584149 0.000878787" />
          <joint name="robot/RL_thigh_joint" range="-0.5236 4.5379" armature="0.0045" axis="0 1 0" />
          <geom name="robot/RL_thigh_collision" class="robot/thigh" size="0.017 0.075" pos="0 0 -0.125" />
          <body name="robot/RL_calf" pos="0 0 -0.213" simple="false">
            <inertial pos="0.0043501 -0.000773969 -0.135206" quat="0.715633 0.0029133 -0.00291755 0.698464" mass="0.194" diaginertia="0.00141562 0.00139457 4.33904e-05" />
            <joint name="robot/RL_calf_joint" range="-2.7227 -0.83776" armature="0.01" axis="0 1 0" />
            <geom name="robot/RL_calf_collision1" class="robot/calf1" size="0.012 0.0612883" pos="0.0085 0 -0.06" quat="0.994731 0 -0.102517 0" />
            <geom name="robot/RL_calf_collision2" class="robot/calf2" size="0.011 0.0300666" pos="0.019 0 -0.15" quat="0.999446 0 0.0332779 0" />
            <geom name="robot/RL_foot_collision" class="robot/foot" pos="-0.002 0 -0.213" priority="1" />
            <site name="robot/RL" size="0.022" pos="-0.002 0 -0.213" group="5" />
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <general name="robot/FR_hip_joint" joint="robot/FR_hip_joint" ctrllimited="false" forcelimited="true" forcerange="-23.7 23.7" input="pos" biastype="affine" gainprm="35" biasprm="0 -35 -1" />
    <general name="robot/FR_thigh_joint" joint="robot/FR_thigh_joint" ctrllimited="false" forcelimited="true" forcerange="-23.7 23.7" input="pos" biastype="affine" gainprm="35" biasprm="0 -35 -1" />
    <general name="robot/FL_hip_joint" joint="robot/FL_hip_joint" ctrllimited="false" forcelimited="true" forcerange="-23.7 23.7" input="pos" biastype="affine" gainprm="35" biasprm="0 -35 -1" />
    <general name="robot/FL_thigh_joint" joint="robot/FL_thigh_joint" ctrllimited="false" forcelimited="true" forcerange="-23.7 23.7" input="pos" biastype="affine" gainprm="35" biasprm="0 -35 -1" />
    <general name="robot/RR_hip_joint" joint="robot/RR_hip_joint" ctrllimited="false" forcelimited="true" forcerange="-23.7 23.7" input="pos" biastype="affine" gainprm="35" biasprm="0 -35 -1" />
    <general name="robot/RR_thigh_joint" joint="robot/RR_thigh_joint" ctrllimited="false" forcelimited="true" forcerange="-23.7 23.7" input="pos" biastype="affine" gainprm="35" biasprm="0 -35 -1" />
    <general name="robot/RL_hip_joint" joint="robot/RL_hip_joint" ctrllimited="false" forcelimited="true" forcerange="-23.7 23.7" input="pos" biastype="affine" gainprm="35" biasprm="0 -35 -1" />
    <general name="robot/RL_thigh_joint" joint="robot/RL_thigh_joint" ctrllimited="false" forcelimited="true" forcerange="-23.7 23.7" input="pos" biastype="affine" gainprm="35" biasprm="0 -35 -1" />
    <general name="robot/FR_calf_joint" joint="robot/FR_calf_joint" ctrllimited="false" forcelimited="true" forcerange="-35.55 35.55" input="pos" biastype="affine" gainprm="40" biasprm="0 -40 -1" />
    <general name="robot/FL_calf_joint" joint="robot/FL_calf_joint" ctrllimited="false" forcelimited="true" forcerange="-35.55 35.55" input="pos" biastype="affine" gainprm="40" biasprm="0 -40 -1" />
    <general name="robot/RR_calf_joint" joint="robot/RR_calf_joint" ctrllimited="false" forcelimited="true" forcerange="-35.55 35.55" input="pos" biastype="affine" gainprm="40" biasprm="0 -40 -1" />
    <general name="robot/RL_calf_joint" joint="robot/RL_calf_joint" ctrllimited="false" forcelimited="true" forcerange="-35.55 35.55" input="pos" biastype="affine" gainprm="40" biasprm="0 -40 -1" />
  </actuator>

  <sensor>
    <gyro site="robot/imu" name="robot/imu_ang_vel" />
    <velocimeter site="robot/imu" name="robot/imu_lin_vel" />
    <accelerometer site="robot/imu" name="robot/imu_lin_acc" />
    <framezaxis objtype="body" objname="world" reftype="site" refname="robot/imu" name="robot/imu_upvector" />
    <subtreeangmom body="robot/base" name="robot/root_angmom" />
  </sensor>

  <keyframe>
    <key name="default" qpos="0 0 0.32 1 0 0 0 0 0.8 -1.6 0 0.8 -1.6 0 0.8 -1.6 0 0.8 -1.6" ctrl="0 0.8 0 0.8 0 0.8 0 0.8 -1.6 -1.6 -1.6 -1.6" />
  </keyframe>
</mujoco>