_target_: windexp.models.networks.Mlp
name: mlp
strategy: as_feature # or direct, recursive, multi_output
step_hours: 12 # of the recursive strategy
first_guess: scaled # or raw
without: [] # leaves out the inputs whose names start so
members: 3
hidden: [64, 64]
input_dropout: 0.25
learning_rate: 0.003
weight_decay: 0.1
weight_averaging: 0.99 # 0 keeps the last weights
batch_size: 512
epoch_rows: 32768 # at most; never more than there are observed hours
min_epochs: 6
max_epochs: 40
patience: 5
accelerator: auto # or cpu, gpu

space:
  learning_rate: {low: 0.0005, high: 0.02, log: true}
  weight_decay: {low: 0.001, high: 1.0, log: true}
  input_dropout: {low: 0.0, high: 0.5}
  hidden: {choices: [[32, 32], [64, 64], [128, 64]]}
