# The recipe for a walking policy that can go on a robot. A task adds its robot as the entity
# `robot`, with `root_body` named, and then its feet, its gait, its load and its commands.
env:
  decimation: 2
  sim: {timestep: 0.01}
  episode_length_s: 20
  scene:
    num_envs: 256
    terrain: {}

  observations:
    # The actor reads only what a robot senses. Three frames let it infer velocity and delay.
    actor:
      enable_corruption: true
      terms:
        gyro:
          func: base_ang_vel
          noise: {_target_: UniformNoiseCfg, n_min: -0.2, n_max: 0.2}
          history_length: 3
        gravity:
          func: projected_gravity
          noise: {_target_: UniformNoiseCfg, n_min: -0.05, n_max: 0.05}
          history_length: 3
        joint_pos:
          func: joint_pos_rel
          params: {biased: true}
          noise: {_target_: UniformNoiseCfg, n_min: -0.01, n_max: 0.01}
          history_length: 3
        joint_vel:
          func: joint_vel_rel
          noise: {_target_: UniformNoiseCfg, n_min: -0.9, n_max: 0.9}
          history_length: 3
        last_action: {func: last_action, history_length: 3}
        command: {func: generated_commands, params: {command_name: twist}}
        clock:
          func: gait_phase
          params: {period: '${env.rewards.gait.params.period}', command_name: twist, still_below: 0.05}
    critic:
      terms:
        lin_vel: {func: base_lin_vel}
        gyro: {func: base_ang_vel}
        gravity: {func: projected_gravity}
        joint_pos: {func: joint_pos_rel}
        joint_vel: {func: joint_vel_rel}
        last_action: {func: last_action}
        command: ${env.observations.actor.terms.command}
        clock: ${env.observations.actor.terms.clock}

  actions:
    joint_pos: {_target_: JointPositionActionCfg, entity_name: robot, actuator_names: [.*], scale: 0.3}

  commands:
    twist:
      _target_: UniformVelocityCommandCfg
      debug_vis: true
      entity_name: robot
      resampling_time_range: [3, 6]
      rel_standing_envs: 0.15

  # Each environment is another robot. The delay of its commands is a setting of its actuators.
  events:
    friction:
      func: dr.geom_friction
      mode: startup
      params:
        asset_cfg: {name: robot, geom_names: '${env.scene.entities.robot.collisions.1.geom_names_expr}'}
        ranges: [0.35, 1.25]
        shared_random: true
    payload:
      func: dr.body_mass
      mode: startup
      params:
        asset_cfg: {name: robot, body_names: ['${env.scene.entities.robot.root_body}']}
        operation: add
    centre_of_mass:
      func: dr.body_com_offset
      mode: startup
      params: {asset_cfg: '${env.events.payload.params.asset_cfg}', ranges: [-0.03, 0.03]}
    gains: {func: dr.pd_gains, mode: startup, params: {kp_range: [0.8, 1.2], kd_range: [0.8, 1.2]}}
    encoders: {func: dr.encoder_bias, mode: startup, params: {bias_range: [-0.02, 0.02]}}
    reset_base:
      func: reset_root_state_uniform
      mode: reset
      params: {pose_range: {yaw: [-3.14, 3.14]}}
    reset_joints:
      func: reset_joints_by_offset
      mode: reset
      params: {position_range: [-0.1, 0.1], velocity_range: [0, 0]}
    push: {func: push_by_setting_velocity, mode: interval, interval_range_s: [2, 5]}

  rewards:
    linear_velocity: {func: follow_linear_velocity, weight: 7, params: {command_name: twist, scale: 0.45}}
    yaw_rate: {func: follow_yaw_rate, weight: 3.5, params: {command_name: twist, scale: 0.55}}
    gait: {func: feet_follow_gait, weight: 3, params: {command_name: twist}}
    stride:
      func: feet_follow_stride
      weight: 3
      params:
        feet: ${env.rewards.gait.params.feet}
        command_name: twist
        period: ${env.rewards.gait.params.period}
        offsets: ${env.rewards.gait.params.offsets}
    steps:
      func: actions_follow_gait
      weight: -5
      params:
        action_name: joint_pos
        feet: ${env.rewards.gait.params.feet}
        command_name: twist
        period: ${env.rewards.gait.params.period}
        offsets: ${env.rewards.gait.params.offsets}
        swing_height: ${env.rewards.gait.params.swing_height}
    tilt: {func: flat_orientation_l2, weight: -5}
    wobble: {func: ang_vel_xy_l2, weight: -0.03}
    bounce: {func: lin_vel_z_l2, weight: -1}
    action_rate: {func: action_rate_l2, weight: -0.03}
    posture: {func: joint_deviation_l2, weight: -0.3}
    # Rewards are per second, so at 50 Hz a fall costs 1.
    fall: {func: is_terminated, weight: -50}

  # Once the robot steps, the stepping pattern gives way to the other rewards.
  curriculum:
    steps:
      func: reward_curriculum
      params: {reward_name: steps, stages: [{step: 720, weight: -2}, {step: 1440, weight: 0}]}

  terminations:
    time_out: {func: time_out, time_out: true}
    tipped: {func: bad_orientation, params: {limit_angle: 0.9}}
    collapsed: {func: root_height_below_minimum}

overlays:
  algo=ppo:
    # Rewards here follow actions closely, so a short horizon and bold updates learn soonest.
    algo:
      symmetry: true
      gamma: 0.96
      lam: 0.8
      advantage_clip: 2
      init_std: 0.55
      clip_param: 0.5
      desired_kl: 0.1
      critic_learning_rate: 0.002
      entropy_coef: 0.003
  terrain=rough:
    env:
      # A foot that sinks into a height field by its own radius is trapped there. So a task gives
      # its feet stiffer contacts, which need these shorter steps.
      decimation: 4
      sim: {timestep: 0.005}
      scene:
        terrain:
          max_init_terrain_level: 0
          terrain_generator:
            sub_terrains:
              slope_down: {_target_: SlopeTerrainCfg}
              slope_up: {_target_: SlopeTerrainCfg, inverted: true}
              stairs_down: {_target_: StairsTerrainCfg}
              stairs_up: {_target_: StairsTerrainCfg, inverted: true, proportion: 2}
              noise: {_target_: NoiseTerrainCfg}
              waves: {_target_: WaveTerrainCfg}
      # Only the critic sees the ground.
      observations:
        critic:
          terms:
            heights: {func: height_scan, params: {sensor_name: scan, miss_value: 2}}
      # Long commands towards a heading, so that a robot that keeps up leaves its tile.
      commands:
        twist:
          resampling_time_range: [6, 20]
          heading_command: true
          rel_heading_envs: 0.8
          ranges: {heading: [-3.14, 3.14]}
      # With less friction, feet slip on the steeper slopes whatever the gait.
      events:
        friction: {params: {ranges: [0.45, 1.25]}}
      curriculum:
        terrain_level: {func: terrain_levels_vel, params: {command_name: twist}}
      rewards:
        gait: {params: {height_sensor_name: feet}}
      terminations:
        collapsed: {func: terrain_height_below_minimum, params: {sensor_name: base}}
        crossed: {func: terrain_edge_reached, time_out: true}
