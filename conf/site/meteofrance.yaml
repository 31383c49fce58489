defaults:
  - /layout@_here_: fetched
  - _self_

_target_: windexp.data.providers.meteofrance.MeteoFrance
observation_delay_hours: 32 # the files are renewed once a day, in the morning
files: [] # local H_*.csv.gz files, in place of the catalogue
url: https://www.data.gouv.fr/api/1/datasets/donnees-climatologiques-de-base-horaires/
utc_offset_hours: null # overseas files are in local time
