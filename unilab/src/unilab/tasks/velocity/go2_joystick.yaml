# A Unitree Go2 follows a joystick, from what the real robot can sense.
defaults: [_trot.yaml]
env:
  # Firm feet need these short steps. On soft ones it learns to walk too fast for a firm floor.
  decimation: 4
  sim: {timestep: 0.005}
  scene:
    entities:
      robot:
        model_file: package://unilab.robots/go2/go2.xml
        root_body: base
        articulation:
          soft_joint_pos_limit_factor: 0.9
          # Effort limits are the motors' own. Armature is rotor inertia times gear ratio squared.
          actuators:
            - &servo
              _target_: BuiltinPositionActuatorCfg
              target_names_expr: [.*_hip_joint, .*_thigh_joint]
              stiffness: 35
              damping: 1
              effort_limit: 23.7
              armature: 0.0045
              delay_max_lag: ${env.decimation}
              delay_hold_prob: 1
              delay_shared: true
            - <<: *servo
              target_names_expr: [.*_calf_joint]
              stiffness: 40
              effort_limit: 35.55
              armature: 0.01
  events:
    payload: {params: {ranges: [-0.9, 3.3]}}
