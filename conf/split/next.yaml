defaults: [auto, _self_]

kind: next # a new test on the data that came after all earlier splits
min_test_days: 28
