"""The quality step on the simulated site: what it finds, when it knows, and what a fault then costs."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import SHARED, small_job, utc
from hypothesis import given, settings
from hypothesis import strategies as st
from tampering import published_later, tampered

from windexp.data.files import Files
from windexp.data.hours import hour_of
from windexp.data.quality.assessment import QualityRules, learn_references
from windexp.data.quality.faults import DateRange, merged
from windexp.data.simulated.weather import Simulated
from windexp.errors import WindexpError
from windexp.samples.asof import AsOf, Schema
from windexp.samples.dataset import Dataset, observed_table
from windexp.samples.history import History, fading_sum
from windexp.samples.inputs import Inputs
from windexp.samples.rows import Rows
from windexp.samples.split import Split
from windexp.selection.fitting import fit_job
from windexp.selection.ranking import group_seeds, rank
from windexp.selection.refitting import refit_and_calibrate
from windexp.settings import CalibrationSettings, SelectionSettings
from windexp.verification.faults import disagreements

SPLIT = Split(
    validation_start="2024-05-01", calibration_start="2024-06-01", test_start="2024-07-01", test_end="2024-11-01"
)
START, REPAIR = utc("2024-08-10 05:00"), utc("2024-09-10")
ISSUE = utc("2024-09-20 08:00")
ALL_MODELS = ["sim_a", "sim_b", "sim_c", "sim_d"]
SENSOR_FAULTS = {
    "zeros": lambda s: 0 * s,
    "zeros with gaps": lambda s: (0 * s).mask(s.index % 24 == 0),
    "flicker": lambda s: 0 * s + 0.1 * (s.index % 2),
    "zeros with blips": lambda s: 0 * s + 2.0 * (s.index % 20 == 0),
    "last value": lambda s: 0 * s + 4.2 + 0.05 * (s.index % 3),
    "coarse flicker": lambda s: 0 * s + np.random.default_rng(0).choice([0, 1.03], len(s)),
    "noise": lambda s: 0 * s + np.random.default_rng(0).uniform(3, 5, len(s)),
    "knots": lambda s: 1.944 * s,
    "km/h": lambda s: 3.6 * s,
}


@pytest.fixture(scope="module")
def tables():
    return Simulated(end="2024-11-01").read()


def history_of(tables, until=SPLIT.validation_start, delay=6):
    rules = learn_references(tables, QualityRules(), delay, hour_of(until))
    return History(AsOf(tables, Schema.of(tables, delay, 0, quality=rules)))


@pytest.fixture(scope="module")
def predictor(tables):
    dataset, job = Dataset(history_of(tables), SPLIT), small_job("model=ridge", "horizon.hours=[24,48]")
    observed = observed_table(dataset.samples("validation", [24, 48]))
    ranking = rank(group_seeds([(job, fit_job(dataset, job))]), observed, SelectionSettings(metric="mae", blends=False))
    return refit_and_calibrate(dataset, ranking, CalibrationSettings(adaptive=True, window_days=45), simulated=True)


def with_sensor(tables, change, start=START, end=REPAIR):
    rows = tables.observations.copy()
    faulty = rows.time.between(start, end)
    rows.loc[faulty, "wind_speed"] = change(rows.wind_speed[faulty])
    return replace(tables, observations=rows)


def with_runs(tables, change, which):
    rows = tables.forecasts
    return replace(tables, forecasts=rows.assign(wind_speed=rows.wind_speed.mask(which(rows), change)))


def forecast(predictor, tables, times):
    issues = tables.stations[["station"]].merge(pd.DataFrame({"issue_time": times}), how="cross")
    return predictor.forecast(tables.observations, tables.forecasts, issues, [24, 48])


def scores(predictor, given, truth, start, end):
    table = forecast(predictor, given, pd.date_range(start, end, freq="5h")).predictions["selected"]
    observed = table.valid_time.map(truth.observations.set_index("time").wind_speed)
    covered = observed.between(table.wind_speed_q10, table.wind_speed_q90)[observed.notna()]
    return (table.wind_speed - observed).abs().mean(), covered.mean()


@pytest.mark.parametrize("fault", SENSOR_FAULTS)
def test_a_broken_sensor_costs_little_more_than_an_absent_one_and_is_named(predictor, tables, fault):
    broken, absent = with_sensor(tables, SENSOR_FAULTS[fault]), with_sensor(tables, lambda s: s * np.nan)
    for period in ((START, REPAIR), (REPAIR, REPAIR + pd.Timedelta(days=21))):
        (error, coverage), (least_error, usual_coverage) = (
            scores(predictor, t, tables, *period) for t in (broken, absent)
        )
        assert error < 1.1 * least_error and abs(coverage - usual_coverage) < 0.06
    notes = forecast(predictor, broken, [START + pd.Timedelta(days=7)]).notes
    assert "The station simulated-0-0 " in notes[0] and "readings are left out" in notes[0]


@settings(max_examples=12)
@given(hours=st.integers(0, 24 * 36), fault=st.sampled_from(list(SENSOR_FAULTS)))
def test_no_verdict_on_an_input_looks_ahead(predictor, tables, hours, fault):
    issue, schema = START + pd.Timedelta(hours=hours), predictor.tables
    broken = with_sensor(tables, SENSOR_FAULTS[fault])
    broken = with_runs(
        broken, lambda s: 3.6 * s, lambda rows: rows.init_time.between("2024-08-20T00:00Z", "2024-08-22T00:00Z")
    )
    changed = tampered(broken, published_later(broken, schema, issue), hours)
    rows = Rows.product(np.array([0]), np.array([hour_of(issue)]), [24])
    histories = [History(AsOf(given, schema, hour_of(issue))) for given in (broken, changed)]
    before, after = (Inputs(history, rows) for history in histories)
    pd.testing.assert_frame_equal(*(pd.DataFrame(inputs.past | inputs.future) for inputs in (before, after)), atol=1e-5)
    np.testing.assert_array_equal(before.windows.arrays()[0], after.windows.arrays()[0])
    pd.testing.assert_frame_equal(
        *(predictor.predict(history, rows, ["selected"])["selected"] for history in histories)
    )


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 12)), min_size=1, max_size=30))
def test_a_value_leaves_a_fading_sum_after_its_lifetime(pairs):
    values, lifetime = np.array(pairs).T
    age = np.arange(len(values))[:, None] - np.arange(len(values))
    expected = (values * 0.5 ** (age / 3) * ((age >= 0) & (age < np.minimum(lifetime, 8)))).sum(axis=1)
    assert fading_sum(values[None, :, None].astype(float), 3, 8, lifetime[None]).ravel() == pytest.approx(
        expected, abs=1e-5
    )


def test_calms_that_are_usual_at_a_site_stay(tables):
    rows = tables.observations
    calm = (rows.time - rows.time.min()) // pd.Timedelta(hours=1) % 200 < 30
    sheltered = replace(tables, observations=rows.assign(wind_speed=rows.wind_speed.mask(calm, 0)))
    assert history_of(sheltered).asof.quality.faulty_readings().empty
    dead = with_sensor(sheltered, SENSOR_FAULTS["zeros"])
    assert len(history_of(dead).asof.quality.faulty_readings()) > 24 * 28


def test_a_spike_is_no_input_and_no_target_but_a_sudden_storm_is_a_target(tables):
    spike = with_sensor(tables, lambda s: s + 30, ISSUE, ISSUE)
    storm = with_sensor(tables, lambda s: s + 30, ISSUE, ISSUE + pd.Timedelta(hours=9))
    station, hour = np.array([0]), np.array([hour_of(ISSUE)])
    for given_tables, is_target in ((spike, False), (storm, True)):
        asof = history_of(given_tables).asof
        assert (asof.truth("wind_speed", station, hour)[0] > 30) == is_target
        assert asof.observed(station, hour)[0, asof.observed_variables.index("wind_speed")] < 15


@pytest.mark.parametrize(
    ("change", "models"),
    [
        (lambda s: 3.6 * s, ["sim_a"]),
        (lambda s: 3.6 * s, ALL_MODELS),
        (lambda s: 1.944 * s, ALL_MODELS),
        (lambda s: s / 3.6, ALL_MODELS),
        (lambda s: 0 * s, ["sim_a"]),
        (lambda s: 0 * s + 9.9, ALL_MODELS),
    ],
)
def test_a_bad_run_is_left_out_and_named(predictor, tables, change, models):
    def newest(rows):
        return (rows.init_time == ISSUE.floor("D")) & rows.model.isin(models)

    result = forecast(predictor, with_runs(tables, change, newest), [ISSUE])
    without = forecast(predictor, replace(tables, forecasts=tables.forecasts[~newest(tables.forecasts)]), [ISSUE])
    pd.testing.assert_frame_equal(result.predictions["selected"], without.predictions["selected"])
    assert "sim_a has 1 bad run, left out" in result.notes[0] and result.left_out.runs["sim_a"] == 1


@pytest.mark.parametrize("since", ["2024-09-05", "2024-01-01"])
def test_a_forecast_fails_when_no_trusted_run_is_left_and_works_again_after_the_repair(predictor, tables, since):
    spoiled = with_runs(tables, lambda s: 3.6 * s, lambda rows: rows.init_time.between(utc(since), ISSUE))
    with pytest.raises(WindexpError, match="No trusted run is left"):
        forecast(predictor, spoiled, [ISSUE])
    assert len(forecast(predictor, spoiled, [ISSUE + pd.Timedelta(days=1)]).predictions["selected"]) == 2
    assert not forecast(predictor.with_rulings({"accept": [f"{since}/.."]}), spoiled, [ISSUE]).left_out.runs


@pytest.mark.parametrize("announced_days", [0, 9])
def test_a_storm_passes_whether_or_not_earlier_runs_saw_it(predictor, tables, announced_days):
    def in_storm(rows):
        is_new = rows.init_time >= ISSUE.floor("D") - pd.Timedelta(days=announced_days)
        return is_new & rows.valid_time.between(ISSUE + pd.Timedelta(hours=12), ISSUE + pd.Timedelta(hours=42))

    result = forecast(predictor, with_runs(tables, lambda s: s + 20, in_storm), [ISSUE])
    calm = forecast(predictor, tables, [ISSUE]).predictions["selected"].iloc[0]
    assert not result.left_out.runs and result.predictions["selected"].wind_speed[0] > max(10, calm.wind_speed_q99)


def lead_of(rows):
    return (rows.valid_time - rows.init_time) / pd.Timedelta(hours=1)


def is_newest(rows):
    return (rows.init_time == ISSUE.floor("D")) & (rows.model == "sim_a")


@pytest.mark.parametrize(
    ("change", "leads", "reason"),
    [
        (lambda s: 3.6 * s, (36, 999), "from about lead"),
        (lambda s: 3.6 * s, (0, 48), "up to about lead"),
        (lambda s: 0 * s + 9, (36, 999), "partly filled"),
        (lambda s: 0 * s, (27, 45), "partly filled"),
        (lambda s: 0 * s + 60, (36, 36), "jumps to 60.0 m/s"),
    ],
)
def test_a_partly_bad_run_is_left_out_and_no_sensor_is_blamed(tables, change, leads, reason):
    spoiled = with_runs(tables, change, lambda rows: is_newest(rows) & lead_of(rows).between(*leads))
    sound, quality = (history_of(given).asof.quality for given in (tables, spoiled))
    (run,) = set(quality.bad_runs) - set(sound.bad_runs)
    assert (run.model, run.init_time) == ("sim_a", ISSUE.floor("D")) and reason in run.reason
    assert len(quality.sensor_faults) == len(sound.sensor_faults)


def test_an_old_run_with_a_new_stamp_is_left_out(predictor, tables):
    rows = tables.forecasts.copy()
    old = is_newest(rows.assign(init_time=rows.init_time + pd.Timedelta(days=2)))
    rows.loc[is_newest(rows), "wind_speed"] = rows.wind_speed[old].to_numpy()
    assert "is a copy of an earlier run" in forecast(predictor, replace(tables, forecasts=rows), [ISSUE]).notes[0]


def test_runs_in_whole_numbers_are_not_taken_for_filled(tables):
    rounded = with_runs(tables, np.round, lambda rows: rows.wind_speed > 0)
    assert not [run for run in history_of(rounded).asof.quality.bad_runs if "partly" in run.reason]


def test_the_last_days_of_a_run_before_an_outage_do_not_judge_the_sensor(tables):
    def lull(rows):
        return (rows.init_time == START.floor("D")) & (lead_of(rows) > 54)

    rows = with_runs(tables, lambda s: s / 8, lull).forecasts
    outage = rows.init_time.between(START, START + pd.Timedelta(days=7))
    quality = history_of(replace(tables, forecasts=rows[~outage].reset_index(drop=True))).asof.quality
    assert not [fault for fault in quality.sensor_faults if 0 < fault.known_from - hour_of(START) < 24 * 9]


@pytest.mark.parametrize(
    ("factor", "days", "start"), [(3.6, 3, START), (3.6, 7, START), (3.6, 20, START), (1.944, 5, REPAIR)]
)
def test_days_in_another_unit_are_scored_and_shown_once(tables, factor, days, start):
    end = start + pd.Timedelta(days=days)
    history = history_of(with_sensor(tables, lambda s: factor * s, start, end))
    (stretch,) = disagreements(history)
    assert "times its usual speed" in stretch.symptom and stretch.reaches_into(0, hour_of(end))
    assert not stretch.reaches_into(0, hour_of(start))
    assert set(history.asof.quality.faulty_readings().kind) <= {"spike"}


@pytest.mark.parametrize(
    ("change", "days"),
    [
        (lambda s: np.random.default_rng(0).normal(25, 0.4, len(s)), 3),
        (SENSOR_FAULTS["coarse flicker"], 7),
        (SENSOR_FAULTS["noise"], 12),
    ],
)
def test_a_sensor_that_gives_only_noise_is_stuck(tables, change, days):
    broken = with_sensor(tables, change, START, START + pd.Timedelta(days=days))
    history = history_of(broken)
    stuck = history.asof.quality.faulty_readings(["stuck"]).epoch_hour
    readings = broken.observations.time.between(START, START + pd.Timedelta(days=days)).sum()
    assert 0.95 * readings <= len(stuck) <= readings + 24 and not disagreements(history)


def test_rescaled_readings_are_counted_as_left_out_of_the_inputs(predictor, tables):
    left_out = forecast(predictor, with_sensor(tables, SENSOR_FAULTS["km/h"]), [START + pd.Timedelta(days=7)]).left_out
    assert left_out.readings["rescaled"] > 24 * 6 and "rescaled readings as inputs only" in left_out.sentence()


def test_ranges_of_one_station_that_overlap_are_merged():
    texts = ["2025-01-05/2025-01-20", "2025-01-01/2025-01-10", "2025-01-21/2025-01-22", "mast:2025-01-01/.."]
    assert list(map(str, merged(map(DateRange.model_validate, texts)))) == ["2025-01-01/2025-01-22", texts[-1]]


@pytest.mark.slow
@pytest.mark.skipif(not SHARED.is_dir(), reason="the real data is not here")
@pytest.mark.parametrize(
    ("name", "until", "delay"),
    [
        ("bondville", "2016", 6),
        ("budva", "2025", 24),
        ("champaign", "2016-07", 6),
        ("nordic", "2030", 0),
        ("butte", "2030", 0),
    ],
)
def test_healthy_records_pass(name, until, delay):
    tables = Files(path=SHARED / "data" / name, terrain={"use": False}).read()
    history = history_of(tables, utc(until), delay)
    quality = history.asof.quality
    assert len(quality.bad_runs) <= 0.001 * len(tables.forecasts.drop_duplicates(["station", "model", "init_time"]))
    assert not disagreements(history)
    assert len(tables.stations) > 1 or quality.faulty_readings().empty
