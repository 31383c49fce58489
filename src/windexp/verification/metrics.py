"""The scores of a period, as they are stored in `metrics.json` and `backtest.json`."""

from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel, ConfigDict

from windexp.data.quality.left_out import LeftOut
from windexp.models.methods import SELECTED
from windexp.samples.split import Split
from windexp.verification.events import EventScore
from windexp.verification.lead_times import by_lead


class ScoreRow(BaseModel):
    """Further scores depend on the target, such as `gust_mae`."""

    model_config = ConfigDict(extra="allow")

    method: str
    horizon: int
    mae: float
    targets: int


class GainRow(BaseModel):
    """The share of the other method's score that this one removes, with its 95% interval."""

    method: str
    against: str
    gain: float
    low: float
    high: float


class ScoreGain(GainRow):
    score: str
    horizon: int | str  # or "all"; or, with many horizons, a heading of `lead_groups`


class StationScore(BaseModel):
    """Of the selected model at all horizons. Further scores depend on the target, such as `mae_percent`."""

    model_config = ConfigDict(extra="allow")

    station: str
    mae: float
    targets: int
    raw_mae: float | None = None
    gain: float | None = None  # over the raw forecast


class Answer(GainRow):
    question: str


class ThresholdScore(BaseModel):
    method: str
    horizon: int
    brier: float
    frequency: float
    threshold: float


class Scores(BaseModel):
    units: str
    scores: list[ScoreRow]
    gains: list[ScoreGain]
    answers: list[Answer]
    threshold_units: str
    thresholds: list[ThresholdScore]
    day_ahead: bool = False
    by_day: list[dict[str, Any]] = []  # the `scores` under the headings of `lead_groups`, if there are many horizons
    by_station: list[StationScore] = []  # the worst first

    def by_lead(self) -> pd.DataFrame:
        """A row for each method and heading of a table."""
        return by_lead(as_table(self.scores), ["method"], self.day_ahead)

    def overall_gains(self) -> dict[str, ScoreGain]:
        """The selected model's gain in MAE at all horizons together, by the method that it is compared with."""
        return {
            row.against: row for row in self.gains if (row.method, row.score, row.horizon) == (SELECTED, "mae", "all")
        }


class Metrics(Scores):
    """Of validation or of the test."""

    format: int = 1
    site: str
    model: str
    version: str
    selection: str
    period: Literal["validation", "test"]
    start: str
    end: str
    held_out_stations: int
    held_out_time: bool
    simulated: bool
    retrospective: bool
    reasons: list[str]
    notes: list[str]
    left_out: LeftOut = LeftOut()
    events: list[EventScore] = []  # only of a test


class BacktestMetrics(Scores):
    format: int = 1
    site: str
    period: Literal["backtest"] = "backtest"
    simulated: bool
    folds: list[Split]
    left_out: LeftOut
    by_season: list[dict[str, Any]]
    by_fold: list[dict[str, Any]]


class TestOpening(BaseModel):
    """How a test came to be scored. It is stored as `opening.json`."""

    format: int = 1
    reasons: list[str] = []  # why it is retrospective, if it is
    notes: list[str] = []
    left_out: LeftOut = LeftOut()
    rulings: dict[str, list[str]] | None = None  # the dates that were excluded and accepted by then


def as_table(rows: list[Any]) -> pd.DataFrame:
    return pd.DataFrame([row.model_dump() for row in rows])
