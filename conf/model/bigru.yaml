defaults: [mlp, _self_]

_target_: windexp.models.networks.Recurrent
name: bigru
strategy: as_feature # or direct, multi_output
first_guess: raw
cell: gru
units: 48 # in each direction
attention: false
neutral_sequence: false
members: 1
batch_size: 256
epoch_rows: 12288
max_epochs: 25
patience: 4

space:
  units: {choices: [24, 48, 64]}
