from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from helpers import config, utc
from hypothesis import given
from hypothesis import strategies as st

from windexp.data.hours import hour_of, to_times
from windexp.errors import WindexpError
from windexp.samples.rows import Rows
from windexp.samples.schedule import Schedule
from windexp.verification.lead_times import by_lead, lead_groups

BERLIN = Schedule(times=["10:00"], timezone="Europe/Berlin", day_ahead=True)
YEAR = np.arange(hour_of(utc("2025-01-01")), hour_of(utc("2026-01-01")))


def day_ahead_rows(schedule, hours):
    issues = hours[schedule.is_issue(hours)]
    rows = Rows.product(np.zeros_like(issues), issues, schedule.day_ahead_horizons())
    return rows[schedule.covers(rows)]


@pytest.mark.parametrize(
    ("day", "issued", "last"),
    [("2025-01-15", 9, 38), ("2025-03-29", 9, 37), ("2025-03-30", 8, 38), ("2025-10-25", 8, 39), ("2025-10-26", 9, 38)],
)
def test_a_day_ahead_follows_the_clocks(day, issued, last):
    rows = day_ahead_rows(BERLIN, hour_of(utc(day)) + np.arange(24))
    assert set(rows.issue % 24) == {issued}
    assert rows.horizon.tolist() == list(range(15, last + 1))


@given(
    zone=st.sampled_from(["UTC", "Europe/London", "America/Chicago", "Australia/Adelaide", "Asia/Kolkata"]),
    hour=st.integers(0, 23),
)
def test_each_day_has_one_issue_and_each_hour_one_forecast(zone, hour):
    rows = day_ahead_rows(Schedule(times=[f"{hour}:00"], timezone=zone, day_ahead=True), YEAR)
    assert (np.diff(rows.valid) == 1).all()
    for issue in to_times(np.unique(rows.issue))[::37]:
        clock = (issue + pd.Timedelta(minutes=30)).astimezone(ZoneInfo(zone))
        assert clock.hour in (hour, hour + 1)  # the second where the clocks skip the first


@pytest.mark.parametrize("zone", ["Asia/Kolkata", "Asia/Kathmandu", "America/St_Johns", "Europe/Berlin"])
@pytest.mark.parametrize("time", ["00:00", "00:20", "23:30", "23:55"])
def test_a_day_ahead_is_the_day_after_the_issue_time_also_near_midnight(zone, time):
    issued = pd.Timestamp(f"2025-01-15 {time}", tz=zone)
    rows = day_ahead_rows(Schedule(times=[time], timezone=zone, day_ahead=True), np.array([hour_of(issued)]))
    middles = (to_times(rows.valid) - pd.Timedelta(minutes=30)).tz_convert(zone)
    assert middles.day.tolist() == [16] * 24


@pytest.mark.parametrize("times", ['["10:00"]', "[10:00]", "10:00"])
def test_the_config_works_out_the_hours(times):
    horizon = config("horizon=day_ahead", f"issue.times={times}", "issue.timezone=Europe/Berlin").horizon
    assert horizon.hours == list(range(15, 40))


@pytest.mark.parametrize(
    ("override", "cause"), [("issue.times=[25:00]", "no time of day"), ("issue.timezone=Berlin", "no time zone")]
)
def test_a_wrong_time_or_zone_is_named(override, cause):
    with pytest.raises(WindexpError, match=cause):
        config(override)


def test_many_horizons_are_summarised_by_day_with_every_target_counting_once():
    assert list(lead_groups(range(1, 50))) == ["+1 to +24 h", "+25 to +48 h", "+49 h"]
    assert list(lead_groups([24, 48])) == ["+24 h", "+48 h"]
    scores = pd.DataFrame(
        {"method": "a", "horizon": [38, 39], "mae": [1.0, 5.0], "rmse": [3.0, 7.0], "targets": [3, 1]}
    )
    (row,) = by_lead(scores, ["method"], day_ahead=True).itertuples()
    assert (row.ahead, row.mae, row.rmse, row.targets) == ("day ahead", 2.0, pytest.approx(19**0.5), 4)


def test_a_schedule_includes_another_if_it_issues_at_all_of_its_times():
    twice = Schedule(times=["10:00", "14:00"], timezone="Europe/Berlin")
    assert twice.includes(BERLIN) and Schedule().includes(BERLIN)
    assert not any(map(BERLIN.includes, (twice, Schedule(), Schedule(times=["09:00"]))))
