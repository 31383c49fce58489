"""Scores of an event's probabilities, beside those of climatology and of the raw forecast's yes or no."""

import numpy as np
import pandas as pd
from pydantic import BaseModel

from windexp.samples.split import SplitBy
from windexp.serving.events import EventRule
from windexp.verification.seasons import season_of
from windexp.verification.uncertainty import gain_on

BINS = 10
PRIOR_WINDOWS = 30
LEAST_DAYS_FOR_INTERVAL = 7


class Skill(BaseModel):
    """The share of a reference's Brier score that is removed, with its 95% interval if there are enough days."""

    skill: float
    low: float | None = None
    high: float | None = None


class Calls(BaseModel):
    """What came of acting whenever the event was called."""

    hits: int
    false_alarms: int
    misses: int

    @classmethod
    def of(cls, called: pd.Series, happened: pd.Series) -> Calls:
        hits = int((called & happened).sum())
        return cls(hits=hits, false_alarms=int(called.sum()) - hits, misses=int(happened.sum()) - hits)


class ReliabilityBin(BaseModel):
    probability: float
    frequency: float
    windows: int


class DayAhead(BaseModel):
    """Brier scores of the windows that start on one day of the forecast: day 1 is up to +24 h."""

    day: int
    brier: float
    climatology: float | None = None
    raw: float | None = None


class EventScore(BaseModel):
    rule: EventRule
    windows: int  # they overlap, and each is counted for every forecast that had it
    days: int
    frequency: float
    mean_probability: float
    brier: float
    over_climatology: Skill | None
    over_raw: Skill | None
    calls: Calls
    raw_calls: Calls | None
    reliability: list[ReliabilityBin]
    by_day: list[DayAhead]


def events_table(scores: list[EventScore]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "event": score.rule.name,
            **score.model_dump(include={"windows", "frequency", "mean_probability", "brier"}),
            "skill_over_climatology": score.over_climatology.skill if score.over_climatology else np.nan,
            "skill_over_raw": score.over_raw.skill if score.over_raw else np.nan,
            **score.calls.model_dump(),
        }
        for score in scores
    )


def climatology(past: pd.DataFrame, windows: pd.DataFrame) -> np.ndarray:
    """How often the event `happened` in the past at each window's station, hour of the day and season.

    Where there is little or nothing of that kind, the figure leans on the next wider group.
    """
    past, windows = (
        table.assign(hour=table.valid_time.dt.hour, season=season_of(table.valid_time).cat.codes)
        for table in (past, windows)
    )
    frequency = np.full(len(windows), past.happened.mean())
    for group in (["hour"], ["station", "hour"], ["station", "hour", "season"]):
        counts = windows[group].join(past.groupby(group).happened.agg(["sum", "count"]), on=group).fillna(0)
        frequency = ((counts["sum"] + PRIOR_WINDOWS * frequency) / (counts["count"] + PRIOR_WINDOWS)).to_numpy()
    return frequency


def score_event(rule: EventRule, windows: pd.DataFrame, split_by: SplitBy = "time") -> EventScore:
    """`windows` has the keys, `probability`, `happened`, and `raw` and `climatology`, which may be missing."""
    happened, days = windows.happened > 0, windows.valid_time.dt.floor("D").nunique()
    losses = windows[["probability", "climatology", "raw"]].sub(windows.happened, axis=0) ** 2
    losses = losses.rename(columns={"probability": "brier"})

    def skill(reference: str) -> Skill | None:
        gain, low, high = gain_on(windows, losses.brier.to_numpy(), losses[reference].to_numpy(), split_by)
        if np.isnan(gain):
            return None
        has_interval = split_by == "station" or days >= LEAST_DAYS_FOR_INTERVAL
        return Skill(skill=gain, low=low, high=high) if has_interval else Skill(skill=gain)

    bins = windows.groupby(np.minimum(windows.probability * BINS, BINS - 1).astype(int)).agg(
        probability=("probability", "mean"), frequency=("happened", "mean"), windows=("happened", "size")
    )
    by_day = losses.groupby((windows.horizon + 23) // 24).mean()
    return EventScore(
        rule=rule,
        windows=len(windows),
        days=days,
        frequency=happened.mean(),
        mean_probability=windows.probability.mean(),
        brier=losses.brier.mean(),
        over_climatology=skill("climatology"),
        over_raw=skill("raw"),
        calls=Calls.of(windows.probability >= rule.probability, happened),
        raw_calls=Calls.of(windows.raw > 0, happened) if windows.raw.notna().all() else None,
        reliability=bins.to_dict("records"),
        by_day=[DayAhead(day=day, **row.dropna()) for day, row in by_day.iterrows()],
    )
