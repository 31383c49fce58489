import json
import shutil

import pandas as pd
import pytest
from helpers import utc
from hypothesis import given
from hypothesis import strategies as st

import windexp
from windexp.data.files import Files
from windexp.data.readers.cells import parse_numbers, parse_times
from windexp.data.readers.layout import Layout
from windexp.data.readers.previous_runs import from_json
from windexp.errors import WindexpError

CLEAN = "station,time,wind_speed,pressure\n007,2025-01-12 23:00,3.5,1013.2\n007,2025-01-13 00:00,,998.0\n"


def read(folder, observations, **layout):
    (folder / "observations.csv").write_bytes(observations.encode() if isinstance(observations, str) else observations)
    (folder / "forecasts.csv").write_text(
        "station,model,init_time,valid_time,wind_speed\n007,a,2025-01-12,2025-01-13,4"
    )
    (folder / "stations.csv").write_text("station,latitude,longitude\n007,45,4\n")
    return Files(path=folder, observations=layout).read().observations


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.encode("utf-16"),
        "\N{BYTE ORDER MARK}" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "Mast 7, hourly\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
        CLEAN.replace("station,time,wind_speed", "Station,TIME,Wind Speed"),
        CLEAN.replace("2025-01-12", "12.01.2025").replace("2025-01-13", "13.01.2025"),
        CLEAN.replace("2025-01-12 23:00", "1/12/2025 11:00 PM").replace("2025-01-13 00:00", "1/13/2025 12:00 AM"),
        CLEAN.replace("2025-01-12 23:00", "2025011223").replace("2025-01-13 00:00", "2025011300"),
        CLEAN.replace("2025-01-13 00:00", "2025-01-12 24:00"),
        CLEAN.replace("2025-01-13 00:00", "2025-01-13T01:00+01:00"),
        CLEAN.replace("2025-01-13 00:00", "2025-01-13 01:00 UTC+1"),
        CLEAN.replace(",,", ",N/A,"),
        CLEAN.replace("1013.2", '"1,013.2"'),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("wind_speed", "Wind speed [km/h]").replace("3.5", "12.6"),
        CLEAN.replace("station,", "day,station,").replace("007,", "13.01.2025,007,"),
        CLEAN.replace("time,", "Date,Time,").replace(" ", ","),
        CLEAN.replace("station,", "").replace("007,", ""),
    ],
)
def test_files_as_people_save_them_read_alike(tmp_path, text):
    table = read(tmp_path, text)
    assert table.station.tolist() == ["007", "007"]
    assert table.time.tolist() == [utc("2025-01-12 23:00"), utc("2025-01-13")]
    assert table.wind_speed.fillna(-1).tolist() == [3.5, -1]
    assert table.pressure.tolist() == [1013.2, 998]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("2025-01-12", "01/02/2025").replace("2025-01-13", "02/02/2025"), "line 2.*date_order"),
        (CLEAN.replace("3.5", "gale"), "line 2: the wind_speed 'gale' is not a number"),
        (CLEAN.replace("1013.2", '"1,013"'), "may be a decimal or a thousand"),
        (CLEAN.replace("2025-01-13 00:00", "45670.0"), "line 3: the time"),
        (CLEAN.replace("3.5", "3,5"), "Expected 4 fields in line 2"),
        (CLEAN.replace("pressure", "wind_speed"), "stands twice"),
        (CLEAN.replace("wind_speed", "wind_speed (bft)"), "'bft' is not a known unit"),
        (CLEAN.replace("2025-", "25-"), "year first or last"),
        ("", "no line names the columns"),
    ],
)
def test_what_is_unclear_is_named(tmp_path, text, message):
    with pytest.raises(WindexpError, match=f"observations.csv.*{message}"):
        read(tmp_path, text)


def test_a_missing_or_doubled_table_is_named(tmp_path):
    with pytest.raises(WindexpError, match=r"no observations\.parquet or observations\.csv"):
        Files(path=tmp_path).read()
    read(tmp_path, CLEAN).to_parquet(tmp_path / "observations.parquet")
    with pytest.raises(WindexpError, match="Keep only one"):
        Files(path=tmp_path).read()


