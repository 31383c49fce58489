_target_: windexp.models.trees.LightGBM
name: lightgbm
strategy: as_feature # or direct, recursive
step_hours: 12 # of the recursive strategy
first_guess: scaled # or raw
without: [] # leaves out the inputs whose names start so
max_trees: 500
patience: 40
learning_rate: 0.12
leaves: 24
min_leaf_rows: 500
feature_fraction: 0.3
row_fraction: 0.5
l2: 20.0
huber_width: 0.3 # in standard deviations of the first guess's error
extra_trees: true

space:
  learning_rate: {low: 0.04, high: 0.3, log: true}
  leaves: {low: 6, high: 64, log: true}
  min_leaf_rows: {low: 50, high: 2000, log: true}
  feature_fraction: {low: 0.15, high: 0.8}
  extra_trees: {choices: [true, false]}
