file: null # a name or a pattern; by default the table's name with .parquet or .csv
format: null # a preset of these settings: ndbc, knmi, dwd, isd_lite or isd
sheet: null # of a workbook, or the file in a zip, where several could be the table
header: [] # the columns' names, for a file that has none
split: [] # columns with several values in a cell: WND becomes WND_1, WND_2, ...
columns: # your name for each of ours; add further predictors with a leading +
  station: null
  model: null
  time: null
  date: null # where `time` is only the time of day
  init_time: null
  valid_time: null
  lead_hours: null # in place of valid_time
  member: null # of an ensemble
  wind_speed: null
  wind_direction: null
  wind_east: null # with wind_north, in place of speed and direction
  wind_north: null
  wind_gust: null
  temperature: null
  pressure: null
  humidity: null
  power: null # in any unit, which is also that of the capacity
  curtailed: null # marks on the power: 1 or 0, yes or no
  unavailable: null
  available: null # in place of unavailable
other_columns: true # whether the other numeric columns are predictors
units: null # of speeds (m/s, km/h, knots, mph) or of each column, as {temperature: F}; by default what the header says, or else m/s
timezone: null # of times without an offset, as Europe/Paris or UTC+1; by default UTC
date_order: null # day_first, month_first or year_first, for dates such as 01/02/25
stamps: null # start or end: which end of its averaging period a time names; by default the end
period_minutes: null # with stamps=start; by default the usual step between readings
missing: null # marks such as [-999], or for each column, as {wind_gust: [99]}
flags: null # your column of quality flags for each of ours, as {wind_speed: QFF}
bad_flags: [] # flags whose values are left out
model: null # the weather model of forecasts that do not name one
