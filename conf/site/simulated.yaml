_target_: windexp.data.simulated.weather.Simulated
name: simulated
delay_hours: 24
observation_delay_hours: 0
seed: 0
start: 2024-01-01
end: 2026-03-01 # excluded
stations: 1
shift_from: null # from this date the sensor reads shift_factor times as much
shift_factor: 1.0
