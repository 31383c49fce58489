# @package _global_
# The published study: its station, dates and models.
defaults:
  - meteofrance@site
  - _self_
  - override /split: saint_etienne

site:
  name: saint_etienne
  station: "42218011"
  start: 2020-01-01
  observation_delay_hours: 0

sweep:
  - model=ridge,lightgbm,mlp
  - model=bigru,bilstm,bigru_attention,sequence_control seed=s11,s23
