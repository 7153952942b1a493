# Balance a pole on a cart. An episode of 10 s can earn 10 at most.
env:
  decimation: 2
  episode_length_s: 10
  sim:
    timestep: 0.01
  viewer: {lookat: [0, 0, 1.3], distance: 4, elevation: -5}
  scene:
    num_envs: 64
    entities:
      robot:
        model_file: package://unilab.robots/cartpole/cartpole.xml
        articulation:
          actuators:
            - {_target_: BuiltinMotorActuatorCfg, target_names_expr: [slider], effort_limit: 20}
  observations:
    actor:
      terms:
        joint_pos: {func: joint_pos_rel}
        joint_vel: {func: joint_vel_rel}
  actions:
    push: {_target_: JointEffortActionCfg, entity_name: robot, actuator_names: [slider], scale: 10}
  events:
    reset_joints:
      func: reset_joints_by_offset
      mode: reset
      params: {position_range: [-0.2, 0.2], velocity_range: [-0.2, 0.2]}
  rewards:
    alive: {func: is_alive, weight: 1}
    pole_angle:
      func: joint_deviation_l2
      weight: -1
      params: {asset_cfg: {name: robot, joint_names: [hinge]}}
    cart_position:
      func: joint_deviation_l2
      weight: -0.1
      params: {asset_cfg: {name: robot, joint_names: [slider]}}
  terminations:
    time_out: {func: time_out, time_out: true}
    pole_fell:
      func: joint_pos_out_of_bounds
      params: {bounds: [-0.8, 0.8], asset_cfg: {name: robot, joint_names: [hinge]}}
    cart_left:
      func: joint_pos_out_of_bounds
      params: {bounds: [-2, 2], asset_cfg: {name: robot, joint_names: [slider]}}

overlays:
  algo=ppo:
    algo:
      num_steps_per_env: 32
      actor_hidden_dims: [32, 32]
      critic_hidden_dims: [32, 32]
      entropy_coef: 0.005
    training: {max_iterations: 100}
  device=cuda:
    env: {scene: {num_envs: 2048}}
