_target_: windexp.models.baselines.Raw
name: raw
role: baseline
