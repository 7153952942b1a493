# A Unitree Go1 trots over ground that gets harder as it succeeds.
defaults: [go1_walk_flat.yaml, _rough.yaml]
env:
  viewer: {distance: 2}
  scene:
    sensors:
      - _target_: RayCastSensorCfg
        name: scan
        frame: {type: body, name: trunk, entity: robot}
        pattern: {size: [0.8, 0.4], resolution: 0.2}
      - _target_: TerrainHeightSensorCfg
        name: base
        frame: {type: body, name: trunk, entity: robot}
      - _target_: TerrainHeightSensorCfg
        name: feet
        frame:
          - {type: site, name: FR, entity: robot}
          - {type: site, name: FL, entity: robot}
          - {type: site, name: RR, entity: robot}
          - {type: site, name: RL, entity: robot}
  rewards:
    gait: {params: {swing_height: 0.1, std: 0.1}}
  terminations:
    sunk: {params: {minimum_height: 0.12}}

overlays:
  algo=ppo:
    training: {max_iterations: 400}
