# An I2RT YAM arm picks a cube, of one of three sizes, off a table and holds it up.
env:
  decimation: 2
  episode_length_s: 4
  sim: {timestep: 0.01, cone: elliptic, impratio: 10}
  viewer: {lookat: [0.22, 0, 0.58], distance: 0.9, azimuth: 130, elevation: -15}
  scene:
    num_envs: 256
    terrain: {}
    entities:
      robot:
        model_file: package://unilab.robots/yam/yam.xml
        init_state:
          pos: [0, 0, 0.4]
          joint_pos: {joint2: 1.85, joint3: 1.55, joint4: -1.25, left_finger: 0.03, right_finger: -0.03}
        # The hand collides with the cube and the table, and not with itself.
        collisions:
          - {geom_names_expr: ['[lr]f_down[45]_collision', link6_.*_collision], conaffinity: 0}
        articulation:
          actuators:
            - _target_: BuiltinPositionActuatorCfg
              target_names_expr: ['joint[123]']
              stiffness: 120
              damping: 10
              effort_limit: 28
              armature: 0.032
            - _target_: BuiltinPositionActuatorCfg
              target_names_expr: ['joint[456]']
              stiffness: 20
              damping: 1.5
              effort_limit: 10
              armature: 0.0018
            # The model ties the right finger to the left.
            - _target_: BuiltinPositionActuatorCfg
              target_names_expr: [left_finger]
              stiffness: 500
              damping: 50
              effort_limit: 20
              armature: 2.6
      cube:
        model_file: package://unilab.tasks/manipulation/cube_medium.xml
        variants:
          - model_file: package://unilab.tasks/manipulation/cube_small.xml
          - model_file: package://unilab.tasks/manipulation/cube_large.xml
      table:
        model_file: package://unilab.tasks/manipulation/table.xml
    sensors:
      - _target_: ContactSensorCfg
        name: fingers
        primary: {mode: body, pattern: '[lr]f_down', entity: robot}
        secondary: {mode: body, pattern: cube, entity: cube}
        fields: [found]

  observations:
    actor:
      terms:
        joint_pos: {func: joint_pos_rel}
        joint_vel: {func: joint_vel_rel}
        cube_from_hand:
          func: object_from_site
          params: {object_name: cube, site: {name: robot, site_names: [grasp_site]}}
        cube_pose: {func: object_pose, params: {object_name: cube}}
        last_action: {func: last_action}

  actions:
    joint_pos:
      _target_: JointPositionActionCfg
      entity_name: robot
      actuator_names: [.*]
      scale: {'joint[1-6]': 0.2, left_finger: 0.02}
      clip: {left_finger: [0, 0.0375]}

  events:
    reset_arm:
      func: reset_joints_by_offset
      mode: reset
      params:
        position_range: [-0.05, 0.05]
        velocity_range: [0, 0]
        asset_cfg: {name: robot, joint_names: ['joint[1-6]']}
    reset_cube:
      func: reset_root_state_uniform
      mode: reset
      params:
        pose_range: {x: [-0.05, 0.05], y: [-0.08, 0.08], yaw: [-0.785, 0.785]}
        asset_cfg: {name: cube}

  rewards:
    reach:
      func: site_near_object
      weight: 2
      params:
        object_name: cube
        site: ${env.observations.actor.terms.cube_from_hand.params.site}
        std: 0.08
    grasp: {func: all_in_contact, weight: 1, params: {sensor_name: fingers}}
    lift: {func: object_lifted, weight: 6, params: {object_name: cube, height: 0.15}}
    action_rate: {func: action_rate_l2, weight: -0.02}
    posture: {func: joint_deviation_l2, weight: -0.3}

  terminations:
    time_out: {func: time_out, time_out: true}
    dropped: {func: root_height_below_minimum, params: {minimum_height: 0.35, asset_cfg: {name: cube}}}

overlays:
  algo=ppo:
    algo:
      gamma: 0.96
      lam: 0.8
      init_std: 0.8
      clip_param: 0.4
      desired_kl: 0.05
      critic_learning_rate: 0.002
      entropy_coef: 0.003
    training: {max_iterations: 300}
  device=cuda:
    env: {scene: {num_envs: 4096}}
