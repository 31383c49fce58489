defaults:
  - /layout@observations: table
  - /layout@forecasts: table
  - /layout@terrain: terrain
  - /layout@http: http
  - _self_

_target_: windexp.data.files.Files
path: ??? # a folder with observations, forecasts and, optionally, stations
name: null # the folder's name
delay_hours: null # from a run's init_time until you have it; by default the champion's, or else 24
observation_delay_hours: null # the same for an observation; by default 0
exclude: null # days whose observations are wrong, as [2025-01-10/2025-01-31]; remembered once given
accept: null # days whose data is right although it looks wrong
station: null # for files without a station column
height: null # of the sensor, in metres
copernicus: # the elevation tiles that `fetch` gets where the folder has no raster
  url: https://copernicus-dem-30m.s3.amazonaws.com
  margin_km: 10 # around each station
  max_tiles: 100
  missing_is_sea: false
