"""Events in sentences."""

from collections.abc import Sequence

import pandas as pd

from windexp.counts import counted
from windexp.serving.events import EventRule
from windexp.verification.events import Calls, EventScore, Skill

FEW_DAYS = 30
HOUR_FORMAT = "%a %d %b %H:%M"


def heading(rule: EventRule) -> str:
    return f"{rule.name}: {rule.describe()}"


def next_windows(rules: Sequence[EventRule], windows: pd.DataFrame, timezone: str, most: int) -> list[str]:
    """A line for each event, and under it one for each of the first `most` stations."""
    lines = []
    for rule in rules:
        rows = windows[windows.event == rule.name]
        lines.append(f"{heading(rule)}.")
        for row in rows.head(most).itertuples():
            first, last = (f"{time.tz_convert(timezone):{HOUR_FORMAT}}" for time in (row.first_hour, row.last_hour))
            hours = f"the hour ending {first}" if first == last else f"the hours ending {first} to {last}"
            found = "First at {:.0%} or more" if row.likely else "Never at {:.0%} or more. The likeliest"
            where = f"{row.station}: " if len(rows) > 1 else ""
            lines.append(f"  {where}{found.format(rule.probability)}: {hours} {timezone} ({row.probability:.0%}).")
        if len(rows) > most:
            lines.append(f"  It is likely enough at {rows.likely.sum()} of the {len(rows)} stations.")
    return lines


def sentences(score: EventScore) -> list[str]:
    said = [
        f"It happened in {_percent(score.frequency)} of {counted(score.windows, 'window')} on "
        f"{counted(score.days, 'day')}, and the mean probability was {_percent(score.mean_probability)}."
    ]
    references = {"climatology": score.over_climatology, "the raw forecast": score.over_raw}
    skills = [f"{_skill(skill)} over {name}" for name, skill in references.items() if skill]
    if skills and 0 < score.frequency < 1:
        said.append(f"The Brier skill is {' and '.join(skills)}.")
    said.append(_calls(f"At {score.rule.probability:.0%} or more, the forecast", score.calls))
    if score.raw_calls:
        said.append(_calls("The raw forecast", score.raw_calls))
    if score.days < FEW_DAYS:
        said.append("So few days say little.")
    return said


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.05 else f"{share:.0%}"


def _skill(skill: Skill) -> str:
    return f"{skill.skill:z.0%}" + ("" if skill.low is None else f" ({skill.low:z.0%} to {skill.high:z.0%})")


def _calls(subject: str, calls: Calls) -> str:
    called, happened = calls.hits + calls.false_alarms, calls.hits + calls.misses
    if not called:
        return f"{subject} never called it."
    caught = f" It caught {_percent(calls.hits / happened)} of those that happened." if happened else ""
    return (
        f"{subject} called {counted(called, 'window')}: {counted(calls.hits, 'hit')} and "
        f"{counted(calls.false_alarms, 'false alarm')}, so {_percent(calls.hits / called)} came true.{caught}"
    )
