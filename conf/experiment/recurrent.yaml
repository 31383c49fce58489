# @package _global_
name: recurrent
evaluate: false
sweep:
  - model=bigru,bilstm,bigru_attention,sequence_control seed=s11,s23
  - model=persistence,climatology,raw,raw_rescaled,emos,lightgbm seed=s11,s23
