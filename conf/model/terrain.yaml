defaults: [mlp, _self_]
_target_: windexp.models.networks.TerrainNetwork
name: terrain
strategy: as_feature # or direct
without: [terrain] # it reads the patches, in place of their descriptors
hidden: [128, 64]
input_dropout: 0.05
max_epochs: 16
patience: 4
ray_units: 12
ray_dropout: 0.3
ray_noise: 0.7 # in standard deviations
pretrain_steps: 0 # of the masked autoencoder
space:
  ray_units: {choices: [6, 12, 24]}
  ray_noise: {low: 0.0, high: 1.0}
