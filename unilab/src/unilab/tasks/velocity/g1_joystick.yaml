# A Unitree G1 follows a joystick, from what the real robot can sense. The policy drives the legs,
# and the waist and shoulders that cancel their swing.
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
        articulation:
          actuators:
            - &servo
              _target_: BuiltinPositionActuatorCfg
              target_names_expr: [.*_hip_pitch_joint, .*_hip_yaw_joint, waist_yaw_joint]
              stiffness: 100
              damping: 3
              effort_limit: 88
              armature: 0.0102
              delay_max_lag: 2
              delay_hold_prob: 1
              delay_shared: true
            - <<: *servo
              target_names_expr: [.*_hip_roll_joint, .*_knee_joint]
              stiffness: 150
              damping: 4
              effort_limit: 139
              armature: 0.0251
            - <<: *servo
              target_names_expr: [.*_ankle_.*_joint]
              stiffness: 40
              damping: 2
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

  # With so many joints, one frame of each is learnt from sooner than three. The clock runs at rest
  # too, since it tells a robot that is shoved which foot to step with.
  observations:
    actor:
      terms:
        joint_pos: {history_length: 0}
        joint_vel: {history_length: 0}
        last_action: {history_length: 0}
        clock: {params: {command_name: null, still_below: null}}

  actions:
    joint_pos:
      actuator_names: [.*_hip_.*, .*_knee_joint, .*_ankle_.*, waist_yaw_joint, .*_shoulder_pitch_joint]
      scale:
        .*_hip_yaw_joint|waist_yaw_joint: 0.1
        .*_hip_roll_joint: 0.15
        .*_shoulder_pitch_joint|.*_ankle_roll_joint: 0.2
        .*_(hip_pitch|knee)_joint: 0.3
        .*_ankle_pitch_joint: 0.4

  commands:
    twist:
      rel_standing_envs: 0.2
      ranges: {lin_vel_x: [-0.9, 0.9], lin_vel_y: [-0.4, 0.4], ang_vel_z: [-0.9, 0.9]}

  events:
    payload: {params: {asset_cfg: {body_names: [pelvis, torso_link]}, ranges: [-1.2, 2.4]}}
    centre_of_mass: {params: {ranges: [-0.025, 0.025]}}
    reset_joints: {params: {position_range: [-0.05, 0.05]}}
    upper_body: {func: hold_default_pose, mode: reset}
    push: {params: {velocity_range: {x: [-0.45, 0.45], y: [-0.45, 0.45]}}}

  rewards:
    linear_velocity: {weight: 5, params: {scale: 0.4}}
    yaw_rate: {weight: 3, params: {scale: 0.5}}
    gait:
      params:
        feet: {name: robot, site_names: [left_foot, right_foot], preserve_order: true}
        period: 0.64
        offsets: [0, 0.5]
        swing_height: 0.08
        rest_height: 0
        std: 0.05
    stride: {weight: 2, params: {std: 0.15}}
    balance:
      func: feet_follow_capture_point
      weight: 3
      params:
        feet: ${env.rewards.gait.params.feet}
        command_name: twist
        period: ${env.rewards.gait.params.period}
        offsets: ${env.rewards.gait.params.offsets}
        std: 0.12
    tilt: {weight: -8}
    wobble: {weight: -0.05}
    splay:
      func: joint_deviation_l2
      weight: -2
      params: {asset_cfg: {name: robot, joint_names: [.*_hip_yaw_joint]}}
    fall: {weight: -100}

  terminations:
    tipped: {params: {limit_angle: 0.7}}
    collapsed: {params: {minimum_height: 0.55}}

overlays:
  algo=ppo:
    algo: {gamma: 0.96, lam: 0.8, init_std: 0.5, entropy_coef: 0.001}
    training: {max_iterations: 500}
  terrain=rough:
    env:
      scene:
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
      terminations:
        collapsed: {params: {minimum_height: 0.5}}
  algo=ppo,terrain=rough:
    training: {max_iterations: 1000}
