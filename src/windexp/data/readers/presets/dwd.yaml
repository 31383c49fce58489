# Hourly and ten-minute wind of DWD's Climate Data Center, zipped or not
sheet: produkt_*
columns: {station: STATIONS_ID, time: MESS_DATUM, wind_speed: F|FF|FF_10, wind_direction: D|DD|DD_10, wind_gust: FX_10|FX_911}
units: {wind_direction: deg}
missing: {wind_speed: [-999], wind_direction: [-999, 990], wind_gust: [-999]}
other_columns: false
