_target_: windexp.data.files.Files
path: ??? # a folder with observations, forecasts and stations, as .parquet or .csv
name: null # the folder's name
delay_hours: 24 # from a run's init_time until you have it
observation_delay_hours: 0
date_order: null # day_first or month_first, for dates such as 01/02/2025
