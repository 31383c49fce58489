_target_: windexp.models.baselines.Climatology
name: climatology
role: baseline
