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
events: null # windows and ramps to forecast and score, as {crane: {below: 9, hours: 6}}
station: null # for files without a station column
height: null # of the sensor, in metres
capacity: null # of a site with one station, in the unit of its power
latitude: null # with longitude, the position of a site with one station and no stations table
longitude: null
grids: # for forecasts in GRIB or NetCDF
  level: null # of the wind, in metres; by default the one nearest to the sensor
  cells_km: null # also read the speed and pressure this far north, east, south and west
  init_time: null # where NetCDF has none: as in the file names, such as "%Y%m%d%H", or first_time
  time_is: null # init_time or valid_time, where NetCDF has a time and a lead that could mean either
  winds: null # grid or earth: what u and v are relative to, where NetCDF does not say
  units: null # of NetCDF speeds that state none
  variables: {} # your NetCDF name for each of ours; add one with a leading +
copernicus: # the elevation tiles that `fetch` gets where the folder has no raster
  url: https://copernicus-dem-30m.s3.amazonaws.com
  margin_km: 10 # around each station
  max_tiles: 100
  missing_is_sea: false
