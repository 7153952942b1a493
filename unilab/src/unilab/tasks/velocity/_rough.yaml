# Puts a walking task on slopes, stairs, noise and waves. A task adds the frames of the sensors.
env:
  scene:
    terrain:
      max_init_terrain_level: 0
      terrain_generator:
        sub_terrains:
          slope_down: {_target_: SlopeTerrainCfg}
          slope_up: {_target_: SlopeTerrainCfg, inverted: true}
          stairs_down: {_target_: StairsTerrainCfg}
          stairs_up: {_target_: StairsTerrainCfg, inverted: true}
          noise: {_target_: NoiseTerrainCfg}
          waves: {_target_: WaveTerrainCfg}

  # Only the critic sees the ground. To show it to the policy: algo.actor_groups=[actor,scan]
  observations:
    scan:
      terms:
        # Beyond the edge of the terrain, a ray reads as a drop of 2 m.
        heights: {func: height_scan, params: {sensor_name: scan, miss_value: 2}}

  # Long, straight commands, so that a robot that keeps up leaves its tile.
  commands:
    twist:
      resampling_time_range: [10, 20]
      heading_command: true
      rel_heading_envs: 0.8
      ranges: {heading: [-3.14, 3.14]}

  curriculum:
    terrain_level: {func: terrain_levels_vel, params: {command_name: twist}}

  rewards:
    gait: {params: {height_sensor_name: feet}}
    tilt: {weight: -1}

  terminations:
    collapsed: null
    sunk: {func: terrain_height_below_minimum, params: {sensor_name: base}}
    crossed: {func: terrain_edge_reached, time_out: true}

algo:
  critic_groups: [actor, scan]
