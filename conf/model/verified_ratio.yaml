_target_: windexp.models.baselines.VerifiedRatio
name: verified_ratio
role: baseline
