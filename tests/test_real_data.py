"""Real files, read in place from ../shared where that folder exists."""

import pytest
from helpers import SHARED, Project, utc

from windexp.data.providers.archive import Archive
from windexp.data.providers.asos import parse_reports
from windexp.data.providers.meteofrance import MeteoFrance
from windexp.data.readers.layout import Layout
from windexp.data.readers.table_files import read_table
from windexp.errors import WindexpError

pytestmark = pytest.mark.skipif(not SHARED.is_dir(), reason="the real data is not here")
FORMATS = SHARED / "formats"


def test_meteofrance(tmp_path):
    def read(station, name):
        archive = Archive(tmp_path, {})
        MeteoFrance(station=station, files=[FORMATS / "meteofrance" / name]).fetch_observations(archive)
        return archive.table("observations").wind_speed

    with pytest.raises(WindexpError, match="No station in these Météo-France files reports wind"):
        read("93050001", "H_93_previous-2020-2024.csv.gz")
    with pytest.raises(WindexpError, match=r"These do: 75107005 .*75114001 .*75116008"):
        read("75106001", "H_75_latest-2025-2026.csv.gz")
    speeds = read("75114001", "H_75_latest-2025-2026.csv.gz")
    assert (speeds.count(), round(speeds.mean(), 3)) == (10444, 3.021)


def test_asos():
    reports = parse_reports((FORMATS / "iem_asos/netherlands.csv").read_text())
    first = reports[reports.station == "EHRD"].iloc[0]
    assert (first.time, first.wind_direction) == (utc("2020-05-23"), 240)
    assert (first.wind_speed, first.temperature) == pytest.approx((7.202, 14), abs=1e-3)
    assert reports.station.nunique() > 5 and (reports.time.dt.minute == 0).all()


def test_an_open_meteo_export_that_states_neither_its_units_nor_its_zone():
    file = "open_meteo/gfs_previous_runs_kmh.csv"
    with pytest.raises(WindexpError, match=r"site\.forecasts\.timezone.*site\.forecasts\.units"):
        read_table(FORMATS, "forecasts", Layout(file=file), None)
    first = read_table(FORMATS, "forecasts", Layout(file=file, units="km/h", timezone="UTC+1"), None).iloc[0]
    assert (first.init_time, first.valid_time) == (utc("2024-02-18 23:00"), utc("2024-02-19 23:00"))
    assert (first.wind_speed, first.temperature) == pytest.approx((2, 10.3))


@pytest.mark.parametrize(
    ("file", "names", "first"),
    [
        ("dwd_karlsruhe.txt", ("STATIONS_ID", "MESS_DATUM", "F", "D"), ("4177", utc("2021-08-14"), 0.9, 170)),
        (
            "meteoswiss_bernina.csv",
            ("station_abbr", "reference_timestamp", "fkl010h0", "dkl010h0"),
            ("BEH", utc("2025-01-01"), 1.1, 343),
        ),
    ],
)
def test_a_mapping_is_enough(file, names, first):
    columns = dict(zip(("station", "time", "wind_speed", "wind_direction"), names, strict=True))
    table = read_table(FORMATS / "own_csv", "observations", Layout(file=file, columns=columns, missing=[-999]), None)
    assert tuple(table[list(columns)].iloc[0]) == first
    assert table.wind_speed.min() >= 0 and table.time.is_monotonic_increasing


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "faults"),
    [
        ("budva", {("impossible", "ukmo"), ("lead", "dmi")}),
        ("nordic", {("stuck", "6069"), ("spike", "22249"), ("spike", "26258")}),
        ("butte", {("spike", "TSW10"), ("spike", "R26"), ("stuck", "R28")}),
    ],
)
def test_the_known_faults_are_found(tmp_path, name, faults):
    project = Project(tmp_path)
    project.run("inspect", "site=files", f"site.path={SHARED / 'data' / name}", "output=out")
    assert faults <= {(row["kind"], row["subject"]) for row in project.output("inspect.json", "out")["suspicions"]}
