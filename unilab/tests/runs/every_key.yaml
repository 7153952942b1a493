# A tiny task with one config of every class, in which every key is live. The test adds its files.
env:
  decimation: 2
  episode_length_s: 0.16
  sim: {timestep: 0.01, num_threads: 1}
  scene:
    num_envs: 12
    terrain:
      max_init_terrain_level: 0
      terrain_generator:
        size: [3, 3]
        num_rows: 2
        resolution: 0.25
        platform_width: 0.5
        rim_width: 0.25
        border_width: 0.5
        sub_terrains:
          slope: {_target_: SlopeTerrainCfg, slope_range: [0.1, 0.2]}
          stairs: {_target_: StairsTerrainCfg}
          noise: {_target_: NoiseTerrainCfg}
          waves: {_target_: WaveTerrainCfg}
    entities:
      robot:
        init_state: {pos: [0, 0, 0.1], joint_pos: {a: 0.05}, joint_vel: {b: 0.05}}
        collisions: [{geom_names_expr: [foot.*], friction: [0.2]}]
        articulation:
          actuators:
            - _target_: BuiltinPositionActuatorCfg
              target_names_expr: [a]
              stiffness: 5
              damping: 0.2
              delay_max_lag: 3
              delay_update_period: 3
              delay_shared: true
            - _target_: BuiltinVelocityActuatorCfg
              target_names_expr: [b]
              damping: 0.2
              delay_max_lag: 3
              delay_update_period: 3
              delay_shared: true
            - {_target_: BuiltinMotorActuatorCfg, target_names_expr: [c]}
            - _target_: DcMotorActuatorCfg
              target_names_expr: [d]
              stiffness: 0.3
              damping: 0.02
              saturation_effort: 9
              velocity_limit: 99
      ball:
        init_state: {pos: [0.5, 0, 0.1]}
        variants: [{init_state: {pos: [0.6, 0, 0.1]}}]
    sensors:
      - _target_: ContactSensorCfg
        name: feet
        primary: {mode: geom, pattern: foot.*, entity: robot}
        secondary: {mode: geom, pattern: '(terrain|ball/ball)'}
      - _target_: TerrainHeightSensorCfg
        name: grid
        frame: {type: body, name: base, entity: robot}
        pattern: {_target_: GridPatternCfg, size: [2, 2], resolution: 1}
        max_distance: 0.25
      - _target_: RayCastSensorCfg
        name: ring
        frame: {type: body, name: base, entity: robot}
        pattern: {_target_: RingPatternCfg, radius: 1, num_samples: 3}
      - _target_: BuiltinSensorCfg
        name: place
        sensor_type: framepos
        obj: {type: body, name: base, entity: robot}
  observations:
    actor:
      enable_corruption: true
      terms:
        joints:
          func: joint_pos_rel
          noise: {_target_: UniformNoiseCfg}
          delay_max_lag: 3
          delay_update_period: 3
          history_length: 2
        gyro:
          func: base_ang_vel
          noise:
            _target_: NoiseModelWithAdditiveBiasCfg
            noise_cfg: {_target_: ConstantNoiseCfg}
            bias_noise_cfg: {_target_: GaussianNoiseCfg}
        twist: {func: generated_commands, params: {command_name: twist}}
        point: {func: generated_commands, params: {command_name: point}}
    critic:
      history_length: 2
      terms:
        speeds:
          func: joint_vel_rel
          params: {asset_cfg: {name: robot}}
  actions:
    servo: {_target_: JointPositionActionCfg, entity_name: robot, actuator_names: [a]}
    wheel: {_target_: JointVelocityActionCfg, entity_name: robot, actuator_names: [b]}
    motor: {_target_: JointEffortActionCfg, entity_name: robot, actuator_names: [c]}
    follow: {_target_: MotionOffsetActionCfg, entity_name: robot, actuator_names: [d], command_name: motion}
  commands:
    twist:
      _target_: UniformVelocityCommandCfg
      entity_name: robot
      resampling_time_range: [0.04, 0.08]
      heading_command: true
      rel_heading_envs: 0.5
      ranges: {lin_vel_x: [-1, 1], lin_vel_y: [-1, 1], ang_vel_z: [-9, 9], heading: [-1, 1]}
    point: {_target_: ReachCommandCfg, entity_name: robot, site_name: a, resampling_time_range: [0.04, 0.08]}
    motion:
      _target_: MotionCommandCfg
      entity_name: robot
      body_names: [base, d]
      anchor_body_name: base
      adaptive_alpha: 0.5
  events:
    ball: {func: reset_root_state_uniform, mode: reset, params: {pose_range: {x: [0, 0.1]}, asset_cfg: {name: ball}}}
    push:
      func: push_by_setting_velocity
      mode: interval
      interval_range_s: [0.02, 0.1]
      params: {velocity_range: {x: [-1, 1]}}
  rewards:
    limits: {func: joint_pos_limits, weight: -1}
    alive: {func: is_alive, weight: 1}
  terminations:
    bent: {func: joint_pos_out_of_bounds, params: {bounds: [-0.45, 0.45]}}
    time_out: {func: time_out, time_out: true}
  curriculum:
    speed:
      func: commands_vel
      params: {command_name: twist, velocity_stages: [{step: 1, lin_vel_x: [-2, 2]}]}
    alive:
      func: reward_curriculum
      params: {reward_name: alive, stages: [{step: 1, weight: 3}]}
  metrics:
    speed: {func: joint_vel_l2}
algo:
  num_steps_per_env: 8
  num_learning_epochs: 2
  num_mini_batches: 2
  actor_hidden_dims: [4]
  critic_hidden_dims: [4]
  max_grad_norm: 0.1
training: {max_iterations: 1, device: cpu, torch_threads: 1}
