# A Unitree G1 walks at a commanded velocity on flat ground. The policy drives its legs.
defaults: [_walk.yaml, ../../robots/g1/g1.yaml]
env:
  expected_warnings:
    falls_at_rest: The ankle servos are too soft to hold G1 upright, so the policy must balance it.

  actions:
    joint_pos:
      _target_: JointPositionActionCfg
      entity_name: robot
      actuator_names: [.*_hip_.*, .*_knee_joint, .*_ankle_.*]
      scale: {.*_hip_(roll|yaw)_joint: 0.15, .*_(hip_pitch|knee|ankle_.*)_joint: 0.3}

  commands:
    twist:
      ranges: {lin_vel_x: [-0.5, 0.9], lin_vel_y: [-0.3, 0.3], ang_vel_z: [-0.8, 0.8]}

  events:
    payload: {params: {asset_cfg: {name: robot, body_names: [torso_link]}, ranges: [-1, 2]}}
    reset_joints: {params: {position_range: [-0.05, 0.05]}}
    upper_body: {func: hold_default_pose, mode: reset}
    push: {params: {velocity_range: {x: [-0.3, 0.3], y: [-0.3, 0.3]}}}

  rewards:
    gait:
      weight: 2
      params:
        feet: {name: robot, site_names: [left_foot, right_foot], preserve_order: true}
        period: 0.6
        offsets: [0, 0.5]
        swing_height: 0.08
        rest_height: 0
        std: 0.06
    stride: {weight: 2, params: {std: 0.2}}
    tilt: {weight: -6}
    posture: {weight: -0.3}
    splay:
      func: joint_deviation_l2
      weight: -2
      params: {asset_cfg: {name: robot, joint_names: [.*_hip_yaw_joint]}}

  terminations:
    tipped: {params: {limit_angle: 0.7}}
    collapsed: {func: root_height_below_minimum, params: {minimum_height: 0.55}}

overlays:
  algo=ppo:
    algo: {gamma: 0.97, lam: 0.85, init_std: 0.6, desired_kl: 0.08}
    training: {max_iterations: 500}
