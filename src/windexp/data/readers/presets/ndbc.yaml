# Standard meteorological data of the US National Data Buoy Center
columns: {wind_speed: WSPD, wind_direction: WDIR|WD, wind_gust: GST, temperature: ATMP, pressure: PRES|BAR}
missing:
  wind_speed: [MM, 99]
  wind_direction: [MM, 999]
  wind_gust: [MM, 99]
  temperature: [MM, 999]
  pressure: [MM, 9999]
other_columns: false
