# @package _global_
defaults:
  - override /site: simulated_terrain
  - override /split: stations
  - _self_

name: terrain
evaluate: false
horizon:
  train: scored
sweep:
  - model=lightgbm,terrain,terrain_pretrained,no_terrain
  - model=mlp model.members=3
questions:
  - text: Does the terrain help?
    methods: [lightgbm, terrain]
    against: no_terrain
  - text: Do the patches beat their descriptors?
    methods: [terrain]
    against: lightgbm
  - text: Do the patches beat their descriptors?
    methods: [terrain]
    against: mlp
  - text: Does pre-training help?
    methods: [terrain_pretrained]
    against: terrain
