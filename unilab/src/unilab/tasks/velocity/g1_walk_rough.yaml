# A Unitree G1 walks over ground that gets harder as it succeeds.
defaults: [g1_walk_flat.yaml, _rough.yaml]
env:
  viewer: {distance: 3.2}
  scene:
    sensors:
      - _target_: RayCastSensorCfg
        name: scan
        frame: {type: body, name: pelvis, entity: robot}
        pattern: {size: [0.8, 0.4], resolution: 0.2}
      - _target_: TerrainHeightSensorCfg
        name: base
        frame: {type: body, name: pelvis, entity: robot}
      - _target_: TerrainHeightSensorCfg
        name: feet
        frame:
          - {type: site, name: left_foot, entity: robot}
          - {type: site, name: right_foot, entity: robot}
  rewards:
    gait: {params: {swing_height: 0.1, std: 0.08}}
    tilt: {weight: -6}
  terminations:
    sunk: {params: {minimum_height: 0.5}}

overlays:
  algo=ppo:
    training: {max_iterations: 600}
