models: [ecmwf_ifs025, dwd_icon_global, dwd_icon_eu, ncep_gfs_global]
single_runs: false # also ECMWF IFS run by run, used from 8 h after each start; one request a run
days: 5 # the longest horizon and the delay, in days, plus one
cells_km: null # also the speed and pressure this far to the north, east, south and west
url: https://previous-runs-api.open-meteo.com/v1/forecast
single_runs_url: https://single-runs-api.open-meteo.com/v1/forecast
