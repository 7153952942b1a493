# The cart moves to a commanded position while it balances the pole.
defaults: [cartpole]
env:
  commands:
    target:
      _target_: custom_command.JointTargetCommandCfg
      entity_name: robot
      joint_name: slider
      position_range: [-1, 1]
      resampling_time_range: [3, 5]
  observations:
    actor:
      terms:
        target: {func: generated_commands, params: {command_name: target}}
  actions:
    push: null
    smooth_push:
      _target_: custom_action.SmoothEffortActionCfg
      entity_name: robot
      joint_names: [slider]
      scale: 10
  rewards:
    cart_position: null
    near_target:
      func: custom_reward.near_target
      weight: 1
      params: {command_name: target, std: 0.5, joints: {name: robot, joint_names: [slider]}}
