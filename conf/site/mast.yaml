defaults:
  - /layout@_here_: fetched
  - /layout@observations: table
  - _self_

_target_: windexp.data.fetched.Mast
station: mast
observation_delay_hours: null # by default the champion's, or else 0
observations:
  file: ???
