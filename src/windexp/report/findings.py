"""The report's first screen: what a go or no-go rests on, in plain sentences."""

from itertools import groupby
from typing import NamedTuple

import pandas as pd

from windexp.counts import counted
from windexp.data.targets import POWER
from windexp.models.methods import CHAMPION, PERSISTENCE, RAW, SELECTED
from windexp.report import names, words
from windexp.report.tables import Cell, ScoreTables, Table, amount, percent
from windexp.samples.split import SplitBy
from windexp.verification import reliance
from windexp.verification.metrics import GainRow
from windexp.verification.seasons import SEASONS, days_by_season
from windexp.verification.uncertainty import Gain

MAX_LISTED = 4
NOTABLE_BIAS = 0.4  # as a share of the MAE
BETTER, WORSE, UNCLEAR, SAME = "better", "worse", "within the noise", "the same"
STANDINGS = {BETTER: "better than", WORSE: "worse than", UNCLEAR: "not clearly different from", SAME: "the same as"}


class Finding(NamedTuple):
    topic: str
    text: str


def standing(gain: GainRow | Gain) -> str:
    if gain.gain == gain.low == gain.high == 0:
        return SAME
    return BETTER if gain.low > 0 else WORSE if gain.high < 0 else UNCLEAR


def difference(gain: GainRow | Gain, rival: str = "") -> str:
    """As in '12.1% less error than the raw forecast'."""
    if standing(gain) == SAME:
        return f"the same error as {rival}" if rival else "the same error"
    size = f"{abs(gain.gain):.1%} {'less' if gain.gain > 0 else 'more'} error{f' than {rival}' if rival else ''}"
    return f"{size} ({UNCLEAR})" if standing(gain) == UNCLEAR else size


def band_state(band: reliance.Band) -> str:
    return "holds" if band.state == "holds" else f"{'is' if band.is_clear else 'may be'} too {band.state}"


