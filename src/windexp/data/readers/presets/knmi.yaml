# Hourly data of KNMI, whose hours 1 to 24 name their end in UTC
columns:
  {station: STN, date: YYYYMMDD, time: HH|H, wind_speed: FH, wind_direction: DD, wind_gust: FX, temperature: T, pressure: P, humidity: U}
units: {wind_speed: 0.1 m/s, wind_direction: deg, wind_gust: 0.1 m/s, temperature: 0.1 C, pressure: 0.1 hPa}
missing: {wind_direction: [0, 990]} # calm and variable
other_columns: false
