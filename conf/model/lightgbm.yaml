# `windexp train model=lightgbm --help` lists its settings.
defaults:
  - /python/lightgbm@_here_
  - _self_

_target_: windexp.models.trees.LightGBM
name: lightgbm

space:
  learning_rate: {low: 0.04, high: 0.3, log: true}
  leaves: {low: 6, high: 64, log: true}
  min_leaf_rows: {low: 50, high: 2000, log: true}
  feature_fraction: {low: 0.15, high: 0.8}
  extra_trees: {choices: [true, false]}
