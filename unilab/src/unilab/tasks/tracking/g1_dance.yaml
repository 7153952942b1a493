# The recipe for a G1 that follows a person's motion. Give env.commands.motion.motion_file a clip.
defaults: [g1_motion_tracking.yaml]
env:
  commands:
    motion:
      on_ground: true
      start_ratio: 0.05

  observations:
    actor:
      terms:
        # A small network learns sooner from errors and from what comes next than from two poses.
        joint_pos: {func: motion_joint_pos_error, params: {command_name: motion}}
        gravity: {func: projected_gravity}
        ahead:
          func: motion_body_pos_ahead_b
          params:
            command_name: motion
            seconds: [0, 0.12, 0.3]
            body_names: [pelvis, torso_link, left_ankle_roll_link, right_ankle_roll_link]
        phase: {func: motion_phase, params: {command_name: motion, periods: [0.7, 1.3, 2.9, 6.1, 13, 59]}}

  actions:
    joint_pos:
      # Each servo's damping over its stiffness.
      lead_time:
        .*_(hip_.*|knee)_joint|waist_.*: 0.028
        .*_(ankle|shoulder|elbow|wrist)_.*: 0.05
      scale:
        .*_(hip_pitch|knee|ankle_.*)_joint: 0.35
        .*_hip_(roll|yaw)_joint: 0.2
        waist_.*|.*_(shoulder|elbow|wrist)_.*: 0.08

  fusion:
    handwritten: {rewards: null}

overlays:
  algo=ppo:
    algo:
      actor_hidden_dims: [256, 128]
      critic_hidden_dims: [256, 128]
      gamma: 0.98
      lam: 0.9
      clip_param: 0.3
      desired_kl: 0.05
      critic_learning_rate: 0.001
    training: {max_iterations: 2000}
