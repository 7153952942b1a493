# A Unitree Go1 follows a joystick, from what the real robot can sense.
defaults: [_trot.yaml]
env:
  scene:
    entities:
      robot:
        model_file: package://unilab.robots/go1/go1.xml
        root_body: trunk
        articulation:
          soft_joint_pos_limit_factor: 0.9
          # Effort limits are the motors' own. Armature is rotor inertia times gear ratio squared.
          actuators:
            - &servo
              _target_: BuiltinPositionActuatorCfg
              target_names_expr: [.*_hip_joint, .*_thigh_joint]
              stiffness: 35
              damping: 0.8
              effort_limit: 23.7
              armature: 0.004
              delay_max_lag: ${env.decimation}
              delay_hold_prob: 1
              delay_shared: true
            - <<: *servo
              target_names_expr: [.*_calf_joint]
              effort_limit: 35.55
              armature: 0.009
  events:
    payload: {params: {ranges: [-0.8, 2.8]}}
