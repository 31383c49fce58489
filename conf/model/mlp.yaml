# `windexp train model=mlp --help` lists its settings.
defaults:
  - /python/mlp@_here_
  - _self_

_target_: windexp.models.networks.Mlp
name: mlp

space:
  learning_rate: {low: 0.0005, high: 0.02, log: true}
  weight_decay: {low: 0.001, high: 1.0, log: true}
  input_dropout: {low: 0.0, high: 0.5}
  hidden: {choices: [[32, 32], [48, 48], [64, 64], [128, 64]]}
