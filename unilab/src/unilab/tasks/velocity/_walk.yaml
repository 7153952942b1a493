# What every walking task shares. A task adds its robot, its action and the numbers of its gait.
env:
  episode_length_s: 20
  scene:
    num_envs: 256
    terrain: {}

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
        clock: {func: gait_phase, params: {period: '${env.rewards.gait.params.period}'}}

  commands:
    twist:
      _target_: UniformVelocityCommandCfg
      debug_vis: true
      entity_name: robot
      resampling_time_range: [3, 6]
      rel_standing_envs: 0.1

  events:
    foot_friction:
      func: dr.geom_friction
      mode: startup
      params:
        asset_cfg: {name: robot, geom_names: '${env.scene.entities.robot.collisions.0.geom_names_expr}'}
        ranges: [0.6, 1.2]
        shared_random: true
    payload: {func: dr.body_mass, mode: startup, params: {operation: add}}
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

  rewards:
    track_linear_velocity:
      func: track_linear_velocity
      weight: 3
      params: {command_name: twist, std: 0.45}
    track_yaw_rate: {func: track_yaw_rate, weight: 1.5, params: {command_name: twist, std: 0.55}}
    gait: {func: feet_follow_gait, weight: 3, params: {command_name: twist}}
    stride:
      func: feet_follow_stride
      weight: 3
      params:
        feet: ${env.rewards.gait.params.feet}
        command_name: twist
        period: ${env.rewards.gait.params.period}
        offsets: ${env.rewards.gait.params.offsets}
    tilt: {func: flat_orientation_l2, weight: -3}
    wobble: {func: ang_vel_xy_l2, weight: -0.02}
    action_rate: {func: action_rate_l2, weight: -0.02}
    posture: {func: joint_deviation_l2, weight: -0.2}
    # Rewards are per second, so at 50 Hz a fall costs 1.
    fall: {func: is_terminated, weight: -50}

  terminations:
    time_out: {func: time_out, time_out: true}
    tipped: {func: bad_orientation, params: {limit_angle: 0.9}}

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
  algo=flashsac:
    env: {scene: {num_envs: 1024}}
    training: {max_iterations: 500}
  algo=flashsac,device=cpu:
    env:
      scene: {num_envs: 32}
      rewards: {posture: {weight: -1}, track_yaw_rate: {weight: 2}, stride: {weight: 5}}
    algo: {gamma: 0.92, updates_per_step: 3}
    training: {max_iterations: 140}
  algo=ppo,device=cuda:
    env: {scene: {num_envs: 4096}}
    algo: {actor_hidden_dims: [512, 256, 128], critic_hidden_dims: [512, 256, 128]}
