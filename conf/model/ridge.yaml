_target_: windexp.models.linear.Ridge
name: ridge
strategy: as_feature # or direct, recursive
step_hours: 12 # of the recursive strategy
first_guess: scaled # or raw
without: [] # leaves out the inputs whose names start so
penalties: [3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 0.003] # validation chooses one
