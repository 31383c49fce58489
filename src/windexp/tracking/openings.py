"""Who has seen a test period, by station and time range."""

from dataclasses import dataclass
from datetime import datetime

from windexp.errors import WindexpError
from windexp.tracking.ledger import Entry, Ledger


@dataclass(frozen=True)
class Span:
    stations: list[str]
    start: datetime
    end: datetime

    def entry(self, kind: str, **details: object) -> Entry:
        times = {"start": self.start.isoformat(), "end": self.end.isoformat()}
        return {"kind": kind, **details, **times, "stations": self.stations}

    def overlapping(self, entries: list[Entry], *kinds: str) -> list[Entry]:
        return [
            entry
            for entry in entries
            if entry["kind"] in kinds
            and datetime.fromisoformat(entry["start"]) < self.end
            and datetime.fromisoformat(entry["end"]) > self.start
            and not set(entry["stations"]).isdisjoint(self.stations)
        ]


def record_once(ledger: Ledger, entry: Entry) -> None:
    ledger.append(lambda entries: None if any(entry.items() <= other.items() for other in entries) else entry)


def unopened_tests(entries: list[Entry]) -> list[Span]:
    def times(entry: Entry, *keys: str) -> list[datetime]:
        return [datetime.fromisoformat(entry[key]) for key in keys]

    spans = [Span(e["stations"], *times(e["split"], "test_start", "test_end")) for e in entries if e["kind"] == "split"]
    return [
        span
        for span in spans
        if not any(times(e, "start", "end") == [span.start, span.end] for e in span.overlapping(entries, "opening"))
    ]


def used_until(entries: list[Entry], stations: list[str]) -> datetime | None:
    """The end of the last period that any split of these stations has a role for."""
    own = (e for e in entries if e["kind"] == "split" and not set(e["stations"]).isdisjoint(stations))
    return max((datetime.fromisoformat(entry["split"]["test_end"]) for entry in own), default=None)


def earlier_looks(entries: list[Entry], span: Span) -> list[str]:
    """A split's entry spans all that comes before its test, so moving dates cannot make a used period fresh."""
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
            f"This test period has been seen: {looks[0]}. Use a later period, explore with evaluate=false, or add "
            'reuse_reason="..." to score it again with the result labelled retrospective.'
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
    return reasons + [
        f"declared as seen: {entry['reason']}" for entry in span.overlapping(entries[:own], "declaration")
    ]
