# The joystick recipe, with the numbers that suit Unitree's Go1 and Go2.
defaults: [_joystick.yaml]
env:
  viewer: {distance: 1.4, azimuth: 130, elevation: -15}
  scene:
    entities:
      robot:
        init_state:
          pos: [0, 0, 0.32]
          # The rear feet stand behind their hips. Under them, they bear more weight and slide apart.
          joint_pos:
            .L_hip_joint: 0.1
            .R_hip_joint: -0.1
            F._thigh_joint: 0.8
            R._thigh_joint: 0.9
            .*_calf_joint: -1.6
        # The whole body collides, with itself too. A foot's friction holds over the ground's.
        # With MuJoCo's default contact, a foot that lands sinks by its radius, and the shin touches
        # the floor. This stiffer one acts at steps of 5 ms or less, as in an export's test.
        collisions:
          - {geom_names_expr: [.*_collision.*]}
          - {geom_names_expr: [.*_foot_collision], priority: 1, solref: [0.01, 1]}

  commands:
    twist:
      ranges: {lin_vel_x: [-1.25, 1.25], lin_vel_y: [-0.7, 0.7], ang_vel_z: [-1.3, 1.3]}

  events:
    push: {params: {velocity_range: {x: [-0.6, 0.6], y: [-0.6, 0.6]}}}

  rewards:
    gait:
      params:
        feet: {name: robot, site_names: [FR, FL, RR, RL], preserve_order: true}
        period: 0.4
        offsets: [0, 0.5, 0.5, 0]
        swing_height: 0.08
        rest_height: 0.02
        std: 0.07
    stride: {params: {std: 0.18}}

  terminations:
    collapsed: {params: {minimum_height: 0.16}}

overlays:
  algo=ppo:
    algo: {settle_iteration: 120}
    training: {max_iterations: 145}
  terrain=rough:
    env:
      scene:
        sensors:
          - _target_: RayCastSensorCfg
            name: scan
            frame: &base {type: body, name: '${env.scene.entities.robot.root_body}', entity: robot}
            pattern: {size: [0.8, 0.4], resolution: 0.2}
          - {_target_: TerrainHeightSensorCfg, name: base, frame: *base}
          - _target_: TerrainHeightSensorCfg
            name: feet
            frame:
              - {type: site, name: FR, entity: robot}
              - {type: site, name: FL, entity: robot}
              - {type: site, name: RR, entity: robot}
              - {type: site, name: RL, entity: robot}
      commands:
        twist:
          ranges: {lin_vel_x: [-1, 1], lin_vel_y: [-0.4, 0.4]}
      events:
        push: {params: {velocity_range: {x: [-0.3, 0.3], y: [-0.3, 0.3]}}}
      rewards:
        gait: {params: {swing_height: 0.12, std: 0.1}}
        tilt: {weight: -1}
      curriculum:
        steps: {params: {stages: [{step: 1200, weight: -2}, {step: 3000, weight: 0}]}}
      terminations:
        collapsed: {params: {minimum_height: 0.12}}
  algo=ppo,terrain=rough:
    algo: {entropy_coef: 0.005, settle_iteration: 680}
    training: {max_iterations: 800}
