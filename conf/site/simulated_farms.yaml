_target_: windexp.data.simulated.farm.SimulatedFarms
name: simulated_farms
delay_hours: 6
observation_delay_hours: 0
seed: 0
start: 2024-01-01
end: 2025-01-01 # excluded
stations: 3
