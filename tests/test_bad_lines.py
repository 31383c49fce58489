"""One bad line or reading costs only itself, and a file that is wrong throughout is still refused."""

import csv
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import LIGHT

from windexp.data.files import Files
from windexp.data.hours import hourly_observations
from windexp.errors import WindexpError

TIMES = pd.date_range("2025-01-01 01:00", periods=3000, freq="h", tz="UTC")
RUNS = (TIMES - pd.Timedelta(days=1)).floor("D")
SPEEDS = np.round(5 + 3 * np.sin(np.arange(len(TIMES)) / 7), 1)
TABLES = {
    "observations": pd.DataFrame({"station": "mast", "time": TIMES, "wind_speed": SPEEDS}),
    "forecasts": pd.DataFrame(
        {"station": "mast", "model": "gfs", "init_time": RUNS, "valid_time": TIMES, "wind_speed": SPEEDS}
    ),
}
OBSERVATIONS, FORECASTS = TABLES.values()


def read(folder, listed=True, **changed):
    for name, table in (TABLES | changed).items():
        (folder / f"{name}.csv").write_bytes(table if isinstance(table, bytes) else table.to_csv(index=False).encode())
    if listed:
        (folder / "stations.csv").write_text("station\nmast\n")
    return Files(path=folder).read()


def assert_only_skipped(tables, rows):
    assert sum(omission.rows for omission in tables.omissions) == rows
    assert tables.stations.station.tolist() == ["mast"]
    for name, clean in TABLES.items():
        pd.testing.assert_frame_equal(getattr(tables, name), clean, check_dtype=False)


