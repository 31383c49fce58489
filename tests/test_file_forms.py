"""Made-up files in the forms of real exports, each beside its right reading."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import utc

from windexp.api.readers import read_forecasts, read_observations
from windexp.data.readers.layout import Layout
from windexp.data.readers.table_files import describe_file, read_table
from windexp.errors import WindexpError

CASES = Path(__file__).parent / "cases"


def wind(speed, direction, **others):
    return {"columns": {"wind_speed": speed, "wind_direction": direction, **others}}


OTHER_COLUMNS = {"columns": {"temperature": "tmpf", "pressure": "psta"}}
SETTINGS = {
    "start-of-period-10min": wind("V80", "D78") | {"stamps": "start"},
    "start-of-period-hourly": {"stamps": "start"},
    "unit-in-name": wind("wind_mph", "bearing"),
    "direction-in-tens": {"units": {"wind_direction": "10 deg"}},
    "two-digit-year-first": {"date_order": "year_first"},
    "other-units-unstated": OTHER_COLUMNS | {"units": {"temperature": "F", "pressure": "Pa"}},
    "uv-observations": {"columns": {"time": "when", "wind_east": "east", "wind_north": "north"}},
    "run-in-file-name": {"file": "run_%Y%m%d_%HUTC.csv"},
    "toa5": wind("WS_Avg", "WD"),
    "long-preamble": wind("Ch1_Anem_60m_Avg_m/s", "Ch7_Vane_58m_Avg_Deg"),
    "date-and-hour-tenths": {"format": "knmi"},
    "spaces-and-date-parts": {"format": "ndbc"},
    "no-header": {"format": "isd_lite"},
    "packed-wind-field": {"format": "isd"},
    "two-header-rows": {"columns": {"time": "what", "wind_speed": "wind_speed 80"}},
    "revised-overlap": {"file": "part-*.csv"},
}


def read_case(case, file=None, **settings):
    file = file or next(path.name for path in (CASES / case).iterdir() if path.name != "expected.csv")
    if file.startswith(("forecasts", "run")):
        return read_forecasts(CASES / case / file, model="gfs", **settings)
    return read_observations(CASES / case / file, **settings)


@pytest.mark.parametrize("case", sorted(folder.name for folder in CASES.iterdir()))
def test_each_form_reads_right(case):
    table, expected = read_case(case, **SETTINGS.get(case, {})), pd.read_csv(CASES / case / "expected.csv")
    keys = [column for column in expected if column.endswith("time")]
    expected = expected.assign(**{key: pd.to_datetime(expected[key]) for key in keys}).set_index(keys)
    expected = expected.dropna(axis=1, how="all")
    hourly = table.groupby([table[key].dt.ceil("h") for key in keys])[list(expected)].mean()
    if case == "calm-and-flags":
        hourly.loc[hourly.wind_speed.isna(), "wind_direction"] = np.nan
    assert hourly.index.tolist()[: len(expected)] == expected.index.tolist()
    for column, values in expected.items():
        found = hourly[column].iloc[: len(expected)]
        np.testing.assert_allclose((found + 0.5) % 360, (values + 0.5) % 360, atol=2e-3)


@pytest.mark.parametrize(
    ("case", "settings", "fix"),
    [
        ("direction-in-tens", {}, "units=.wind_direction"),
        ("two-digit-year-first", {}, "year_first"),
        ("other-units-unstated", OTHER_COLUMNS, "'psta'.*units=.pressure"),
        ("two-header-rows", {}, "wind_speed 80.*columns"),
        ("zone-in-header", {"timezone": "UTC+2"}, "Unset site.observations.timezone"),
        ("toa5", {}, "WS_Avg.*columns.wind_speed"),
    ],
)
def test_what_a_file_leaves_open_is_refused_with_its_setting(case, settings, fix):
    with pytest.raises(WindexpError, match=fix):
        read_case(case, **settings)


def read(folder, text, **settings):
    (folder / "mast.csv").write_text(text)
    return read_observations(folder / "mast.csv", **settings)


@pytest.mark.parametrize(
    "text",
    [
        "Time zone: UTC-05:00\ntime,wind_speed\n2025-01-01 07:00,5",
        "UTC offset (hrs):\t-5\ntime,wind_speed\n2025-01-01 07:00,5",
        "Time (UTC-5),wind_speed\n2025-01-01 07:00,5",
        "Timestamp [Europe/Paris],wind_speed\n2025-01-01 13:00,5",
        "time,wind_speed\nUTC+1,km/h\n2025-01-01 13:00,18",
        "time,tz,wind_speed\n2025-01-01 13:00,Europe/Paris,5",
        "time,wind_speed\n2025-01-01 13:00 CET,5",
        "time,wind_speed\n2025-01-01 12:00:04,5",
        "time,wind_speed\n2024-12-31 24:00:00.000-12:00,5",
        "time wind_speed\n2025-01-01 12:00   5",
        "time,wind_speed\n2025-01-01 12:00,5,",
        "Year,Month,Day,Hour,wind_speed_kmh\n2025,1,1,12,18",
        "time,wind_speed\nUTC+1,\n2025-01-01 13:00,5",
        "time,wind_speed\n2025-01-01 12:00,18 km/h",
        "time;wind_speed\n2025-01-01 12:00;5;;",
        "Exported 2025-02-01 10:00 UTC+1\ntime,wind_speed\n2025-01-01 12:00,5",
        "datetime,Wind speed (80m)\n1735732800000,5",
    ],
)
def test_what_a_file_states_is_used(tmp_path, text):
    assert read(tmp_path, text).to_numpy().tolist() == [[utc("2025-01-01 12:00"), 5]]


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("Time (local),wind_speed\n2025-01-01 07:00,5", "timezone"),
        ("time,wind_speed\n2025-01-01 07:00 CST,5", "timezone"),
        ("time,wind_speed\n,bft\n2025-01-01 07:00,5", "not a known unit"),
        ("time,wind_mph,wind_gust\n2025-01-01 07:00,5,9", "units=.wind_gust"),
        ("period_start,wind_speed\n2025-01-01 07:00,5", "period_minutes"),
        ("time,wind_speed (10m),wind_speed (80m)\n2025-01-01 07:00,5,7", "columns.wind_speed"),
    ],
)
def test_nothing_is_guessed(tmp_path, text, fix):
    with pytest.raises(WindexpError, match=fix):
        read(tmp_path, text)


def test_a_mark_may_hold_for_one_column(tmp_path):
    table = read(tmp_path, "time,wind_speed,wind_direction\n2025-01-01,9,9", missing={"wind_speed": [9]})
    assert table.wind_speed.isna().all() and table.wind_direction[0] == 9


def test_a_preset_leaves_a_table_in_our_columns_alone():
    table = pd.DataFrame({"time": [utc("2025-01-01")], "wind_speed": [5.0]})
    assert read_observations(table, format="knmi").wind_speed[0] == 5


def test_each_member_keeps_the_hour_that_clocks_repeat(tmp_path):
    rows = [f"2025-10-25 12:00,2025-10-26 0{hour}:00,{member},5" for hour in (1, 2, 2, 3) for member in (0, 1)]
    (tmp_path / "forecasts.csv").write_text("\n".join(["init_time,valid_time,number,wind_speed", *rows]))
    table = read_table(tmp_path, "forecasts", Layout(timezone="Europe/Paris"), None)
    assert table.groupby("member").valid_time.nunique().tolist() == [4, 4]


def test_a_file_is_described_without_its_required_columns():
    found = describe_file(CASES / "uv-observations/observations.csv", "observations", Layout())
    assert (found.columns, found.labels, found.states_timezone) == ({}, ["when", "east", "north"], False)
    found = describe_file(CASES / "zone-in-header/observations.csv", "observations", Layout())
    assert (found.columns["time"], found.units["wind_speed"], found.states_timezone) == ("Time (UTC+1)", "m/s", True)


@pytest.mark.parametrize("names", [("init_time", "lead_hours"), ("time", "step"), ("time", "step", "valid_time")])
def test_a_frames_lead_may_be_a_time_span(names):
    start, lead = utc("2025-01-01"), pd.Timedelta(hours=6)
    runs = pd.DataFrame([dict(zip(names, (start, lead, start + lead), strict=False))]).assign(wind_speed=5.0)
    (row,) = read_forecasts(runs, model="gfs").to_dict("records")
    assert row == {"model": "gfs", "init_time": start, "valid_time": start + lead, "wind_speed": 5}
