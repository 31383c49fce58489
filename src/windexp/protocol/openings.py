"""Who has seen a test period, by station and time range."""

from collections.abc import Iterator
from datetime import datetime

from windexp.errors import WindexpError
from windexp.tracking.entries import Declaration, Entry, Opening, PinnedSplit, Span
from windexp.tracking.ledger import Ledger, of_kind


def tests_and_openers(entries: list[Entry]) -> Iterator[tuple[Span, set[str]]]:
    """Each split's test period, with the versions that have opened all of it."""
    for pinned in of_kind(PinnedSplit, entries):
        yield pinned.test, {opening.selection for opening in of_kind(Opening, entries) if opening.contains(pinned.test)}


def used_until(entries: list[Entry], stations: list[str]) -> datetime | None:
    """The end of the last period that any split of these stations has a role for."""
    splits = (pinned for pinned in of_kind(PinnedSplit, entries) if not set(pinned.observed).isdisjoint(stations))
    return max((pinned.test.end for pinned in splits), default=None)


def earlier_looks(entries: list[Entry], span: Span) -> list[str]:
    """A split's entry spans all that it learns from, so moving dates or folds cannot make a used period fresh."""
    looks = []
    for entry in entries:
        if isinstance(entry, Opening | PinnedSplit) and entry.overlaps(span):
            dates = f"{entry.start:%Y-%m-%d} to {entry.end:%Y-%m-%d}"
            if isinstance(entry, Opening):
                looks.append(f"{dates} was opened for {entry.model} on {entry.recorded[:10]}")
            else:
                looks.append(f"{dates} served to train, validate or calibrate in split {entry.number} of {entry.site}")
    return looks


def check_opening(entries: list[Entry], span: Span, selection: str, reason: str | None) -> bool:
    """Whether this selection has yet to claim the period. Raises if it may not."""
    if any(opening.selection == selection for opening in of_kind(Opening, entries)):
        return False
    if (looks := earlier_looks(entries, span)) and not reason:
        raise WindexpError(
            f"This test period has been seen: {looks[0]}. Use a later period or other stations, explore with "
            'evaluate=false, or add reuse_reason="..." to score it again with the result labelled retrospective.'
        )
    return True


def open_test(ledger: Ledger, span: Span, selection: str, model: str, reason: str | None) -> list[str]:
    """Claim the period for a selection. Returns why its result is retrospective: nothing, if it is a first look."""
    claim = Opening(**dict(span), selection=selection, model=model, reason=reason)
    entries = ledger.append(lambda entries: claim if check_opening(entries, span, selection, reason) else None)
    recorded = next(opening for opening in of_kind(Opening, entries) if opening.selection == selection)
    reasons = earlier_looks(entries[: entries.index(recorded)], span)
    if reasons:
        reasons.append(f"reason for this look: {recorded.reason}")
    return reasons + declarations(entries, span)


def declare_seen(ledger: Ledger, span: Span, reason: bool | str) -> None:
    if reason:
        text = reason if isinstance(reason, str) else "no reason was given"
        ledger.append_once(Declaration(**dict(span), reason=text))


def declarations(entries: list[Entry], span: Span) -> list[str]:
    return [f"declared as seen: {entry.reason}" for entry in of_kind(Declaration, entries) if entry.overlaps(span)]
