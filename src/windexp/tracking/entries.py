"""The kinds of entry in the ledger."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from windexp.samples.holdout import AnySplit


class Span(BaseModel):
    """Some stations from a start up to an end."""

    stations: list[str]
    start: datetime
    end: datetime

    def contains(self, other: Span) -> bool:
        return self.start <= other.start and self.end >= other.end and set(self.stations) >= set(other.stations)

    def overlaps(self, other: Span) -> bool:
        return other.start < self.end and other.end > self.start and not set(other.stations).isdisjoint(self.stations)


class Recorded(BaseModel):
    format: int = 2
    id: str = ""
    recorded: str = ""  # the time
    copy_of: str | None = None  # the entry's id in the store that it was migrated from

    def content(self) -> dict[str, Any]:
        return self.model_dump(exclude=set(Recorded.model_fields))


class PinnedSplit(Recorded, Span):
    """A split on a snapshot of the data. Its own span is all that serves to train, validate or calibrate."""

    kind: Literal["split"] = "split"
    site: str
    number: int
    origin: str  # the kind of split that was asked for
    split: AnySplit
    snapshot: str  # the data's fingerprint
    path: str  # of the snapshot, among the ledger's artifacts
    reading: dict[str, Any]  # the source's read settings
    location: str | None = None  # of the folder that the site is named after
    omissions: list[str] = []  # what reading left out of the snapshot
    observed: list[str]  # all stations that have observations
    test: Span  # ends with the test, or with the snapshot's observations if that comes first


class Opening(Recorded, Span):
    """A version's claim to a look at a test period."""

    kind: Literal["opening"] = "opening"
    selection: str  # the version's identity
    model: str
    reason: str | None


class Declaration(Recorded, Span):
    """The user's word that a test period has been seen elsewhere."""

    kind: Literal["declaration"] = "declaration"
    reason: str


class Verified(Recorded, Span):
    """A period in which issued forecasts have been scored."""

    kind: Literal["verification"] = "verification"


class Promotion(Recorded, validate_by_name=True, serialize_by_alias=True):
    kind: Literal["promotion"] = "promotion"
    site: str
    to: str
    previous: str | None = Field(alias="from")
    reason: str
    lost: list[str]


class Ruling(Recorded):
    """The dates that the user has excluded and accepted for a site."""

    kind: Literal["ruling"] = "ruling"
    site: str
    exclude: list[str]
    accept: list[str]


Entry = PinnedSplit | Opening | Declaration | Verified | Promotion | Ruling
