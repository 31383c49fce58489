_target_: windexp.data.simulated.ensemble.SimulatedEnsemble
name: simulated_ensemble
delay_hours: 6
observation_delay_hours: 0
seed: 0
start: 2024-01-01
end: 2026-03-01 # excluded
members: 20