@given(
    st.lists(st.integers(0, 50 * 365 * 24 * 60), min_size=1, max_size=5),
    st.sampled_from(
        ["%Y-%m-%dT%H:%MZ", "%Y/%m/%d %H:%M:%S", "%d.%m.%Y %H:%M", "%d/%m/%y %H:%M", "%Y%m%d%H%M", "%d %b %Y %H:%M"]
    ),
)
def test_times_survive_any_spelling(minutes, spelling):
    times = pd.Series(utc("1990-01-01") + pd.to_timedelta(minutes, unit="min"), name="time")
    assert parse_times(times.dt.strftime(spelling), "day_first").tolist() == times.tolist()


@given(
    st.lists(st.integers(-(10**7), 10**7), min_size=1, max_size=5), st.sampled_from([",.", ".,", " ,"]), st.booleans()
)
def test_numbers_survive_any_spelling(cents, marks, grouped):
    text = [format(n / 100, ",.2f" if grouped else ".2f").translate(str.maketrans(",.", marks)) for n in cents]
    assert parse_numbers(pd.Series(text, name="pressure")).tolist() == [n / 100 for n in cents]


def test_a_mapping_reads_a_loggers_own_columns_units_and_marks(tmp_path):
    text = (
        "Stamp;Avg;Dir;Battery\n01.02.2025 10:10;10;NNE;12,1\n01.02.2025 10:20;-999;X;12,0\n01.02.2025 "
        "10:30;0;calm;12\n"
    )
    columns = {"time": "Stamp", "wind_speed": "Avg", "wind_direction": "Dir"}
    table = read(
        tmp_path, text, columns=columns, units="kt", timezone="UTC+1", date_order="day_first", missing=[-999, "X"]
    )
    assert list(table) == ["station", "time", "battery", "wind_direction", "wind_speed"]
    assert table.time[0] == utc("2025-02-01 09:10")
    assert table.wind_speed.fillna(-1).tolist() == pytest.approx([5.144, -1, 0], abs=1e-3)
    assert table.wind_direction.fillna(-1).tolist() == [22.5, -1, -1]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("day", ["2025-03-29", "2025-10-25"])
def test_clock_changes_are_ordinary(tmp_path, day, order):
    times = pd.date_range(day, periods=300, freq="10min", tz="UTC")
    rows = [f"{time:%Y-%m-%d %H:%M},{index / 10}" for index, time in enumerate(times.tz_convert("Europe/Paris"))]
    table = read(tmp_path, "\n".join(["time,wind_speed", *rows[::order]]), timezone="Europe/Paris")
    assert table.time.tolist() == times.tolist()
    assert table.wind_speed.is_monotonic_increasing


def test_an_hour_that_clocks_skip_is_refused_and_a_lone_repeated_one_left_out(tmp_path):
    with pytest.raises(WindexpError, match="does not exist in Europe/Paris"):
        read(tmp_path, "time,wind_speed\n2025-03-30 02:00,1", timezone="Europe/Paris")
    assert len(read(tmp_path, "time,wind_speed\n2025-10-26 01:00,1\n2025-10-26 02:00,1", timezone="Europe/Paris")) == 1


EXPORT = """latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation
45.0,4.0,400.0,7200,Europe/Paris,GMT+2

time,wind_speed_10m (km/h),wind_speed_10m_previous_day2 (km/h),wind_speed_100m_previous_day2 (km/h)
2025-01-13T02:00,99.0,18.0,36.0
2025-01-13T03:00,99.0,NaN,NaN
"""
HOURLY = {"time": ["2025-01-13T02:00"], "wind_speed_10m_previous_day2": [18.0], "wind_speed_100m_previous_day2": [36.0]}
ANSWER = json.dumps({"utc_offset_seconds": 7200, "hourly_units": dict.fromkeys(HOURLY, "km/h"), "hourly": HOURLY})


