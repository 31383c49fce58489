_target_: windexp.models.baselines.RawEnsemble
name: raw_ensemble
role: baseline
