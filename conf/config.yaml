defaults:
  - /python/options # name, output, units, selection and the rest: `windexp <command> --help` explains them
  - _self_
  - split: auto
  - site: simulated
  - model: mlp
  - horizon: all
  - seed: s11
  # Selection trains any of these that the sweep lacks.
  - model@baselines.persistence: persistence
  - model@baselines.climatology: climatology
  - model@baselines.raw: raw
  - model@baselines.raw_rescaled: raw_rescaled
  - model@baselines.raw_ensemble: raw_ensemble # where the site has an ensemble
  - model@baselines.emos: emos
  - model@baselines.lightgbm: lightgbm
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

# What `study` and `backtest` train. Each line is a sweep; model=... on the command line replaces them all.
sweep:
  - model=ridge,lightgbm,mlp

# The report answers each question whose methods are in the comparison set.
questions:
  - text: Do the recurrent networks beat the trees?
    methods: [bigru, bilstm, bigru_attention]
    against: lightgbm
  - text: Does the sequence contribute?
    methods: [bigru]
    against: sequence_control
  - text: Does attention help?
    methods: [bigru_attention]
    against: bigru

# MLflow keeps each run's config, so Hydra makes job folders only where one of these is set.
hydra:
  run:
    dir: ""
  sweep:
    dir: ""
