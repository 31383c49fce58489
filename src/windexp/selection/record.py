"""What was selected, on what and from what. It is stored as `selection.json` before any test score exists."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from windexp.data.quality.left_out import LeftOut
from windexp.data.targets import WIND_SPEED
from windexp.data.turbine import TurbineCurve
from windexp.samples.horizons import Horizons
from windexp.samples.schedule import Schedule
from windexp.samples.split import HeldOut
from windexp.selection.jobs import Role, digest
from windexp.settings import CalibrationSettings, IssueSettings, Metric, Presentation, Question

# These say how the choice came about or is reported. Two selections that differ only in them are the same.
NOT_IN_HASH: dict[str, Any] = {
    **dict.fromkeys(["hash", "questions", "runs_left_out", "left_out_of_training", "left_out_of_validation"], True),
    **dict.fromkeys(["left_out_in_reading", "history_hours"], True),
    "candidates": {"__all__": {"runs"}},
}


class RankingRow(BaseModel):
    horizon: int
    rank: int
    candidate: str
    family: str
    role: Role
    selected: bool
    targets: int
    mae: float
    rmse: float
    bias: float
    crps: float


class CandidateRecord(BaseModel):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    label: str
    model: dict[str, Any]
    horizon: Horizons
    code: str
    seeds: list[int]
    iterations: list[dict[str, int]] = Field(alias="sizes")  # by seed
    runs: list[str]  # by seed


class SelectionRecord(BaseModel):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    format: int = 2
    site: str
    study: str
    simulated: bool
    split: dict[str, Any]  # with its `number`
    held_out: dict[str, HeldOut]  # by period
    credits: list[str]
    snapshot: str
    data: str | None = None
    local_timezone: str | None = None
    delay_hours: float
    observation_delay_hours: float
    live_observations: bool = True
    schedule: Schedule = Schedule()
    unit: str = WIND_SPEED.unit  # of the target
    turbine_curve: TurbineCurve | None = None
    unscored: bool = False  # for a record that was too short to hold any of it out
    code: str
    metric: Metric
    calibration: CalibrationSettings
    horizons: list[int]
    targets: list[str]
    stations: list[str]
    winners: dict[int, str]
    comparison_set: dict[str, dict[int, str]]  # by method and horizon, the candidate's label
    ranking: list[RankingRow]
    candidates: list[CandidateRecord]
    hash: str = ""
    questions: list[Question]
    runs_left_out: dict[str, int] = Field(alias="left_out")  # by reason
    left_out_of_training: LeftOut = LeftOut()
    left_out_of_validation: LeftOut = LeftOut()
    left_out_in_reading: list[str] = []
    history_hours: int | None = None

    @property
    def target(self) -> str:
        return self.targets[0]

    @property
    def delays(self) -> tuple[float, float]:
        return self.delay_hours, self.observation_delay_hours

    @property
    def issue(self) -> IssueSettings:
        return IssueSettings(times=self.schedule.times, timezone=self.schedule.timezone)

    def shown_unit(self, units: str) -> str:
        """The user's `units` are those of wind. Power stays in its own."""
        return units if self.target == WIND_SPEED.name else self.unit

    def presented(self, presentation: Presentation) -> Presentation:
        return presentation.model_copy(update={"units": self.shown_unit(presentation.units)})

    def with_hash(self) -> SelectionRecord:
        return self.model_copy(update={"hash": digest(self.model_dump(mode="json", exclude=NOT_IN_HASH))})
