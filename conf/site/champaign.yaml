# @package _global_
# An Illinois airport in 2016, with GFS forecasts. The data is NOAA's, and comes with windexp.
defaults:
  - _self_
  - override /split: champaign

site:
  _target_: windexp.data.example.Champaign
  name: champaign
  delay_hours: 6
  observation_delay_hours: 0
