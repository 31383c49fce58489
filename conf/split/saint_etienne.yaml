defaults: [dates, _self_]

validation_start: 2025-01-01
calibration_start: 2025-10-01
test_start: 2026-01-01
test_end: 2026-02-05
seen_before: it is the test period of the published study
