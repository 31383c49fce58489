# NOAA's ISD-Lite
header: [year, month, day, hour, air, dew, slp, direction, speed, sky, rain_1h, rain_6h]
columns: {wind_speed: speed, wind_direction: direction, temperature: air, pressure: slp}
units: {wind_speed: 0.1 m/s, wind_direction: deg, temperature: 0.1 C, pressure: 0.1 hPa}
missing: {wind_speed: [-9999], wind_direction: [-9999, 0, 999], temperature: [-9999], pressure: [-9999]}
other_columns: false
