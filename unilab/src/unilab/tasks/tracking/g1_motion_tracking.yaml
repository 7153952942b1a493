# A Unitree G1 follows a motion clip with its whole body. env.commands.motion.motion_file picks one.
defaults: [../../robots/g1/g1.yaml]
env:
  episode_length_s: 10
  expected_warnings:
    falls_at_rest: Zero actions replay the clip's joint angles, and only a policy can add balance.
  scene:
    num_envs: 256
    terrain: {}

  commands:
    motion:
      _target_: MotionCommandCfg
      debug_vis: true
      entity_name: robot
      motion_file: package://unilab.tasks/tracking/g1_walk.npz
      anchor_body_name: torso_link
      body_names:
        - pelvis
        - torso_link
        - left_knee_link
        - left_ankle_roll_link
        - right_knee_link
        - right_ankle_roll_link
        - left_elbow_link
        - left_wrist_yaw_link
        - right_elbow_link
        - right_wrist_yaw_link
      start_ratio: 0.15
      pose_range: {x: [-0.05, 0.05], y: [-0.05, 0.05], z: [0, 0.01], yaw: [-0.1, 0.1]}
      velocity_range: {x: [-0.2, 0.2], y: [-0.2, 0.2]}
      joint_position_range: [-0.03, 0.03]

  observations:
    actor:
      enable_corruption: true
      terms:
        command: {func: generated_commands, params: {command_name: motion}}
        anchor_pos: {func: motion_anchor_pos_b, params: {command_name: motion}}
        anchor_ori: {func: motion_anchor_ori_b, params: {command_name: motion}}
        lin_vel: {func: base_lin_vel, noise: {_target_: UniformNoiseCfg, n_min: -0.1, n_max: 0.1}}
        gyro: {func: base_ang_vel, noise: {_target_: UniformNoiseCfg, n_min: -0.1, n_max: 0.1}}
        joint_pos:
          func: joint_pos_rel
          noise: {_target_: UniformNoiseCfg, n_min: -0.01, n_max: 0.01}
        joint_vel: {func: joint_vel_rel, noise: {_target_: UniformNoiseCfg, n_min: -0.5, n_max: 0.5}}
        last_action: {func: last_action}

  actions:
    joint_pos:
      _target_: MotionOffsetActionCfg
      entity_name: robot
      command_name: motion
      actuator_names: [.*]
      scale:
        .*_(hip_pitch|knee|ankle_.*)_joint: 0.3
        .*_hip_(roll|yaw)_joint: 0.15
        waist_.*|.*_(shoulder|elbow|wrist)_.*: 0.05

  events:
    foot_friction:
      func: dr.geom_friction
      mode: startup
      params:
        asset_cfg: {name: robot, geom_names: ['.*_foot[26]_collision']}
        ranges: [0.6, 1.2]
        shared_random: true
    push:
      func: push_by_setting_velocity
      mode: interval
      interval_range_s: [2, 5]
      params: {velocity_range: {x: [-0.2, 0.2], y: [-0.2, 0.2]}}

  rewards:
    anchor_pos:
      func: motion_global_anchor_position_error_exp
      weight: 1
      params: {command_name: motion, std: 0.4}
    anchor_ori:
      func: motion_global_anchor_orientation_error_exp
      weight: 1
      params: {command_name: motion, std: 0.3}
    body_pos:
      func: motion_relative_body_position_error_exp
      weight: 2
      params: {command_name: motion, std: 0.12}
    body_ori:
      func: motion_relative_body_orientation_error_exp
      weight: 1
      params: {command_name: motion, std: 0.4}
    body_lin_vel:
      func: motion_global_body_linear_velocity_error_exp
      weight: 2
      params: {command_name: motion, std: 0.7}
    body_ang_vel:
      func: motion_global_body_angular_velocity_error_exp
      weight: 0.5
      params: {command_name: motion, std: 3.14}
    action_rate: {func: action_rate_l2, weight: -0.01}
    # Rewards are per second, so at 50 Hz a fall costs 1.
    fall: {func: is_terminated, weight: -50}

  terminations:
    time_out: {func: time_out, time_out: true}
    clip_ended: {func: motion_ended, time_out: true, params: {command_name: motion}}
    anchor_height: {func: bad_anchor_pos_z_only, params: {command_name: motion, threshold: 0.25}}
    anchor_tilt: {func: bad_anchor_ori, params: {command_name: motion, threshold: 0.3}}
    limb_height:
      func: bad_motion_body_pos_z_only
      params:
        command_name: motion
        threshold: 0.25
        body_names:
          [left_ankle_roll_link, right_ankle_roll_link, left_wrist_yaw_link, right_wrist_yaw_link]

  fusion:
    handwritten:
      rewards: {func: fused_tracking_rewards, fingerprint: cbf99319023cd248}

overlays:
  algo=ppo:
    algo:
      gamma: 0.97
      lam: 0.85
      init_std: 0.5
      clip_param: 0.5
      desired_kl: 0.1
      critic_learning_rate: 0.002
      entropy_coef: 0.001
    training: {max_iterations: 500}
  device=cuda:
    env: {scene: {num_envs: 4096}}
  algo=ppo,device=cuda:
    algo: {actor_hidden_dims: [512, 256, 128], critic_hidden_dims: [512, 256, 128]}
