# `windexp train model=bigru --help` lists its settings.
defaults:
  - mlp
  - /python/recurrent@_here_
  - _self_

_target_: windexp.models.networks.Recurrent
name: bigru

space:
  units: {choices: [24, 48, 64]}
