_target_: windexp.models.baselines.RescaledRaw
name: raw_rescaled
role: baseline
