# `windexp train model=ridge --help` lists its settings.
defaults:
  - /python/ridge@_here_
  - _self_

_target_: windexp.models.linear.Ridge
name: ridge
