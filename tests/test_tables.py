import numpy as np
import pandas as pd
import pytest
from helpers import SHORT_SITE

from windexp.data.simulated.weather import Simulated
from windexp.data.tables import KEYS, Tables
from windexp.errors import WindexpError


def checked(tables, **changes):
    parts = {
        name: changes.get(name, lambda table: table)(table.copy())
        for name, table in vars(tables).items()
        if name in KEYS
    }
    return Tables.checked(**parts)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"observations": lambda t: t.drop(columns="wind_speed")}, "lacks the column wind_speed"),
        ({"forecasts": lambda t: t.drop(columns="init_time")}, "lacks the column init_time"),
        ({"observations": lambda t: pd.concat([t, t.assign(wind_speed=1.234)])}, "with different values"),
        ({"observations": lambda t: t.assign(wind_speed="calm")}, "holds text"),
        ({"observations": lambda t: t.assign(wind_speed=np.nan)}, "no wind_speed values"),
        ({"observations": lambda t: t.assign(time=t.time.mask(t.index == 3))}, "has no time in 1 row"),
        ({"stations": lambda t: t.assign(station="other")}, "stations table lacks"),
        ({"forecasts": lambda t: t.assign(init_time=t.valid_time, valid_time=t.init_time)}, "swapped"),
        (
            {"observations": lambda t: t.assign(time=t.time.mask(t.index % 2 == 0, t.time + pd.DateOffset(years=400)))},
            "mistyped year",
        ),
    ],
)
def test_a_broken_table_is_refused_by_name(tables, changes, message):
    with pytest.raises(WindexpError, match=message):
        checked(tables, **changes)


def test_impossible_values_are_masked_and_counted(tables):
    result = checked(tables, observations=lambda t: t.assign(wind_speed=t.wind_speed.mask(t.index < 2, -999)))
    assert result.observations.wind_speed[:2].isna().all()
    assert list(map(str, result.omissions)) == [
        "simulated-0-0 has 2 impossible wind_speed values, such as -999: they are masked."
    ]


def test_the_fingerprint_follows_the_values_and_not_their_layout(tables):
    def rearranged(table):
        table = table.sample(frac=1, random_state=0).iloc[:, ::-1]
        return table.assign(time=table.time.dt.tz_convert("Asia/Tokyo").dt.as_unit("ns"))

    assert checked(tables, observations=rearranged).fingerprint == tables.fingerprint
    assert checked(tables, forecasts=lambda t: t.assign(pressure=t.pressure + 0.1)).fingerprint != tables.fingerprint


def test_the_simulated_site_is_seeded_and_only_grows(tables):
    longer = Simulated(**SHORT_SITE | {"end": "2024-09-01"}).read()
    pd.testing.assert_frame_equal(longer.observations.head(len(tables.observations)), tables.observations)
    assert len(longer.forecasts.merge(tables.forecasts)) == len(tables.forecasts)
    assert Simulated(**SHORT_SITE, seed=1).read().observations.wind_speed.sum() != tables.observations.wind_speed.sum()


def test_simulated_errors_grow_with_the_lead(tables):
    both = tables.forecasts.merge(tables.observations, left_on="valid_time", right_on="time")
    days = (both.valid_time - both.init_time).dt.days
    assert (both.wind_speed_x - both.wind_speed_y).abs().groupby(days).mean().is_monotonic_increasing
    assert tables.forecasts.model.nunique() == 4
