_target_: windexp.models.baselines.Persistence
name: persistence
role: baseline
