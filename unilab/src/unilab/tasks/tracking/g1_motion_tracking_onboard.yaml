# The G1 follows a motion clip from what the real robot can sense: its encoders and its IMU.
defaults: [g1_motion_tracking.yaml]
env:
  observations:
    # With neither its position nor its velocity, the actor infers what it can from three frames.
    actor:
      terms:
        anchor_pos: null
        lin_vel: null
        anchor_ori: {noise: {_target_: UniformNoiseCfg, n_min: -0.03, n_max: 0.03}, history_length: 3}
        gyro: {history_length: 3}
        joint_pos: {params: {biased: true}}
    critic:
      terms:
        command: {func: generated_commands, params: {command_name: motion}}
        anchor_pos: {func: motion_anchor_pos_b, params: {command_name: motion}}
        anchor_ori: {func: motion_anchor_ori_b, params: {command_name: motion}}
        lin_vel: {func: base_lin_vel}
        gyro: {func: base_ang_vel}
        joint_pos: {func: joint_pos_rel}
        joint_vel: {func: joint_vel_rel}
        last_action: {func: last_action}

  events:
    gains: {func: dr.pd_gains, mode: startup, params: {kp_range: [0.9, 1.1], kd_range: [0.9, 1.1]}}
    encoders: {func: dr.encoder_bias, mode: startup, params: {bias_range: [-0.01, 0.01]}}
    centre_of_mass:
      func: dr.body_com_offset
      mode: startup
      params: {asset_cfg: {name: robot, body_names: [torso_link]}, ranges: [-0.02, 0.02]}
