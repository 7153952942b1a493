# An I2RT YAM arm reaches for a ball. The policy's only sight of it is a depth image of 16 by 16 pixels.
# benchmarks/reaching.py gives it the ball's model.
env:
  decimation: 4
  episode_length_s: 1.6
  sim: {timestep: 0.01}
  viewer: {lookat: [0.3, 0, 0.25], distance: 1.1, azimuth: 130, elevation: -15}
  scene:
    num_envs: 128
    entities:
      robot:
        model_file: package://unilab.robots/yam/yam.xml
        init_state: {joint_pos: {joint2: 1.2, joint3: 1.0, joint4: -0.4}}
        articulation:
          actuators:
            - {_target_: BuiltinPositionActuatorCfg, target_names_expr: ['joint[123]'], stiffness: 120, damping: 10, effort_limit: 28, armature: 0.032}
            - {_target_: BuiltinPositionActuatorCfg, target_names_expr: ['joint[456]'], stiffness: 20, damping: 1.5, effort_limit: 10, armature: 0.0018}
      ball:
        kinematic: true
        collides: false
        init_state: {pos: [0.36, 0, 0.25]}
    sensors:
      # It faces the arm, and sees the ball and the collision shapes. From farther off, the ball's
      # distance shows too little to be learned.
      - _target_: CameraSensorCfg
        name: eye
        pos: [0.72, 0, 0.25]
        quat: [0.5, 0.5, 0.5, 0.5]
        fovy: 70
        width: 16
        height: 16
        data_types: [depth]
        enabled_geom_groups: [0, 3]

  observations:
    actor:
      terms:
        joint_pos: {func: joint_pos_rel, params: &arm {asset_cfg: {name: robot, joint_names: ['joint[1-4]']}}}
        joint_vel: {func: joint_vel_rel, params: *arm}
        last_action: {func: last_action}
    depth:
      terms:
        image: {func: camera_depth, params: {sensor_name: eye, cutoff_distance: 0.6}, scale: 3}
    critic:
      terms:
        ball: {func: object_from_site, params: &hand {object_name: ball, site: {name: robot, site_names: [grasp_site]}}}

  actions:
    joint_pos: {_target_: JointPositionActionCfg, entity_name: robot, actuator_names: ['joint[1-4]'], scale: 0.4}

  events:
    hold: {func: hold_default_pose, mode: reset}
    place_ball:
      func: reset_root_state_uniform
      mode: reset
      params: {pose_range: {x: [-0.07, 0.07], y: [-0.16, 0.16], z: [-0.12, 0.12]}, asset_cfg: {name: ball}}

  rewards:
    near: {func: site_near_object, weight: 4, params: {<<: *hand, std: 0.15}}
    there: {func: site_near_object, weight: 2, params: {<<: *hand, std: 0.04}}
    action_rate: {func: action_rate_l2, weight: -0.05}

  terminations:
    time_out: {func: time_out, time_out: true}

algo:
  actor_groups: [actor, depth]
  critic_groups: [actor, critic]
  cnn: {output_channels: [8, 16]}
  gamma: 0.85
  lam: 0.8
  init_std: 0.5
  clip_param: 0.3
  desired_kl: 0.04
  critic_learning_rate: 0.002
  entropy_coef: 0.002
  settle_iteration: 350
training: {max_iterations: 400}
