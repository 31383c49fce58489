# NOAA's Integrated Surface Database, as "global hourly" CSV
split: [WND, TMP, SLP]
columns: {station: STATION, time: DATE, wind_speed: WND_4, wind_direction: WND_1, temperature: TMP_1, pressure: SLP_1}
units: {wind_speed: 0.1 m/s, wind_direction: deg, temperature: 0.1 C, pressure: 0.1 hPa}
missing: {wind_speed: [9999], wind_direction: [999], temperature: [9999], pressure: [99999]}
flags: {wind_speed: WND_5, wind_direction: WND_2, temperature: TMP_2, pressure: SLP_2}
bad_flags: [2, 3, 6, 7] # suspect or erroneous
other_columns: false
