# @package _global_
name: horizons
evaluate: false
horizon:
  hours: [24, 36, 48, 60, 72]
  train: scored
selection:
  blends: false

# A name of its own makes each a family, so that all of them stay in the comparison set.
sweep:
  - model=lightgbm
  - model=lightgbm model.name=lightgbm_direct model.strategy=direct
  - model=lightgbm model.name=lightgbm_recursive model.strategy=recursive
  - model=lightgbm model.name=lightgbm_hourly horizon.train=hourly
  - model=lightgbm model.name=lightgbm_unseen horizon.train=[24,48,72]
  - model=mlp
  - model=mlp model.name=mlp_direct model.strategy=direct
  - model=mlp model.name=mlp_recursive model.strategy=recursive
  - model=mlp model.name=mlp_multi_output model.strategy=multi_output
  - model=mlp model.name=mlp_hourly horizon.train=hourly
  - model=mlp model.name=mlp_unseen horizon.train=[24,48,72]

questions:
  - text: Does another strategy beat the horizon as a feature, for the trees?
    methods: [lightgbm_direct, lightgbm_recursive]
    against: lightgbm
  - text: Does another strategy beat the horizon as a feature, for the network?
    methods: [mlp_direct, mlp_recursive, mlp_multi_output]
    against: mlp
  - text: Do extra training horizons help?
    methods: [lightgbm_hourly]
    against: lightgbm
  - text: Do extra training horizons help?
    methods: [mlp_hourly]
    against: mlp
  - text: At +36 and +60 h, does it help to have trained on them?
    methods: [lightgbm]
    against: lightgbm_unseen
    horizons: [36, 60]
  - text: At +36 and +60 h, does it help to have trained on them?
    methods: [mlp]
    against: mlp_unseen
    horizons: [36, 60]
