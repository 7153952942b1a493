# The recipe for an arm that reaches for a point. A task adds its arm as the entity `robot`, and then
# the site on its hand, the joints to drive, and the widths of the two rewards.
env:
  decimation: 4
  sim: {timestep: 0.005}
  episode_length_s: 4
  scene: {num_envs: 256}

  observations:
    # The actor reads only what an arm senses.
    actor:
      enable_corruption: true
      terms:
        joint_pos: {func: joint_pos_rel, noise: {_target_: UniformNoiseCfg, n_min: -0.002, n_max: 0.002}}
        joint_vel: {func: joint_vel_rel, noise: {_target_: UniformNoiseCfg, n_min: -0.1, n_max: 0.1}}
        last_action: {func: last_action}
        target: {func: generated_commands, params: {command_name: target}}

  actions:
    joint_pos: {_target_: JointPositionActionCfg, entity_name: robot, scale: 0.5}

  # A new point comes halfway through each episode, so the arm learns to go from one to the next.
  commands:
    target: {_target_: ReachCommandCfg, entity_name: robot, resampling_time_range: [2.1, 2.1], debug_vis: true}

  events:
    reset_joints:
      func: reset_joints_by_offset
      mode: reset
      params: {position_range: [-0.1, 0.1], velocity_range: [0, 0], asset_cfg: {name: robot}}

  rewards:
    near: {func: site_near_target, weight: 4, params: {command_name: target}}
    there: {func: site_near_target, weight: 2, params: {command_name: target}}
    action_rate: {func: action_rate_l2, weight: -0.05}
    posture: {func: joint_deviation_l2, weight: -0.1}

  terminations:
    time_out: {func: time_out, time_out: true}

overlays:
  algo=ppo:
    algo:
      gamma: 0.9
      lam: 0.8
      init_std: 0.5
      clip_param: 0.3
      desired_kl: 0.04
      critic_learning_rate: 0.002
      entropy_coef: 0
      settle_iteration: 110
    training: {max_iterations: 150}
