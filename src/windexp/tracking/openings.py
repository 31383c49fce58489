"""Who has seen a test period, by station and time range."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from windexp.errors import WindexpError
from windexp.tracking.ledger import Entry, Ledger


@dataclass(frozen=True)
class Span:
    stations: list[str]
    start: datetime
    end: datetime

    @classmethod
    def of(cls, entry: Entry) -> "Span":
        return cls(entry["stations"], datetime.fromisoformat(entry["start"]), datetime.fromisoformat(entry["end"]))

    def stored(self) -> Entry:
        return {"start": self.start.isoformat(), "end": self.end.isoformat(), "stations": self.stations}

    def entry(self, kind: str, **details: object) -> Entry:
        return {"kind": kind, **details, **self.stored()}

    def contains(self, other: "Span") -> bool:
        return self.start <= other.start and self.end >= other.end and set(self.stations) >= set(other.stations)

    def overlaps(self, other: "Span") -> bool:
        return other.start < self.end and other.end > self.start and not set(other.stations).isdisjoint(self.stations)

    def overlapping(self, entries: list[Entry], *kinds: str) -> list[Entry]:
        return [entry for entry in entries if entry["kind"] in kinds and self.overlaps(Span.of(entry))]


def record_once(ledger: Ledger, entry: Entry) -> None:
    ledger.append(lambda entries: None if any(entry.items() <= other.items() for other in entries) else entry)


def tests_and_openers(entries: list[Entry]) -> Iterator[tuple[Span, set[str]]]:
    """Each split's test period, with the selections that have opened all of it."""
    for entry in entries:
        if entry["kind"] == "split":
            span = Span.of(entry["test"])
            whole = (opening for opening in span.overlapping(entries, "opening") if Span.of(opening).contains(span))
            yield span, {opening["selection"] for opening in whole}


def used_until(entries: list[Entry], stations: list[str]) -> datetime | None:
    """The end of the last period that any split of these stations has a role for."""
    own = (e for e in entries if e["kind"] == "split" and not set(e["observed"]).isdisjoint(stations))
    return max((Span.of(entry["test"]).end for entry in own), default=None)


def earlier_looks(entries: list[Entry], span: Span) -> list[str]:
    """A split's entry spans all that it learns from, so moving dates or folds cannot make a used period fresh."""
    looks = []
    for entry in span.overlapping(entries, "opening", "split"):
        dates = f"{entry['start'][:10]} to {entry['end'][:10]}"
        if entry["kind"] == "opening":
            looks.append(f"{dates} was opened for {entry['model']} on {entry['recorded'][:10]}")
        else:
            looks.append(
                f"{dates} served to train, validate or calibrate in split {entry['number']} of {entry['site']}"
            )
    return looks


def check_opening(entries: list[Entry], span: Span, selection: str, reason: str | None) -> bool:
    """Whether this selection has yet to claim the period. Raises if it may not."""
    if any(entry["kind"] == "opening" and entry["selection"] == selection for entry in entries):
        return False
    if (looks := earlier_looks(entries, span)) and not reason:
        raise WindexpError(
            f"This test period has been seen: {looks[0]}. Use a later period or other stations, explore with "
            'evaluate=false, or add reuse_reason="..." to score it again with the result labelled retrospective.'
        )
    return True


def open_test(ledger: Ledger, span: Span, selection: str, model: str, reason: str | None) -> list[str]:
    """Claim the period for a selection. Returns why its result is retrospective: nothing, if it is a first look."""
    claim = span.entry("opening", selection=selection, model=model, reason=reason)
    entries = ledger.append(lambda entries: claim if check_opening(entries, span, selection, reason) else None)
    own = next(i for i, entry in enumerate(entries) if entry["kind"] == "opening" and entry["selection"] == selection)
    reasons = earlier_looks(entries[:own], span)
    if reasons:
        reasons.append(f"reason for this look: {entries[own]['reason']}")
    return reasons + declarations(entries, span)


def declarations(entries: list[Entry], span: Span) -> list[str]:
    return [f"declared as seen: {entry['reason']}" for entry in span.overlapping(entries, "declaration")]