DAMAGE = {
    "power cut": lambda line: b"\0" * 200_000,
    "NULs first": lambda line: b"\0" * 4096 + line,
    "endless": lambda line: b"x" * 200_000,
    "restart": lambda line: b"ma" + line,
    "no station": lambda line: line.replace(b"mast", b"ERR"),
    "bad byte": lambda line: line[:-2] + b"\xff" + line[-2:],
    "half a line and a bad byte": lambda line: line[:12] + b"\xff",
    "open quote": lambda line: b'"ma',
    "past": lambda line: line.replace(b"2025", b"1900"),
    "near past": lambda line: line.replace(b"2025", b"2005"),
    "future": lambda line: line.replace(b"2025", b"2106"),
    "far future": lambda line: line.replace(b"2025", b"9999"),
    "one year wrong": lambda line: line.replace(b"2025", b"1970", 1),
    "no century": lambda line: line.replace(b"2025", b"25", 1),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize(("position", "quoting"), [(1, csv.QUOTE_MINIMAL), (900, csv.QUOTE_ALL), (3001, 0)])
def test_one_bad_line_is_skipped_and_counted(tmp_path, name, damage, position, quoting):
    lines = TABLES[name].to_csv(index=False, quoting=quoting).encode().splitlines()
    lines.insert(position, DAMAGE[damage](lines[500]))
    assert_only_skipped(read(tmp_path, **{name: b"\n".join(lines)}), 1)


def test_two_open_quotes_do_not_swallow_the_lines_between_them(tmp_path):
    lines = OBSERVATIONS.to_csv(index=False).encode().splitlines()
    text = b"\n".join([*lines[:50], b'"ma', *lines[50:60], b'"', *lines[60:]])
    assert_only_skipped(read(tmp_path, observations=text), 2)


def test_quoted_line_breaks_and_inch_marks_are_no_damage(tmp_path):
    text = OBSERVATIONS.assign(note='iced,\n"cleared"\nby hand').to_csv(index=False)
    assert_only_skipped(read(tmp_path, observations=text.encode()), 0)
    text = OBSERVATIONS.assign(note="pipe").to_csv(index=False).replace("pipe", 'a 2" pipe')
    assert_only_skipped(read(tmp_path, observations=text.encode()), 0)


@pytest.mark.parametrize("listed", [True, False])
def test_stray_names_become_neither_stations_nor_weather_models(tmp_path, listed):
    observations = pd.concat([OBSERVATIONS, OBSERVATIONS[::150].assign(station="ERR")])
    forecasts = pd.concat([FORECASTS, FORECASTS[:1].assign(model="gfgfs")]).drop(columns="station")
    assert_only_skipped(read(tmp_path, listed, observations=observations, forecasts=forecasts), 21)


@pytest.mark.parametrize("rows", [24, 3000])
def test_an_unlisted_station_with_a_record_is_refused(tmp_path, rows):
    with pytest.raises(WindexpError, match="stations table lacks: quay"):
        read(tmp_path, observations=pd.concat([OBSERVATIONS, OBSERVATIONS[:rows].assign(station="quay")]))


def test_a_feed_that_resumes_after_years_is_kept(tmp_path):
    later = pd.Timedelta(days=1000)
    observations = pd.concat([OBSERVATIONS, OBSERVATIONS[:1].assign(time=TIMES[0] + later)])
    run = FORECASTS[:20].assign(init_time=RUNS[0] + later, valid_time=TIMES[:20] + later)
    assert not read(tmp_path, observations=observations, forecasts=pd.concat([FORECASTS, run])).omissions


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace("mast", "\0mast").encode(), "line 2 holds NUL"),
        (lambda text: text.replace("mast", '"mast').encode(), "line 2 has a quote"),
        (lambda text: text.replace("2025-01", "1900-01").encode(), "mistyped year"),
    ],
)
def test_a_file_that_is_wrong_throughout_is_refused(tmp_path, change, message):
    with pytest.raises(WindexpError, match=message):
        read(tmp_path, observations=change(OBSERVATIONS.to_csv(index=False)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_no_damage(tmp_path, encoding):
    tables = {name: table.assign(station="mât").to_csv(index=False).encode(encoding) for name, table in TABLES.items()}
    tables = read(tmp_path, listed=False, **tables)
    assert tables.stations.station.tolist() == ["mât"] and not tables.omissions


def ten_minute_logger(speeds):
    times = pd.date_range("2025-01-01 00:10", periods=len(speeds), freq="10min", tz="UTC")
    return pd.DataFrame({"station": "mast", "time": times, "wind_speed": speeds, "wind_gust": np.multiply(speeds, 1.4)})


def test_spikes_are_dropped_before_the_hourly_mean(tmp_path):
    clean = np.repeat(SPEEDS[:500], 6)
    spiked = np.random.default_rng(0).random(len(clean)) < 0.02
    tables = read(tmp_path, observations=ten_minute_logger(np.where(spiked, 60, clean)))
    hourly = hourly_observations(tables.observations)
    np.testing.assert_allclose(hourly.wind_speed, SPEEDS[:500])
    np.testing.assert_allclose(hourly.wind_gust, 1.4 * SPEEDS[:500])
    assert [(omission.kind, omission.rows) for omission in tables.omissions] == [("spike", spiked.sum())]


@pytest.mark.parametrize(
    ("hour", "spikes"),
    [
        ([3, 4, 19, 6, 4, 3], 0),
        ([3, 3, 3, 3, 15, 28], 0),
        ([3, 3, 3, 26, 28, 27], 0),
        ([30, 28, 55, 33, 31, 29], 0),
        ([3, 3, 3, 3, 3, 60], 1),
        ([3, 35, 3, 80, 3, 3], 2),
    ],
)
@pytest.mark.parametrize("later", [[], [3] * 6, [60] * 6])
def test_squalls_stay_and_later_hours_have_no_say(tmp_path, hour, spikes, later):
    tables = read(tmp_path, observations=ten_minute_logger(hour + later))
    assert tables.observations.wind_speed.isna().sum() == spikes


@pytest.mark.parametrize(
    ("model", "lead", "delays"),
    [("icon", 48, [14]), ("mine", 48, [20]), ("icon", 24, [14]), ("plain", 24, []), ("icon", 6, []), ("icon", 0, [])],
)
def test_previous_runs_of_one_lead_have_a_least_delay(tmp_path, model, lead, delays):
    forecasts = FORECASTS.assign(model=model, init_time=TIMES - pd.Timedelta(hours=lead))
    assert list(read(tmp_path, forecasts=forecasts).least_delays.values()) == delays


def test_neither_a_bad_row_nor_sampling_hides_previous_runs(tmp_path, monkeypatch):
    forecasts = FORECASTS.assign(init_time=TIMES - pd.Timedelta(hours=48))
    forecasts.loc[0, "init_time"] -= pd.Timedelta(hours=1)
    monkeypatch.setattr("windexp.data.publication.SAMPLED_ROWS", 2000)
    assert read(tmp_path, forecasts=forecasts).least_delays == {"gfs": 14}


MODEL = """
import importlib
from pathlib import Path
from windexp.models.baselines import Baseline

class Scaled(Baseline):
    def point(self, inputs, target):
        return {factor} * inputs.raw(target)
"""
STUDY = ["study", "--config-dir", "conf", *LIGHT, "model=scaled", "evaluate=false", "selection.blends=false"]


@pytest.fixture
def write_model(project, monkeypatch):
    def write(factor):
        (project.folder / "conf/model").mkdir(parents=True)
        (project.folder / "conf/model/scaled.yaml").write_text("_target_: scaled.Scaled\nname: scaled\nrole: baseline")
        (project.folder / "scaled.py").write_text(MODEL.format(factor=factor))
        (project.folder / "scaled_factors.py").write_text("K = 0.9")
        (project.folder / "k.txt").write_text("0.9")
        monkeypatch.syspath_prepend(project.folder)

    yield write
    for module in ("scaled", "scaled_factors"):
        sys.modules.pop(module, None)


@pytest.mark.slow
def test_a_module_that_is_imported_by_name_is_carried(project, write_model):
    write_model('importlib.import_module("scaled_factors").K * __import__("scaled_factors").K * __import__("math").e')
    project.run(*STUDY)
    for file in project.folder.glob("scaled*.py"):
        file.unlink()
    assert "forecast" in project.python(f"""
import mlflow
mlflow.set_tracking_uri("{project.uri}")
model = mlflow.pyfunc.load_model("models:/windexp-mast/1")
print("forecast", model.predict(model.input_example).wind_speed.sum())
""")


@pytest.mark.parametrize(
    ("factor", "cause"),
    [
        ('float((Path(__file__).parent / "k.txt").read_text())', "No such file or directory: 'k.txt'"),
        ('importlib.import_module("scaled_" + "factors").K', "cannot tell which code to carry"),
    ],
)
def test_a_class_that_cannot_run_alone_is_not_registered(project, write_model, factor, cause):
    write_model(factor)
    assert cause in project.refused(*STUDY)
