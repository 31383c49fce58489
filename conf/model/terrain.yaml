# `windexp train model=terrain --help` lists its settings.
defaults:
  - mlp
  - /python/terrain@_here_
  - _self_

_target_: windexp.models.networks.TerrainNetwork
name: terrain

space:
  ray_units: {choices: [6, 12, 24]}
  ray_noise: {low: 0.0, high: 1.0}
