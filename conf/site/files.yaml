defaults:
  - /layout@observations: table
  - /layout@forecasts: table
  - _self_

_target_: windexp.data.files.Files
path: ??? # a folder with observations, forecasts and, optionally, stations
name: null # the folder's name
delay_hours: 24 # from a run's init_time until you have it
observation_delay_hours: 0
station: null # for files without a station column
height: null # of the sensor, in metres
