defaults:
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
  - model@baselines.emos: emos
  - model@baselines.lightgbm: lightgbm
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

name: main # separates studies of one site
output: null # outputs/<site>
units: m/s # of reports and thresholds: m/s, km/h, knots or mph
thresholds: [] # speeds whose probability of being exceeded is forecast and scored

# What `study` and `backtest` train. Each line is a sweep; model=... on the command line replaces them all.
sweep:
  - model=ridge,lightgbm,mlp

rerun: false # train again even where a finished run exists
evaluate: true # false stops a study after selection
reuse_reason: null # why a test period that has been seen is scored again

version: null # a number or an alias, for evaluate, forecast and promote
issue_time: null # for forecast; the present hour if null
reason: null # for promote
allow_loss: false # lets promote drop a horizon, a target or a station

selection:
  metric: mae # mae, crps or rmse
  blends: true

calibration:
  adaptive: true
  window_days: 45

tune:
  trials: 20 # in all, counting those of earlier calls
  minutes: null # for this call

backtest:
  folds: 3

verify:
  days: 365 # of the log
  recent_days: 30 # in which a drop is looked for
  tolerance: 0.08 # how far gain or coverage may lie below what was promised

explain:
  models: [] # methods of the comparison set; by default the selected one and every learned family
  samples: 2000
  station: null # with issue_time and horizon, the forecast of the decision plot
  horizon: null
downscale:
  points: null # a table with station, latitude, longitude and, optionally, elevation and height
  bbox: null # or [west, south, east, north] in degrees
  cell_metres: null # of the box; by default about 100 cells across
  height: null # above ground, in metres; by default that of most sensors
  max_distance_km: 25 # from the nearest station that has forecasts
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

hydra:
  output_subdir: null
