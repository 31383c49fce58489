defaults: [dates, _self_]

validation_start: 2016-07-01
calibration_start: 2016-09-15
test_start: 2016-11-01
test_end: 2017-01-01
seen_before: it was scored while windexp was developed
