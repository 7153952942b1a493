# The recipe for a G1 that follows a person's motion. Give env.commands.motion.motion_file a clip.
defaults: [g1_motion_tracking.yaml]
env:
  commands:
    motion:
      on_ground: true
      start_ratio: 0.05
      adaptive_kernel_size: 2

  observations:
    actor:
      # A small network learns sooner from errors and from what comes next than from two poses.
      terms:
        command:
          func: motion_joint_state
          params:
            command_name: motion
            asset_cfg: {name: robot, joint_names: ['.*_(hip|knee|ankle)_.*', waist_.*]}
        # Past this, a drift needs the same answer, and the policy has seldom seen one.
        anchor_pos: {clip: [-0.3, 0.3]}
        joint_pos:
          func: motion_joint_pos_error
          params:
            command_name: motion
            asset_cfg: {name: robot, joint_names: ['.*_(hip|knee|ankle)_.*', waist_.*]}
        joint_vel:
          params: {asset_cfg: {name: robot, joint_names: ['.*_(hip|knee|ankle)_.*', waist_.*]}}
        gravity: {func: projected_gravity}
        ahead:
          func: motion_body_pos_ahead_b
          params:
            command_name: motion
            seconds: [0, 0.12, 0.3]
            body_names: [pelvis, torso_link, left_ankle_roll_link, right_ankle_roll_link]
        lin_vel_error:
          func: motion_body_lin_vel_error_b
          params:
            command_name: motion
            body_names: [pelvis, torso_link, left_ankle_roll_link, right_ankle_roll_link]
        ang_vel_error:
          func: motion_body_ang_vel_error_b
          params: {command_name: motion, body_names: [pelvis, torso_link]}
        feet_pos:
          func: robot_body_pos_b
          params: {command_name: motion, body_names: [left_ankle_roll_link, right_ankle_roll_link]}
        soles:
          func: robot_body_over_ground
          params:
            command_name: motion
            max_height: 0.08
            body_names: [left_ankle_roll_link, right_ankle_roll_link]
        phase: {func: motion_phase, params: {command_name: motion, periods: [0.7, 1.3, 2.9, 6.1, 13, 59]}}

  # The legs and the waist balance, and the arms replay the clip, which halves what is explored.
  # Each lead time is the servo's damping over its stiffness.
  actions:
    joint_pos:
      actuator_names: ['.*_(hip|knee|ankle)_.*', waist_.*]
      lead_time:
        .*_(hip_.*|knee)_joint|waist_.*: 0.028
        .*_ankle_.*: 0.05
      scale:
        .*_(hip_pitch|knee|ankle_.*)_joint: 0.35
        .*_hip_(roll|yaw)_joint: 0.2
        # The base task's key, of which only the waist is left here.
        waist_.*|.*_(shoulder|elbow|wrist)_.*: 0.12
    arms:
      _target_: MotionReplayActionCfg
      entity_name: robot
      command_name: motion
      actuator_names: ['.*_(shoulder|elbow|wrist)_.*']
      lead_time: 0.05

  rewards:
    # The trunk's velocity shows a fall coming well before any position does.
    trunk_lin_vel:
      func: motion_global_body_linear_velocity_error_exp
      weight: 2
      params: {command_name: motion, std: 0.35, body_names: [pelvis, torso_link]}
    body_lin_vel: {weight: 1}

  fusion:
    handwritten: {rewards: null}

overlays:
  algo=ppo:
    algo:
      actor_hidden_dims: [256, 128]
      critic_hidden_dims: [256, 128]
      gamma: 0.98
      entropy_coef: 0.002
      settle_iteration: 4000
      critic_learning_rate: 0.001
    training: {max_iterations: 5000}
