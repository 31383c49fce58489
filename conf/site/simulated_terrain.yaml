defaults:
  - /layout@terrain: terrain
  - _self_
_target_: windexp.data.simulated.hills.SimulatedTerrain
name: simulated_terrain
delay_hours: 6
observation_delay_hours: 0
seed: 0
start: 2024-01-01
end: 2024-01-25 # excluded
stations: 60