@pytest.mark.parametrize(("height", "speed"), [(None, 5), (80, 10)])
@pytest.mark.parametrize(("name", "text"), [("gfs.csv", EXPORT), ("gfs.json", ANSWER)])
def test_open_meteo_exports_give_their_own_units_and_offset(tmp_path, name, text, height, speed):
    read(tmp_path, CLEAN)
    (tmp_path / name).write_text(text)
    (row,) = Files(path=tmp_path, height=height, forecasts={"file": name}).read().forecasts.itertuples()
    assert (row.station, row.model, row.init_time, row.valid_time) == (
        "007",
        "gfs",
        utc("2025-01-11"),
        utc("2025-01-13"),
    )
    assert row.wind_speed == speed


@pytest.mark.parametrize(("height", "speed"), [("80", 10), ("", 5), ("-999", 5)])
def test_the_stations_height_chooses_the_wind_level_of_an_export(tmp_path, height, speed):
    read(tmp_path, CLEAN)
    highest_first = json.loads(ANSWER) | {"hourly": dict(reversed(HOURLY.items()))}
    (tmp_path / "gfs.json").write_text(json.dumps(highest_first))
    (tmp_path / "stations.csv").write_text(f"station,height\n007,{height}\n")
    site = windexp.Site("mast", *(tmp_path / name for name in ("observations.csv", "gfs.json", "stations.csv")))
    for source in (Files(path=tmp_path, forecasts={"file": "gfs.json"}), site.settings.source):
        assert source.read().forecasts.wind_speed.item() == speed


def test_an_empty_wind_level_is_not_filled_from_another_height():
    answer = json.loads(ANSWER)
    answer["hourly"]["wind_speed_100m_previous_day2"] = [None]
    assert from_json(answer, "gfs", 100).empty


def test_a_run_in_local_time_keeps_its_repeated_hour(tmp_path):
    read(tmp_path, CLEAN)
    rows = [f"a,2025-10-25 12:00,2025-10-26 0{hour}:00,{speed},90" for speed, hour in enumerate((1, 2, 2, 3))]
    (tmp_path / "forecasts.csv").write_text(
        "\n".join(["model,init_time,valid_time,wind_speed,wind_gust_direction", *rows])
    )
    table = Files(path=tmp_path, forecasts={"timezone": "Europe/Paris", "units": "km/h"}).read().forecasts
    assert table.valid_time.dt.hour.tolist() == [23, 0, 1, 2]
    assert table.wind_speed.is_monotonic_increasing and (table.wind_gust_direction == 90).all()


def test_forecasts_may_give_a_lead_in_place_of_the_valid_time(tmp_path):
    read(tmp_path, CLEAN)
    clean = Files(path=tmp_path).read().forecasts
    file, layout = tmp_path / "forecasts.csv", {"columns": {"lead_hours": "Step (h)"}, "model": "a"}
    file.write_text("init_time,Step (h),wind_speed\n2025-01-12,24,4")
    pd.testing.assert_frame_equal(Files(path=tmp_path, forecasts=layout).read().forecasts, clean)
    file.write_text("init_time,Step (h),wind_speed\n2025-01-12,,4")
    with pytest.raises(WindexpError, match="line 2 has no usable lead_hours"):
        Files(path=tmp_path, forecasts=layout).read()


@pytest.mark.slow
def test_a_model_reads_a_file_at_the_level_that_its_frame_was_read_at(tmp_path, empty_store, tables):
    export = tmp_path / "gfs.json"
    export.write_text(ANSWER)
    level = windexp.read_forecasts(export, height=80).attrs
    runs = tables.forecasts.copy()
    runs.attrs = level
    store = f"sqlite:///{shutil.copy(empty_store, tmp_path)}"
    site = windexp.Site("mast", tables.observations, runs, delay_hours=6, store=store)
    study = windexp.Study(site, horizons=[24])
    study.train(["raw"])
    study.select()
    assert windexp.load(site)._table("forecasts", export, Layout(), None, []).wind_speed.item() == 10
