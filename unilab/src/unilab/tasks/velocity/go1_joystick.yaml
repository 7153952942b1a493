# A Unitree Go1 follows a joystick, from what the real robot can sense.
defaults: [_trot.yaml]
env:
  scene:
    entities:
      robot:
        model_file: package://unilab.robots/go1/go1.xml
        root_body: trunk
        # With MuJoCo's default contact, a foot that lands sinks by its radius, and the shin touches
        # the floor. This stiffer one acts at steps of 5 ms or less, as in an export's test.
        collisions:
          - {geom_names_expr: [.*_collision.*]}
          - {geom_names_expr: [.*_foot_collision], priority: 1, solref: [0.01, 1]}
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
