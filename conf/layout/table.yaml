file: null # a name or a pattern; by default the table's name with .parquet or .csv
columns: # your name for each of ours; add further predictors with a leading +
  station: null
  model: null
  time: null
  date: null # where `time` is only the time of day
  init_time: null
  valid_time: null
  lead_hours: null # in place of valid_time
  wind_speed: null
  wind_direction: null
  wind_gust: null
  temperature: null
  pressure: null
  humidity: null
units: null # of speeds: m/s, km/h, knots or mph; by default what the header says, or else m/s
timezone: null # of times without an offset, as Europe/Paris or UTC+1; by default UTC
date_order: null # day_first or month_first, for dates such as 01/02/2025
missing: [] # marks such as -999
model: null # the weather model of forecasts that do not name one
