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
