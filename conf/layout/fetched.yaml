station: ???
name: null # the station
path: null # where the downloads are kept: data/<station>
start: 2023-10-01 # three months of observations before the forecast archive starts
latitude: null # by default the provider's
longitude: null
height: 10 # of the sensor, in metres; chooses the forecast's wind level
delay_hours: 24
open_meteo:
  models: [ecmwf_ifs025, dwd_icon_global, dwd_icon_eu, ncep_gfs_global]
  days: 5 # the longest horizon and the delay, in days, plus one
  url: https://previous-runs-api.open-meteo.com/v1/forecast
http:
  retries: 5
  backoff_seconds: 2
  timeout_seconds: 120
