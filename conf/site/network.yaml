defaults:
  - files
  - /layout@open_meteo: open_meteo
  - _self_
_target_: windexp.data.network.Network
path: ??? # a folder with observations and stations
start: 2024-01-01
