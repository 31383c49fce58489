import numpy as np
import pandas as pd
import pytest
from helpers import SPLIT, utc
from hypothesis import given
from hypothesis import strategies as st

from windexp.data.hours import hour_of
from windexp.data.tables import Tables
from windexp.errors import WindexpError
from windexp.samples.asof import MAX_RUN_AGE_HOURS, AsOf, Schema
from windexp.samples.dataset import Dataset, usable_hours
from windexp.samples.history import History
from windexp.samples.inputs import Inputs
from windexp.samples.rows import Rows
from windexp.samples.split import Split

START = utc("2025-01-01")
ZERO = hour_of(START)


def at(hours):
    return START + pd.to_timedelta(hours, unit="h")


def site(forecasts, observations=((0, 1.0),), delay=0, observation_delay=0):
    """Forecasts are (model, init, valid, speed[, direction]), observations (time, speed); times in hours."""
    runs = pd.DataFrame(forecasts).rename(
        columns=dict(enumerate(["model", "init_time", "valid_time", "wind_speed", "wind_direction"]))
    )
    seen = pd.DataFrame(observations, columns=["time", "wind_speed"])
    tables = Tables.checked(
        seen.assign(station="s", time=at(seen.time)),
        runs.assign(station="s", init_time=at(runs.init_time), valid_time=at(runs.valid_time)),
        pd.DataFrame({"station": ["s"]}),
    )
    return History(AsOf(tables, Schema.of(tables, delay, observation_delay), until=ZERO + 400))


def inputs(history, issue, horizons):
    return Inputs(history, Rows.product(np.array([0]), np.array([ZERO + issue]), horizons))


@given(st.sets(st.integers(0, 200), min_size=1), st.integers(0, 48), st.integers(0, 150))
def test_the_lookup_finds_the_newest_published_run(half_hours, delay_half_hours, issue):
    inits, delay, valid = [n / 2 for n in half_hours], delay_half_hours / 2, 200
    history = site([("a", init, valid, 10 + init / 100) for init in inits], delay=delay)
    usable = [init for init in inits if init + delay <= issue]
    expected = 10 + max(usable) / 100 if usable else np.nan
    assert inputs(history, issue, [valid - issue]).raw("wind_speed") == pytest.approx([expected], nan_ok=True)


def test_a_run_is_usable_from_the_hour_of_its_publication_until_it_is_too_old():
    history = site([("a", 12, 300, 5.0)], delay=6)
    issues = [17, 18, 18 + MAX_RUN_AGE_HOURS, 19 + MAX_RUN_AGE_HOURS]
    assert [inputs(history, issue, [300 - issue]).has_run[0] for issue in issues] == [False, True, True, False]


def test_steps_are_interpolated_within_a_run_and_never_across_runs_or_long_gaps():
    history = site([("a", 0, 3, 3.0), ("a", 0, 6, 6.0), ("a", 0, 12, 0.0), ("a", 0, 36, 9.0), ("a", 1, 39, 1.0)])
    speeds = inputs(history, 1, [3, 4, 8, 12, 36, 38]).raw("wind_speed")
    assert speeds == pytest.approx([4, 5, 3, np.nan, np.nan, 1], nan_ok=True)


def test_directions_are_interpolated_through_north():
    north = inputs(site([("a", 0, 1, 5.0, 350), ("a", 0, 3, 5.0, 10)]), 0, [2])
    assert north.raw("wind_east") == pytest.approx([0], abs=1e-6)
    assert north.raw("wind_north")[0] < -4.9


def test_a_missing_weather_model_costs_no_rows():
    history = site([("a", 0, 24, 2.0), ("a", 0, 48, 2.0), ("short", 0, 24, 4.0)])
    assert inputs(history, 0, [24, 48]).raw("wind_speed").tolist() == [3, 2]


def test_inputs_are_filled_for_three_hours_and_flagged_but_targets_never():
    history = site([("a", 0, 24, 2.0)], [(0, 7.0), (10, 1.0)])
    past = [inputs(history, issue, [24 - issue]).past for issue in (0, 3, 4)]
    assert [p["observed:wind_speed"][0] for p in past] == pytest.approx([7, 7, np.nan], nan_ok=True)
    assert [p["observed:missing"][0] for p in past] == [0, 1, 1]
    assert np.isnan(history.asof.truth("wind_speed", np.array([0]), np.array([ZERO + 1]))).all()


def test_observations_count_from_the_end_of_their_hour_plus_their_delay():
    history = site([("a", 0, 24, 2.0)], [(4, 1.0), (4.5, 2.0), (5, 4.0)], observation_delay=2)
    assert [inputs(history, issue, [1]).observed("wind_speed")[0] for issue in (6, 7)] == [1, 3]


@given(st.integers(-3000, 3000), st.integers(1, 360))
def test_a_target_is_in_one_period_or_purged(offset, horizon):
    issue = np.array([hour_of(SPLIT.calibration_start) + offset])
    edges = [hour_of(time) for _, time in SPLIT]
    of_issue, of_valid = np.searchsorted(edges, [issue[0], issue[0] + horizon], side="right")
    periods = ["train", "validation", "calibration", "test"]
    holding = [period for period in periods if SPLIT.holds(period, issue, issue + horizon)[0]]
    assert holding == (periods[of_issue : of_issue + 1] if of_issue == of_valid else [])


@pytest.mark.parametrize("period", ["train", "validation", "calibration", "test", "refit"])
def test_samples_stay_in_their_period(dataset, period):
    samples = dataset.samples(period, range(1, 73))
    start, end = SPLIT.hours(period)
    assert start <= samples.inputs.rows.issue.min() and samples.inputs.rows.valid.max() < end
    assert set(samples.inputs.rows.horizon) == set(range(1, 73))
    assert not np.isnan(samples.targets["wind_speed"]).any()


def test_a_derived_split_leaves_targets_in_every_period(dataset):
    hours = usable_hours(dataset.history)
    derived = Dataset(dataset.history, Split.derived(hours))
    assert min(len(derived.samples(period, [72])) for period in ("validation", "calibration", "test")) > 300
    with pytest.raises(WindexpError, match="a split needs 60"):
        Split.derived(hours[:500])


def test_a_stuck_sensor_is_an_input_until_it_is_known_to_be_stuck_and_is_never_a_target():
    history = site([("a", 0, 60, 2.0)], [(hour, 0.0) for hour in range(40)] + [(40, 5.0)])
    assert [inputs(history, issue, [1]).past["observed:missing"][0] for issue in (5, 22, 23, 39, 40)] == [0, 0, 1, 1, 0]
    lags = [inputs(history, issue, [1]).past["observed:wind_speed:lag6"][0] for issue in (22, 23)]
    assert lags == pytest.approx([0, np.nan], nan_ok=True)
    targets = history.asof.truth("wind_speed", np.array([0]), ZERO + np.array([0, 30, 40]))
    assert targets == pytest.approx([np.nan, np.nan, 5], nan_ok=True)
