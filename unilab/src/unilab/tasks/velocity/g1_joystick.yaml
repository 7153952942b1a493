# A Unitree G1 follows a joystick, from what the real robot can sense. The policy drives the legs.
defaults: [_joystick.yaml, ../../robots/g1/g1.yaml]
env:
  expected_warnings:
    falls_at_rest: The ankle servos are too soft to hold G1 upright, so the policy must balance it.
  scene:
    entities:
      robot:
        root_body: pelvis
        # The whole body collides, with itself too. Of each sole's seven capsules, two are enough.
        collisions:
          - {geom_names_expr: ['(?!.*_foot\d).*_collision']}
          - {geom_names_expr: ['.*_foot[26]_collision'], priority: 1}
        # Softer hips let the pelvis resonate in yaw with the stride.
        articulation:
          actuators:
            - &servo
              _target_: BuiltinPositionActuatorCfg
              target_names_expr: [.*_hip_pitch_joint, .*_hip_yaw_joint, waist_yaw_joint]
              stiffness: 200
              damping: 5
              effort_limit: 88
              armature: 0.0102
              delay_max_lag: ${env.decimation}
              delay_hold_prob: 1
              delay_shared: true
            - <<: *servo
              target_names_expr: [.*_hip_roll_joint, .*_knee_joint]
              stiffness: 200
              damping: 5
              effort_limit: 139
              armature: 0.0251
            - <<: *servo
              target_names_expr: [.*_ankle_.*_joint]
              stiffness: 60
              damping: 3
              effort_limit: 50
              armature: 0.0072
            - <<: *servo
              target_names_expr: [waist_pitch_joint, waist_roll_joint]
              stiffness: 200
              damping: 5
              effort_limit: 50
              armature: 0.0072
            - <<: *servo
              target_names_expr: [.*_shoulder_.*_joint, .*_elbow_joint, .*_wrist_roll_joint]
              stiffness: 40
              damping: 2
              effort_limit: 25
              armature: 0.0036
            - <<: *servo
              target_names_expr: [.*_wrist_pitch_joint, .*_wrist_yaw_joint]
              stiffness: 17
              damping: 1
              effort_limit: 5
              armature: 0.0043

  # Scales take the place of a normalizer, which would magnify the noise of the joints that are held.
  observations:
    actor:
      terms:
        gyro: {scale: 0.8}
        gravity: {scale: 5}
        joint_pos: {scale: 4}
        joint_vel: {scale: 0.3, history_length: 2}
        last_action: {scale: 0.5, history_length: 2}
        command: {scale: 3}
        clock: {scale: 2.5}
        # This clock runs at rest too, and tells a robot that is shoved which foot to step with.
        beat: {func: gait_phase, params: {period: '${env.rewards.gait.params.period}'}, scale: 1.5}
    critic:
      terms:
        lin_vel: {scale: 4}
        gyro: {scale: 0.8}
        gravity: {scale: 8}
        joint_pos: {scale: 4}
        joint_vel: {scale: 0.2}
        last_action: {scale: 0.5}
        beat: ${env.observations.actor.terms.beat}

  actions:
    joint_pos:
      actuator_names: [.*_hip_.*, .*_knee_joint, .*_ankle_.*]
      scale:
        .*_hip_yaw_joint: 0.08
        .*_hip_roll_joint: 0.13
        .*_ankle_roll_joint: 0.15
        .*_hip_pitch_joint: 0.22
        .*_knee_joint: 0.3
        .*_ankle_pitch_joint: 0.3

  commands:
    twist:
      rel_standing_envs: 0.25
      ranges: {lin_vel_x: [-0.85, 0.85], lin_vel_y: [-0.35, 0.35], ang_vel_z: [-0.9, 0.9]}

  events:
    payload: {params: {asset_cfg: {body_names: [pelvis, torso_link]}, ranges: [-1.2, 2.4]}}
    centre_of_mass: {params: {ranges: [-0.025, 0.025]}}
    reset_joints: {params: {position_range: [-0.05, 0.05]}}
    upper_body: {func: hold_default_pose, mode: reset}
    push:
      interval_range_s: [2, 4]
      params: {velocity_range: {x: [-0.48, 0.48], y: [-0.48, 0.48]}}

  rewards:
    linear_velocity: {weight: 8, params: {scale: 0.4}}
    yaw_rate: {weight: 8, params: {scale: 0.7}}
    gait:
      weight: 4
      params:
        feet: {name: robot, site_names: [left_foot, right_foot], preserve_order: true}
        period: 0.6
        offsets: [0, 0.5]
        swing_height: 0.08
        rest_height: 0
        std: 0.05
        shoved_speed: [0.2, 0.28]
    fidgeting:
      func: feet_lifted_at_rest
      weight: -10
      params:
        feet: ${env.rewards.gait.params.feet}
        command_name: twist
        shoved_speed: ${env.rewards.gait.params.shoved_speed}
        # A foot that bears weight sinks a little.
        rest_height: -0.003
    stride: {weight: 2, params: {std: 0.2}}
    tilt: {weight: -8}
    wobble: {weight: -0.05}
    level_soles:
      func: feet_tilt_l2
      weight: -3
      params: {asset_cfg: {name: robot, body_names: [.*_ankle_roll_link]}}
    fall: {weight: -150}
    steps:
      weight: -10
      params:
        capture_time: 0.25
        shoved_speed: ${env.rewards.gait.params.shoved_speed}
        weights: {.*_hip_yaw_joint: 10, .*_ankle_.*: 0.1}

  # A biped needs the stepping pattern for longer, and must learn to step before it is told not to.
  curriculum:
    fidgeting:
      func: reward_curriculum
      params: {reward_name: fidgeting, stages: [{step: 14400, weight: -100}]}
    steps:
      params: {stages: [{step: 2400, weight: -6}, {step: 4800, weight: -2}, {step: 6600, weight: 0}]}

  terminations:
    tipped: {params: {limit_angle: 0.7}}
    collapsed: {params: {minimum_height: 0.55}}

overlays:
  algo=ppo:
    algo:
      gamma: 0.975
      lam: 0.75
      init_std: 0.45
      clip_param: 0.3
      desired_kl: 0.05
      entropy_coef: 0.002
      obs_normalization: false
      settle_iteration: 950
    training: {max_iterations: 1500}
  terrain=rough:
    env:
      scene:
        entities:
          robot:
            collisions:
              - {geom_names_expr: ['(?!.*_foot\d).*_collision']}
              - geom_names_expr: ['.*_foot[26]_collision']
                priority: 1
                solref: [0.01, 1]
                solimp: [0.95, 0.99, 0.001]
        sensors:
          - _target_: RayCastSensorCfg
            name: scan
            frame: &base {type: body, name: '${env.scene.entities.robot.root_body}', entity: robot}
            pattern: {size: [0.8, 0.4], resolution: 0.2}
          - {_target_: TerrainHeightSensorCfg, name: base, frame: *base}
          - _target_: TerrainHeightSensorCfg
            name: feet
            frame:
              - {type: site, name: left_foot, entity: robot}
              - {type: site, name: right_foot, entity: robot}
      rewards:
        gait: {params: {swing_height: 0.12, std: 0.08}}
        fidgeting: {params: {height_sensor_name: feet, rest_height: 0}}
      terminations:
        collapsed: {params: {minimum_height: 0.5}}
  algo=ppo,terrain=rough:
    algo: {settle_iteration: 950}
    training: {max_iterations: 1500}
