# The Unitree G1 as the entity `robot`, with a position servo on each of its 29 joints.
env:
  decimation: 2
  sim:
    timestep: 0.01
  viewer: {distance: 2.6, azimuth: 130, elevation: -10}
  scene:
    entities:
      robot:
        model_file: package://unilab.robots/g1/g1.xml
        init_state:
          pos: [0, 0, 0.78]
          joint_pos:
            .*_hip_pitch_joint: -0.2
            .*_knee_joint: 0.45
            .*_ankle_pitch_joint: -0.25
            .*_shoulder_pitch_joint: 0.2
            .*_elbow_joint: 0.9
            left_shoulder_roll_joint: 0.2
            right_shoulder_roll_joint: -0.2
        # Two capsules of each sole collide, and only with the ground. The five others add little
        # support for three times the contacts.
        collisions:
          - {geom_names_expr: ['.*_foot[26]_collision'], conaffinity: 0, priority: 1}
        articulation:
          soft_joint_pos_limit_factor: 0.9
          # Effort limits are the motors' own. Armature is rotor inertia times gear ratio squared.
          actuators:
            - _target_: BuiltinPositionActuatorCfg
              target_names_expr: [.*_hip_pitch_joint, .*_hip_yaw_joint, waist_yaw_joint]
              stiffness: 100
              damping: 3
              effort_limit: 88
              armature: 0.0102
            - _target_: BuiltinPositionActuatorCfg
              target_names_expr: [.*_hip_roll_joint, .*_knee_joint]
              stiffness: 150
              damping: 4
              effort_limit: 139
              armature: 0.0251
            - _target_: BuiltinPositionActuatorCfg
              target_names_expr: [.*_ankle_.*_joint]
              stiffness: 40
              damping: 2
              effort_limit: 50
              armature: 0.0072
            - _target_: BuiltinPositionActuatorCfg
              target_names_expr: [waist_pitch_joint, waist_roll_joint]
              stiffness: 200
              damping: 5
              effort_limit: 50
              armature: 0.0072
            - _target_: BuiltinPositionActuatorCfg
              target_names_expr: [.*_shoulder_.*_joint, .*_elbow_joint, .*_wrist_roll_joint]
              stiffness: 40
              damping: 2
              effort_limit: 25
              armature: 0.0036
            - _target_: BuiltinPositionActuatorCfg
              target_names_expr: [.*_wrist_pitch_joint, .*_wrist_yaw_joint]
              stiffness: 17
              damping: 1
              effort_limit: 5
              armature: 0.0043
