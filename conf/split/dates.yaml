defaults: [auto, _self_]

kind: dates
validation_start: ???
calibration_start: ???
test_start: ???
test_end: ??? # excluded
