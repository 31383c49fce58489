defaults: [auto, _self_]
kind: stations
test_fold: 0
folds: null # a number draws them at random; by default the fold column, or else five
seed: 0 # of that draw
by_time: false # true holds out time too, with derived dates or with those below
validation_start: null
calibration_start: null
test_start: null
test_end: null
