# Menagerie's Panda reaches for a point by inverse kinematics, with its own servos and tendon gripper.
# benchmarks/reaching.py gives it the model, with a site between the fingers.
defaults: [../../unilab/src/unilab/tasks/manipulation/_reach.yaml]
env:
  scene:
    entities:
      robot:
        articulation:
          actuators:
            - {_target_: XmlActuatorCfg, target_names_expr: ['joint[1-7]']}
            - {_target_: XmlActuatorCfg, target_names_expr: [split], transmission_type: tendon}
  observations:
    actor:
      terms:
        joint_vel: {params: {asset_cfg: {name: robot, joint_names: ['joint[1-7]']}}}
  actions:
    joint_pos: null
    hand:
      _target_: DifferentialIKActionCfg
      entity_name: robot
      actuator_names: ['joint[1-7]']
      frame_type: site
      frame_name: grasp
      delta_pos_scale: 0.1
      orientation_weight: 0
      posture_weight: 0.02
    gripper: {_target_: TendonLengthActionCfg, entity_name: robot, actuator_names: [split], scale: 0.01, offset: 0.02}
  commands:
    target: {site_name: grasp, joint_offset: 0.4}
  events:
    reset_joints: {params: {asset_cfg: {joint_names: ['joint[1-7]']}}}
  rewards:
    near: {params: {std: 0.25}}
    there: {params: {std: 0.04}}
