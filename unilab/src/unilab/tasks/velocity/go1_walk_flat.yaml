# A Unitree Go1 trots at a commanded velocity on flat ground, and recovers from shoves.
env:
  decimation: 4
  episode_length_s: 20
  sim:
    timestep: 0.005
  viewer: {distance: 1.4, azimuth: 130, elevation: -15}
  scene:
    num_envs: 256
    terrain: {}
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

  observations:
    actor:
      enable_corruption: true
      terms:
        lin_vel: {func: base_lin_vel, noise: {_target_: UniformNoiseCfg, n_min: -0.1, n_max: 0.1}}
        gyro: {func: base_ang_vel, noise: {_target_: UniformNoiseCfg, n_min: -0.1, n_max: 0.1}}
        gravity:
          func: projected_gravity
          noise: {_target_: UniformNoiseCfg, n_min: -0.03, n_max: 0.03}
        joint_pos:
          func: joint_pos_rel
          noise: {_target_: UniformNoiseCfg, n_min: -0.01, n_max: 0.01}
        joint_vel: {func: joint_vel_rel, noise: {_target_: UniformNoiseCfg, n_min: -0.5, n_max: 0.5}}
        last_action: {func: last_action}
        command: {func: generated_commands, params: {command_name: twist}}
        clock: {func: gait_phase, params: {period: 0.4}}

  actions:
    joint_pos:
      _target_: JointPositionActionCfg
      entity_name: robot
      actuator_names: [.*]
      scale: 0.3

  commands:
    twist:
      _target_: UniformVelocityCommandCfg
      entity_name: robot
      resampling_time_range: [3, 6]
      rel_standing_envs: 0.1
      ranges: {lin_vel_x: [-0.6, 0.6], lin_vel_y: [-0.4, 0.4], ang_vel_z: [-1.2, 1.2]}

  curriculum:
    speed:
      func: commands_vel
      params:
        command_name: twist
        velocity_stages:
          - {step: 600, lin_vel_x: [-1.2, 1.2], lin_vel_y: [-0.7, 0.7]}

  events:
    foot_friction:
      func: dr.geom_friction
      mode: startup
      params:
        asset_cfg: {name: robot, geom_names: [.*_foot_collision]}
        ranges: [0.6, 1.2]
        shared_random: true
    payload:
      func: dr.body_mass
      mode: startup
      params: {asset_cfg: {name: robot, body_names: [trunk]}, ranges: [-0.5, 1.0], operation: add}
    reset_base:
      func: reset_root_state_uniform
      mode: reset
      params: {pose_range: {yaw: [-3.14, 3.14]}}
    reset_joints:
      func: reset_joints_by_offset
      mode: reset
      params: {position_range: [-0.1, 0.1], velocity_range: [0, 0]}
    push:
      func: push_by_setting_velocity
      mode: interval
      interval_range_s: [2, 5]
      params: {velocity_range: {x: [-0.6, 0.6], y: [-0.6, 0.6]}}

  rewards:
    track_linear_velocity:
      func: track_linear_velocity
      weight: 3
      params: {command_name: twist, std: 0.45}
    track_yaw_rate: {func: track_yaw_rate, weight: 1.5, params: {command_name: twist, std: 0.55}}
    gait:
      func: feet_follow_gait
      weight: 3
      params:
        feet: {name: robot, site_names: [FR, FL, RR, RL], preserve_order: true}
        command_name: twist
        period: ${env.observations.actor.terms.clock.params.period}
        offsets: [0, 0.5, 0.5, 0]
        swing_height: 0.08
        rest_height: 0.02
        std: 0.08
    stride:
      func: feet_follow_stride
      weight: 3
      params:
        feet: ${env.rewards.gait.params.feet}
        command_name: twist
        period: ${env.rewards.gait.params.period}
        offsets: ${env.rewards.gait.params.offsets}
        std: 0.18
    tilt: {func: flat_orientation_l2, weight: -3}
    wobble: {func: ang_vel_xy_l2, weight: -0.02}
    action_rate: {func: action_rate_l2, weight: -0.02}
    posture: {func: joint_deviation_l2, weight: -0.2}
    # Rewards are per second, so at 50 Hz a fall costs 1.
    fall: {func: is_terminated, weight: -50}

  terminations:
    time_out: {func: time_out, time_out: true}
    tipped: {func: bad_orientation, params: {limit_angle: 0.9}}
    collapsed: {func: root_height_below_minimum, params: {minimum_height: 0.16}}

overlays:
  algo=ppo:
    # Rewards here follow actions closely, so a short horizon and bold updates learn soonest.
    algo:
      gamma: 0.94
      lam: 0.7
      init_std: 0.8
      clip_param: 0.5
      desired_kl: 0.1
      critic_learning_rate: 0.002
      entropy_coef: 0.003
    training: {max_iterations: 250}
  device=cuda:
    env: {scene: {num_envs: 4096}}
  algo=ppo,device=cuda:
    algo: {actor_hidden_dims: [512, 256, 128], critic_hidden_dims: [512, 256, 128]}