class Findings:
    def __init__(self, tables: ScoreTables, table: pd.DataFrame) -> None:
        self.tables, self.metrics, self.canvas = tables, tables.metrics, tables.canvas
        self.is_power, self.rows = self.canvas.target is POWER, table[table.method == SELECTED]
        self.split_by: SplitBy = "station" if self.metrics.held_out_stations else "time"
        self.strongest = reliance.strongest(table, self.split_by)
        self.strong_topic = "High output" if self.is_power else "Strong wind"

    def headline(self) -> str:
        rivals: dict[str, list[str]] = {}
        for rival in (RAW, PERSISTENCE, CHAMPION):
            if gain := self.tables.gain(rival):
                rivals.setdefault(standing(gain), []).append(names.in_sentence(rival))
        parts = [f"{STANDINGS[kind]} {words.listed(methods)}" for kind, methods in rivals.items()]
        outcome = f"is {', and '.join(parts)}" if parts else "was not compared with the raw forecast or persistence"
        few = 0 < self.metrics.held_out_stations < reliance.MIN_GROUPS
        doubt = " So few stations say little about the next one." if few else ""
        return f"On {words.scored_data(self.metrics)}, the model {outcome}.{doubt}"

    def all(self) -> list[Finding]:
        findings = [
            Finding("Error", self._error()),
            Finding("Against the raw forecast", self._against(RAW)),
            Finding("Against persistence", self._against(PERSISTENCE)),
            Finding("Against the champion", self._against(CHAMPION)),
            Finding("Bands", self._bands()),
            Finding(self.strong_topic, self._strong()),
            Finding("Seasons", self._seasons()),
            Finding("Left out", self._left_out()),
        ]
        return [finding for finding in findings if finding.text]

    def _at(self, leads: list[str]) -> str:
        """Neighbouring days are joined: 'at +1 to +72 h'."""
        if self.metrics.day_ahead:
            return "for the day ahead"
        spans = []
        for is_meant, group in groupby(self.tables.leads, leads.__contains__):
            if is_meant:
                spans.append(words.hours_ahead([hour for lead in group for hour in self.tables.leads[lead]]))
        return f"at {words.listed(spans)}"

    def _error(self) -> str:
        rows, parts = list(self.tables.selected.itertuples()), []
        for row in rows if len(rows) <= MAX_LISTED else (rows[0], rows[-1]):
            error = row.mae * self.canvas.factor
            size = f"{error:,.{0 if error >= 100 else 2 if error >= 0.3 else 3}f} {self.canvas.units}"
            share = f" ({row.mae_percent:.1f}% of capacity)" if self.is_power else ""
            parts.append(f"{size}{share} {self._at([row.ahead])}")
        subject = "Per station, it" if len(self.metrics.by_station) > 1 else "It"
        return f"{subject} is off on average by {words.listed(parts)}."

    def _against(self, rival: str) -> str:
        overall = self.tables.gain(rival)
        if overall is None:
            return self._not_compared(rival)
        sentence = difference(overall).capitalize()
        if len(self.tables.leads) == 1:
            return f"{sentence}{'' if standing(overall) == SAME else f' {self._at(list(self.tables.leads))}'}."
        if rival not in self.tables.methods:
            return f"{sentence}."
        gains = {lead: self.tables.gain(rival, lead) for lead in self.tables.leads}
        leads: dict[str, list[str]] = {}
        for lead, gain in gains.items():
            leads.setdefault(standing(gain) if gain else "not compared", []).append(lead)
        if len(leads) > 1:
            return f"{sentence}: {'; '.join(f'{kind} {self._at(which)}' for kind, which in leads.items())}."
        (kind,), sizes = leads, sorted((abs(gain.gain), lead) for lead, gain in gains.items() if gain)
        every = "on every day ahead" if self.metrics.by_day else "at every horizon"
        if kind not in (BETTER, WORSE):
            return f"{sentence}." if kind == standing(overall) else f"{sentence} overall, but {kind} {every} alone."
        least, most = (f"{size:.1%} {self._at([lead])}" for size, lead in (sizes[0], sizes[-1]))
        return f"{sentence}, and {kind} {every}: from {least} to {most}."

    def _not_compared(self, rival: str) -> str:
        is_impossible = self.metrics.held_out_stations or not self.tables.selection.live_observations
        if rival == CHAMPION or (rival == PERSISTENCE and is_impossible):
            return ""
        is_scored = any(row.method == rival for row in self.metrics.scores)
        return "Not compared: it made no error." if is_scored else "Not compared: the study did not include it."

    def _bands(self) -> str:
        band = reliance.band(self.rows, self.split_by)
        subject = "Before calibration, the 80% band" if self.metrics.period == "validation" else "The 80% band"
        sentence = f"{subject} {band_state(band)}: {band.coverage:.0%} of the observations fell inside"
        if band.rests_at_bound:
            sentence += f", more than 80% because {'power rests at 0 or at capacity' if self.is_power else 'of calms'}"
        elif band.state != "holds" and not band.is_clear:
            sentence += ", which can be chance"
        exceptions: dict[str, list[str]] = {}
        for lead, hours in self.tables.leads.items() if len(self.tables.leads) > 1 else ():
            part = reliance.band(self.rows[self.rows.horizon.isin(hours)], self.split_by)
            if part.is_clear and part.state != band.state:
                exceptions.setdefault(part.state, []).append(lead)
        return " ".join([f"{sentence}.", *(f"It is too {s} {self._at(leads)}." for s, leads in exceptions.items())])

    def _size(self, value: float, digits: int = 2) -> str:
        return (
            f"{value:.{digits - 1}f}% of capacity"
            if self.is_power
            else f"{value * self.canvas.factor:.{digits}f} {self.canvas.units}"
        )

    def _strong(self) -> str:
        if self.strongest is None:
            return "There are too few hours to tell."
        hours = self.strongest.by_forecast
        sentence = (
            f"When it forecast at least {self._size(hours.least, 1)} ({hours.share:.0%} of the time), "
            f"it was off by {self._size(hours.mae)}"
        )
        if hours.gain:
            sentence += f", with {difference(hours.gain, names.in_sentence(RAW))}"
        elif hours.raw_mae is not None:
            sentence += f", and the raw forecast by {self._size(hours.raw_mae)}"
        if abs(hours.bias) > NOTABLE_BIAS * hours.mae:
            sentence += f". It ran {self._size(abs(hours.bias))} too {'low' if hours.bias < 0 else 'high'}"
        doubt = f", so it {band_state(hours.band)} there" if hours.band.state == "narrow" else ""
        return f"{sentence}. The band covered {hours.band.coverage:.0%}{doubt}."

    def by_observation(self) -> str:
        """Why the hours that turned out strongest are not the score."""
        if self.strongest is None:
            return ""
        fair, picked = self.strongest.by_forecast, self.strongest.by_observation
        looks = "looks worse" if picked.mae > fair.mae else "usually looks worse, though not here"
        return (
            f"In the hours with its highest forecasts, the model was off by {self._size(fair.mae)}. "
            f"Scored on the hours that turned out {'highest' if self.is_power else 'strongest'}, it {looks}: "
            f"it was off by {self._size(picked.mae)}, and ran {self._size(abs(picked.bias))} too "
            f"{'low' if picked.bias < 0 else 'high'} on average. Picking hours by their outcome picks the upward "
            "surprises, so even a sound forecast runs low in them, and one that always exaggerates would score well. "
            "When you decide, you know only the forecast, so that is what the hours are picked by. "
            f"The highest observation was {self._size(self.strongest.peak, 1)}"
            + ("." if self.is_power else ": nothing stronger was tested.")
        )

    def strong_table(self) -> Table | None:
        if self.strongest is None:
            return None
        both, factor = (self.strongest.by_forecast, self.strongest.by_observation), self.canvas.factor
        values = {"From": "least", "MAE": "mae", "Raw forecast's MAE": "raw_mae", "Bias": "bias"}
        rows = [
            [title, *(amount(getattr(hours, name) * factor) for hours in both)]
            for title, name in values.items()
            if all(getattr(hours, name) is not None for hours in both)
        ]
        rows.append(["80% band covers", *(percent(hours.band.coverage) for hours in both)])
        rows.append(["Targets", *(f"{hours.targets:,}" for hours in both)])
        return Table([Cell("Picked by", f"in {self.canvas.pooled_units}"), "forecast", "observation"], rows)

    def _seasons(self) -> str:
        days = days_by_season(self.rows.valid_time)
        covered = [f"{counted(count, 'day')} in {season}" for season, count in days.items()]
        missing = [season for season in SEASONS if season not in days]
        sentence = f"It was scored on {words.listed(covered)}"
        return f"{sentence}. {words.listed(missing)} went untested." if missing else f"{sentence}."

    def _left_out(self) -> str:
        counts = self.metrics.left_out.sentence().removeprefix("Left out: ")
        counts = counts.replace(" as inputs only", " as inputs, though they are scored")
        return counts or "Nothing in this period failed the quality checks."
