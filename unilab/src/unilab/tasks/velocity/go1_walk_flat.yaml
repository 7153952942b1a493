# A Unitree Go1 trots at a commanded velocity on flat ground, and recovers from shoves.
defaults: [_walk.yaml]
env:
  decimation: 4
  sim:
    timestep: 0.005
  viewer: {distance: 1.4, azimuth: 130, elevation: -15}
  scene:
    entities:
      robot:
        model_file: package://unilab.robots/go1/go1.xml
        init_state:
          pos: [0, 0, 0.29]
          joint_pos: {.*_thigh_joint: 0.9, .*_calf_joint: -1.8}
        # Only the feet collide, and only with the ground. A fall is told by tilt and height.
        collisions:
          - {geom_names_expr: [.*_foot_collision], conaffinity: 0, priority: 1}
        articulation:
          soft_joint_pos_limit_factor: 0.9
          # Effort limits are the motors' own. Armature is rotor inertia times gear ratio squared.
          actuators:
            - _target_: BuiltinPositionActuatorCfg
              target_names_expr: [.*_hip_joint, .*_thigh_joint]
              stiffness: 35
              damping: 0.8
              effort_limit: 23.7
              armature: 0.004
            - _target_: BuiltinPositionActuatorCfg
              target_names_expr: [.*_calf_joint]
              stiffness: 35
              damping: 0.8
              effort_limit: 35.55
              armature: 0.009

  actions:
    joint_pos:
      _target_: JointPositionActionCfg
      entity_name: robot
      actuator_names: [.*]
      scale: 0.3

  commands:
    twist:
      ranges: {lin_vel_x: [-0.6, 0.6], lin_vel_y: [-0.4, 0.4], ang_vel_z: [-1.2, 1.2]}

  curriculum:
    speed:
      func: commands_vel
      params:
        command_name: twist
        velocity_stages:
          - {step: 600, lin_vel_x: [-1.2, 1.2], lin_vel_y: [-0.7, 0.7]}

  events:
    payload: {params: {asset_cfg: {name: robot, body_names: [trunk]}, ranges: [-0.5, 1.0]}}
    push: {params: {velocity_range: {x: [-0.6, 0.6], y: [-0.6, 0.6]}}}

  rewards:
    gait:
      params:
        feet: {name: robot, site_names: [FR, FL, RR, RL], preserve_order: true}
        period: 0.4
        offsets: [0, 0.5, 0.5, 0]
        swing_height: 0.08
        rest_height: 0.02
        std: 0.08
    stride: {params: {std: 0.18}}

  terminations:
    collapsed: {func: root_height_below_minimum, params: {minimum_height: 0.16}}

  fusion:
    handwritten:
      reset: {func: fused_walking_reset, fingerprint: 886ac9e715c77c97}

overlays:
  algo=ppo:
    training: {max_iterations: 350}
  # Stages count control steps, and there are fewer rows.
  algo=flashsac,device=cpu:
    env:
      curriculum:
        speed:
          params:
            velocity_stages:
              - {step: 3000, lin_vel_x: [-0.9, 0.9], lin_vel_y: [-0.5, 0.5]}
              - {step: 6000, lin_vel_x: [-1.2, 1.2], lin_vel_y: [-0.6, 0.6]}
