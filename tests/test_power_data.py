"""Power in the readers, the tables, the quality step and `init`, and a turbine's power curve."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import windexp
from windexp import WindexpError
from windexp.data.files import Files
from windexp.data.hours import hour_of, hourly_observations
from windexp.data.power import check_power
from windexp.data.quality.assessment import QualityRules, assess, learn_references
from windexp.data.quality.faults import LAST_HOUR, DateRange
from windexp.data.quality.left_out import LeftOut
from windexp.data.readers.turbine import read_turbine_curve
from windexp.data.simulated.farm import SimulatedFarms
from windexp.data.tables import Tables
from windexp.verification.monitoring import failing_sensors

START = pd.Timestamp("2024-01-01", tz="UTC")
FIRST, CAPACITY = hour_of(START), 20.0
RUNS = pd.DataFrame({"model": "gfs", "init_time": [START], "valid_time": START, "wind_speed": 5.0})


@pytest.fixture(scope="module")
def farm():
    """Seventy days of one farm, without its marks."""
    tables = SimulatedFarms(stations=1, start="2024-01-01", end="2024-03-11").read()
    observations = tables.observations
    unmarked = observations.power + observations.curtailed * np.linspace(0, 3, 7)[observations.index % 7]
    return replace(tables, observations=observations.drop(columns="curtailed").assign(power=unmarked))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    RUNS.to_csv("forecasts.csv", index=False)
    return tmp_path


def write(name, header, *rows):
    """Observations get a time in front of each row."""
    if name.startswith("observations"):
        header, rows = f"time,{header}", [f"2024-01-01 {hour:02d}:00,{row}" for hour, row in enumerate(rows)]
    Path(f"{name}.csv").write_text("\n".join([header, *rows]) + "\n")


def with_power(tables, first, last, power):
    observations = tables.observations.copy()
    observations.loc[first:last, "power"] = power
    return replace(tables, observations=observations)


def judged(tables, **rulings):
    rules = learn_references(tables, QualityRules(target="power", **rulings), 6, FIRST + 35 * 24)
    return assess(tables, rules, 6, 0, reads_observations=True)


def found(quality):
    return [(fault.kind, fault.first - FIRST, fault.last - FIRST) for fault in quality.sensor_faults]


@pytest.mark.parametrize(
    ("label", "columns"),
    [("Power (MW)", {}), ("Active power [kW]", {}), ("POWER_MW", {}), ("P tot (kW)", {"power": "P tot"})],
)
def test_power_is_read_in_its_own_unit(folder, label, columns):
    (folder / "meter.csv").write_text(f"Farm A\n\nTime;{label}\n2024-01-01 01:00;1,5\n2024-01-01 01:10;99\n")
    table = windexp.read_observations("meter.csv", columns=columns, units="km/h", timezone="UTC+1", stamps="start")
    assert table.to_dict("list") == {"time": [START + pd.Timedelta(minutes=m) for m in (10, 20)], "power": [1.5, 99]}


@pytest.mark.parametrize(
    ("header", "rows", "capacity"),
    [
        ("Power (kW)", ["1500"], ("Capacity [MW]", "2")),
        ("wind_speed,Active power [kW]", ["5,1500"], ("capacity_mw", "2")),
        ("power", ["1500 kW"], ("capacity", "2 MW")),
        ("Production (kWh)", ["1500", "3"], ("capacity (MW)", "2")),
        ("power (k W)", ["1.500", '"980,5"'], ("capacity (MW)", "2")),
        ("power", ["1500"], ("capacity (kW)", "2000")),
    ],
)
def test_the_capacity_takes_the_unit_of_the_power(folder, header, rows, capacity):
    write("observations", header, *rows)
    write("stations", *capacity)
    windexp.read_observations("observations.csv").to_parquet("saved.parquet")
    sources = "observations.csv", windexp.read_observations("observations.csv"), "saved.parquet"
    sites = [windexp.Site("farm", source, RUNS, "stations.csv") for source in sources]
    for tables in (Files(path=folder).read(), *(site.tables() for site in sites)):
        assert (tables.observations.power[0], tables.stations.capacity[0]) == (1500, 2000)


def test_a_row_of_units_and_the_capacity_setting(folder):
    (folder / "observations.csv").write_text("time,power,wind_direction\n,kW,\n2024-01-01 01:00,1500,270\n")
    write("stations", "capacity (MW)", "2")
    assert Files(path=folder).read().stations.capacity[0] == 2000
    tables = Files(path=folder, capacity=3000).read()
    assert tables.stations.capacity[0] == 3000
    assert hourly_observations(tables.observations).power.tolist() == [1500]


@pytest.mark.parametrize(
    ("observations", "stations", "message"),
    [
        (["speed", "1"], ["capacity", "2"], "lacks the column wind_speed or power"),
        (["power", "1"], ["capacity", "0"], "capacity=0.*above 0"),
        (["power", "1"], ["capacity", "large"], "capacity=large"),
        (["power (%)", "1"], ["capacity (MW)", "2"], "in % and the capacity in MW"),
        (["power (kW),power (%)", "1,2"], ["capacity", "2"], "power could be"),
        (["power", "980", "1.250"], ["capacity", "2000"], "line 3.*decimal or a thousand"),
        (["power,curtailed", "1,no", "1,maybe"], ["capacity", "2"], "line 3: the curtailed mark 'maybe'"),
        (["wind_speed,power,curtailed", "4,1,0", "4,1,0", "4,1,?"], ["capacity", "2"], "line 4: the curtailed mark"),
    ],
)
def test_what_is_unclear_is_refused(folder, observations, stations, message):
    write("observations", *observations)
    write("stations", *stations)
    with pytest.raises(WindexpError, match=message):
        Files(path=folder).read()


def test_units_are_never_mixed(folder):
    write("observations-1", "power (kW)", "1500")
    write("observations-2", "power (MW)", "1.5")
    with pytest.raises(WindexpError, match="in MW and in kW"):
        windexp.read_observations("observations-*.csv")
    energy = pd.DataFrame({"time": pd.date_range(START, periods=3, freq="10min"), "Production (kWh)": 1.0})
    with pytest.raises(WindexpError, match="energy in kWh, every 10 minutes"):
        windexp.read_observations(energy)


def test_marks_become_floats(folder):
    write("observations", "power,Curtailed,Available", "1,Yes,no", "1,FALSE,1", "1,,", "1,2.5,0", "1,-999,true")
    frame = pd.DataFrame({"time": pd.date_range(START, periods=5, freq="h"), "power": 1})
    frame = frame.assign(curtailed=[True, False, None, 2.5, 0], available=[False, True, True, False, True])
    for source in ("observations.csv", frame):
        table = windexp.read_observations(source).drop(columns=["time", "power"])
        assert table.to_dict("list") == {"curtailed": [1, 0, 0, 2.5, 0], "unavailable": [1, 0, 0, 1, 0]}


def test_beside_wind_and_without_a_capacity_power_is_a_predictor(folder):
    write("observations", "WS,Power (kW),available,curtailed", "5,1500,3,partly", "6,1600,0,no")
    layout = {"columns": {"wind_speed": "WS"}}
    assert list(Files(path=folder, observations=layout).read().observations)[2:] == ["available", "power", "wind_speed"]
    alone = Files(path=folder, observations=layout | {"other_columns": False}).read()
    assert list(alone.observations)[2:] == ["wind_speed"]


def test_check_power_names_the_cause(farm):
    check_power(farm)
    check_power(with_power(farm, 100, 200, 9000.0))
    stations = farm.stations
    for changed, message in (
        ({"observations": farm.observations.rename(columns={"power": "wind_speed"})}, "no power values"),
        ({"stations": stations.drop(columns="capacity")}, "no capacity for farm-00"),
        ({"stations": stations.assign(capacity=np.nan)}, "no capacity"),
        ({"stations": stations.assign(capacity=CAPACITY / 1000)}, "far above its capacity"),
        ({"stations": stations.assign(capacity=CAPACITY * 1000)}, "reaches only"),
    ):
        with pytest.raises(WindexpError, match=message):
            check_power(replace(farm, **changed))
    check_power(with_power(farm, 0, 900, 9000.0), (DateRange.model_validate("2024-01-01/2024-02-10"),))


@pytest.mark.parametrize("share", [0, -0.01, 0.96, 1, 1.03])
def test_a_farm_may_rest_at_either_bound(farm, share):
    if share <= 0:
        runs, (first, last) = farm.forecasts, farm.observations.time[[1000, 1200]]
        calm = runs.wind_speed.mask(runs.valid_time.between(first, last), runs.wind_speed / 3)
        farm = replace(farm, forecasts=runs.assign(wind_speed=calm))
    assert found(judged(with_power(farm, 1000, 1200, share * CAPACITY))) == []


def test_a_farm_may_rest_on_its_own_plateau(farm):
    limited = with_power(farm, 0, None, farm.observations.power.clip(upper=0.75 * CAPACITY))
    assert found(judged(with_power(limited, 1000, 1100, 0.75 * CAPACITY))) == []


def test_a_stuck_meter_is_left_out_once_it_is_known(farm):
    stuck = with_power(farm, 1000, 1100, 8.0)
    stuck = replace(stuck, observations=stuck.observations.assign(wind_speed=3.0))
    quality = judged(stuck)
    assert found(quality) == [("stuck", 1000, 1100)]
    assert "stuck at 40% of its capacity" in LeftOut.of(quality, ["farm-00"], 0, LAST_HOUR).describe()
    missing = [quality.trusted_tables(stuck, FIRST + hour).observations.isna().sum() for hour in (1010, 1011)]
    assert [(counts.power, counts.wind_speed) for counts in missing] == [(0, 0), (101, 0)]
    assert found(judged(stuck, accept=["2024-02-01/.."])) == []


def test_readings_out_of_range(farm):
    in_kilowatts = with_power(farm, 1300, None, 1000 * np.resize([5.0, 7, 6, 0, 0.004, 0], 380))
    quality = judged(with_power(with_power(in_kilowatts, 900, 900, 45.0), 950, 950, -999.0))
    assert found(quality) == [("spike", 900, 900), ("spike", 950, 950), ("out-of-range", 1300, 1679)]
    assert all(fault.known_from == fault.first for fault in quality.sensor_faults)
    text = LeftOut.of(quality, ["farm-00"], 0, LAST_HOUR).describe()
    assert "m/s" not in text
    assert "speed" not in text
    issued = pd.DataFrame({"station": "farm-00", "issue_time": [START + pd.Timedelta(days=60)]})
    assert "check its unit" in failing_sensors(quality, issued.assign(valid_time=issued.issue_time), 30, 0)[0]


def test_a_mark_on_any_reading_holds_for_its_hour_and_raises_no_alarm(farm):
    times = pd.date_range(START + pd.Timedelta(minutes=10), periods=6 * 60, freq="10min")
    rows = pd.DataFrame({"station": "farm-00", "time": times, "power": 6.0})
    rows = rows.assign(curtailed=(rows.index >= 12) & (rows.index % 6 == 1), available=rows.index != 0)
    quality = judged(Tables.checked(rows, farm.forecasts, farm.stations), accept=["2024-01-01/.."])
    assert found(quality) == [("curtailed", 3, 60), ("unavailable", 1, 1)]
    left_out = LeftOut.of(quality, ["farm-00"], 0, LAST_HOUR)
    assert left_out.describe() == "Left out: 58 curtailed hours, 1 unavailable hour."
    issued = pd.DataFrame({"station": ["farm-00"], "issue_time": times[0], "valid_time": times[-1]})
    assert failing_sensors(quality, issued, 30, 0) == []


@pytest.mark.parametrize("seed", range(3))
def test_later_readings_change_no_verdict_on_an_input(farm, seed):
    random = np.random.default_rng(seed)
    for first in random.integers(850, 1600, 12):
        power = farm.observations.power[first : first + random.integers(1, 60)]
        farm = with_power(farm, first, power.index[-1], [1000 * power, 8.0, -999.0][random.integers(3)])
    observations = farm.observations.assign(curtailed=1.0 * (random.random(len(farm.observations)) < 0.05))
    farm = replace(farm, observations=observations, forecasts=farm.forecasts.head(0))
    whole = judged(farm)
    for hour in random.integers(900, 1680, 6):
        earlier = farm.between(START, START + pd.Timedelta(hours=hour))
        then, now = (quality.trusted_tables(earlier, FIRST + hour) for quality in (judged(earlier), whole))
        pd.testing.assert_frame_equal(then.observations, now.observations)


def test_init_asks_a_farm_for_its_capacity_and_not_for_wind(folder):
    write("observations", "Active power [MW]", "1", "2")
    given = {"observations.timezone": "UTC", "observations.stamps": "end", "forecasts.units": "m/s", "delay_hours": 6}
    draft = windexp.SiteDraft("farm", "observations.csv", "forecasts.csv", given)
    assert draft.has_power
    assert list(draft.questions) == ["capacity"]
    assert draft.columns.set_index("taken for").loc["power", "stated unit"] == "MW"
    with pytest.raises(WindexpError, match="capacity"):
        draft.answer("capacity", 0)
    draft.answer("capacity", 20)
    written = yaml.safe_load(draft.write().read_text())
    assert (written["capacity"], written["power_unit"]) == (20, "MW")
    write("stations", "capacity", "20")
    assert not windexp.SiteDraft("other", "observations.csv", "forecasts.csv", given | {"power_unit": "MW"}).questions


def test_a_turbine_curve_from_a_file_a_frame_or_a_mapping(folder):
    (folder / "curve.csv").write_text("V90\nWind speed;Power;Ct\nkm/h;kW;\n90;2000;0,1\n10,8;100;\n43,2;2000;0,8\n")
    frame = pd.DataFrame({"Wind speed (m/s)": [3, 12, 25], "power_kw": [100, 2000, 2000]})
    for source in ("curve.csv", frame, {3: 100, 12: 2000, 25: 2000}):
        power = read_turbine_curve(source).power(np.array([2.9, 7.5, 25, 25.1, np.nan]))
        np.testing.assert_allclose(power, [0, 1050, 2000, 0, np.nan])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "0 row"),
        (["3,0", "25,2"], "2 row"),
        (["3,0", "3,1", "25,2"], "3 m/s stands twice"),
        (["3,-1", "9,1", "25,2"], "negative power"),
        (["3,0", "9,1", "15,2"], "cut-out is not known"),
        (["3,0", "9,", "25,2"], "line 3 lacks"),
    ],
)
def test_a_table_that_is_no_curve_is_refused(folder, rows, message):
    write("curve", "wind_speed,power", *rows)
    with pytest.raises(WindexpError, match=f"curve.csv.*{message}"):
        read_turbine_curve("curve.csv")


@pytest.mark.parametrize("factor", [0, 0.001])
def test_a_farm_that_rests_through_forecast_wind_is_no_input_but_stays_a_target(farm, factor):
    assert "idle" not in [kind for kind, *_ in found(judged(farm))]
    dead = with_power(farm, 1000, 1300, farm.observations.power.loc[1000:1300] * factor)
    quality = judged(dead)
    (fault,) = (fault for fault in quality.sensor_faults if fault.kind == "idle")
    first, last = (hour_of(dead.observations.time[row]) for row in (1000, 1300))
    assert first - 24 < fault.first <= first and last <= fault.last < last + 24
    assert first + 17 <= fault.known_from < first + 96
    assert quality.faulty_readings().empty
    assert "idle readings as inputs only" in LeftOut.of(quality, [fault.station], 0, LAST_HOUR).sentence()
    assert not found(judged(dead, accept=["2024-02-01/.."]))
