defaults:
  - open_meteo@open_meteo
  - http@http
  - _self_
station: ???
name: null # the station
path: null # where the downloads are kept: data/<station>
start: 2023-10-01 # three months of observations before the forecast archive starts
latitude: null # by default the provider's
longitude: null
height: 10 # of the sensor, in metres; chooses the forecast's wind level
delay_hours: 24
exclude: null # days whose observations are wrong, as [2025-01-10/2025-01-31]; remembered once given
accept: null # days whose data is right although it looks wrong
