defaults:
  - /layout@_here_: fetched
  - _self_

_target_: windexp.data.providers.asos.Airport
observation_delay_hours: 1 # a report counts for the nearest hour, so it can be half an hour late
files: [] # local exports, in place of the service
url: https://mesonet.agron.iastate.edu/cgi-bin/request/asos.py
