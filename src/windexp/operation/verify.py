"""Score the forecasts that were issued against the observations that have since arrived."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from windexp.counts import counted
from windexp.data.hours import hour_of, hourly_observations, to_times
from windexp.data.power import capacity_notes
from windexp.data.quality.assessment import Quality, assess
from windexp.data.quality.left_out import LeftOut
from windexp.data.tables import Tables
from windexp.data.targets import CAPACITY, GUST, MAIN_TARGETS, POWER, Target, main_target
from windexp.errors import WindexpError
from windexp.models.methods import CHAMPION, RAW, SELECTED
from windexp.operation.verify_events import verify_events
from windexp.protocol.openings import tests_and_openers
from windexp.protocol.records import SiteRecords
from windexp.protocol.site import DELAYS, SiteSettings
from windexp.report import event_words, words
from windexp.report.display import Displayed
from windexp.report.files import as_json, write_files
from windexp.samples.dataset import usable_hours
from windexp.samples.split import MIN_DAYS
from windexp.selection.record import SelectionRecord
from windexp.serving.predictions import KEYS
from windexp.settings import Units, VerifySettings
from windexp.tracking import formats
from windexp.tracking.entries import Verified
from windexp.tracking.forecast_log import ForecastLog
from windexp.tracking.registry import Version
from windexp.verification.comparison import Comparison
from windexp.verification.comparison import records as as_records
from windexp.verification.events import EventScore
from windexp.verification.lead_times import by_lead
from windexp.verification.monitoring import RecentSkill, by_period, failing_sensors, recent_skill, summary

log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class Verification(Displayed):
    champion: SelectionRecord
    start: pd.Timestamp
    end: pd.Timestamp
    forecasts: int  # how many were scored
    replayed: int
    expected_gain: float
    recent: RecentSkill | None  # none with under a week of the champion's forecasts
    alarms: list[str]
    left_out: LeftOut
    scores: pd.DataFrame  # by version and horizon
    over_time: pd.DataFrame
    units: str  # of the chart
    events: list[EventScore]  # of those that the forecasts were issued with
    readiness: str = ""  # for an unscored champion: whether there is enough data for a study by now

    @property
    def by_lead(self) -> pd.DataFrame:
        """The `scores`, with many horizons summarised by day."""
        return by_lead(self.scores, ["version"], self.champion.schedule.day_ahead)

    def write(self, folder: str | Path) -> list[Path]:
        """`verify.json` and `verify.png`."""
        from windexp.report.canvas import Canvas, png, styled
        from windexp.report.operating import monitoring

        over_time = self.over_time.set_axis(self.over_time.index.strftime("%Y-%m-%d")).reset_index(names="start")
        record = {
            "format": 1,
            "site": self.champion.site,
            "simulated": self.champion.simulated,
            "units": self.champion.unit,
            "start": self.start.isoformat(),
            "end": self.end.isoformat(),
            "forecasts": self.forecasts,
            "replayed": self.replayed,
            "expected_gain": self.expected_gain,
            "recent": self.recent.stored() if self.recent else None,
            "alarms": self.alarms,
            "readiness": self.readiness,
            "left_out": self.left_out.model_dump(),
            "scores": as_records(self.scores),
            "events": [score.model_dump() for score in self.events],
            "over_time": as_records(over_time),
        }
        with styled():
            chart = png(
                monitoring(
                    Canvas(self.units, words.labels(self.champion.simulated)), self.over_time, self.expected_gain
                )
            )
        return write_files(folder, {"verify.json": as_json(record), "verify.png": chart})

    @property
    def title(self) -> str:
        dates = f"{self.start:%Y-%m-%d} to {self.end:%Y-%m-%d}"
        return f"{counted(self.forecasts, 'forecast')} ({self.replayed} replayed), {dates}"

    def _summary(self) -> tuple[list[str], pd.DataFrame]:
        return [
            f"{self.title}.",
            *(self.alarms or ["No alarm."]),
            *self.left_out.notes,
            *(" ".join([f"{event_words.heading(one.rule)}.", *event_words.sentences(one)]) for one in self.events),
            *filter(None, [self.readiness]),
        ], self.by_lead


def verify(site: SiteSettings, records: SiteRecords, settings: VerifySettings, units: Units) -> Verification:
    champion = records.registry.get(CHAMPION)
    selection = records.selection(champion)
    for fault in site.try_to_fetch(selection.delay_hours):
        log.warning(fault)
    tables = site.read()
    readiness = _readiness(site, selection, tables) if selection.unscored else ""
    try:
        verification = _verified(site, records, champion, tables, settings, selection.shown_unit(units))
    except WindexpError as error:
        raise WindexpError(f"{error} {readiness}".strip()) from None
    return replace(verification, readiness=readiness)


def _readiness(site: SiteSettings, selection: SelectionRecord, tables: Tables) -> str:
    as_registered = site.model_copy(update={key: getattr(selection, key) for key in (*DELAYS, "target")})
    days = len(np.unique(usable_hours(as_registered.target_history(tables)) // 24))
    if days >= MIN_DAYS:
        return f"There are now {days} days of data, enough for a study: run `windexp study`."
    return f"The model is unscored. There are {days} days of data, and a study needs {MIN_DAYS - days} more."


def _issued(records: SiteRecords, target: Target, days: int) -> pd.DataFrame:
    """The forecasts of the champion's target that can be scored fairly."""
    issued = ForecastLog(records.store, records.site).read(days)
    if issued is None or target.raw not in issued:
        raise WindexpError(f"No forecast has been issued for {records.site}. Run `windexp forecast` first.")
    if (issued := issued[issued.out_of_sample]).empty:
        raise WindexpError("Every issued forecast is of a time that its model learned from. Issue later ones.")
    if target is POWER:
        return issued[issued[target.raw].notna()].drop(columns=issued.filter(like="wind_"))
    return issued[issued[target.name].notna()]


def _verified(
    site: SiteSettings, records: SiteRecords, champion: Version, tables: Tables, settings: VerifySettings, units: str
) -> Verification:
    selection = records.selection(champion)
    issued = _issued(records, MAIN_TARGETS[selection.target], settings.days)
    if selection.target not in tables.observations:
        raise WindexpError(f"The observations have no {selection.target}, which {champion} forecasts. Add it.")
    quality = assess(tables, records.quality_rules(champion, site.rules), *selection.delays, reads_observations=True)
    # Where observations come weeks late by design, their silence is no fault.
    patience = selection.observation_delay_hours if selection.live_observations else np.inf
    alarms = failing_sensors(quality, _at_sensors(records, champion, quality, issued), settings.recent_days, patience)
    alarms += capacity_notes(issued[issued.identity == champion.identity], tables.stations)

    trusted = _trusted_hours(tables, quality, main_target(issued))
    table = _with_observations(issued, trusted)
    if table.empty and not alarms:
        raise WindexpError(
            "No issued forecast has an observation to be scored on yet. Verify again when more has arrived."
        )
    table = _without_closed_tests(records, table)
    if table.empty and not alarms:
        raise WindexpError("No issued forecast is left to score. Issue some after the test period, or evaluate it.")
    left_out = LeftOut.of(
        quality, issued.station.unique(), hour_of(issued.valid_time.min()), hour_of(issued.valid_time.max()) + 1
    )
    for note in (*left_out.notes, *map(str, tables.omissions)):
        log.warning(note)

    days = (table if len(table) else issued).valid_time.dt.floor("D")
    start, end = days.min(), days.max() + pd.Timedelta(days=1)
    if len(table):
        records.ledger.append_once(Verified(stations=sorted(table.station.unique()), start=start, end=end))
    expected_gain = _expected_gain(records, champion)
    recent = recent_skill(table[table.identity == champion.identity], settings.recent_days)
    return Verification(
        champion=selection,
        start=start,
        end=end,
        forecasts=table.issue_time.nunique(),
        replayed=table.issue_time[~table.live].nunique(),
        expected_gain=expected_gain,
        recent=recent,
        alarms=alarms + (recent.alarms(expected_gain, settings.tolerance) if recent else []),
        left_out=left_out,
        scores=summary(table[table.scored], ["version", "horizon"]).reset_index(),
        over_time=by_period(table),
        units=units,
        events=verify_events(site, records, champion, _readings(table, trusted), settings.days),
    )


def _at_sensors(records: SiteRecords, champion: Version, quality: Quality, issued: pd.DataFrame) -> pd.DataFrame:
    """Without the stations that are only forecast for: they have no reading now, and had none in the study."""
    has_sensor = issued.station.isin(list(quality.reading_hours))
    if not has_sensor.all():
        studied = records.splits.snapshot(records.split_of(champion)).observations
        has_sensor |= issued.station.isin(studied.dropna(subset=quality.target).station)
    return issued[has_sensor]


def _trusted_hours(tables: Tables, quality: Quality, target: Target) -> pd.DataFrame:
    hourly = hourly_observations(tables.observations.reindex(columns=["station", "time", target.name, GUST.name]))
    hourly = hourly.merge(quality.faulty_readings(), how="left").assign(
        valid_time=lambda rows: to_times(rows.epoch_hour)
    )
    # The newest hour of a ten-minute logger may still be filling.
    return hourly[hourly.kind.isna() & (hourly.valid_time <= tables.observations.time.max())]


def _readings(scored: pd.DataFrame, trusted: pd.DataFrame) -> pd.DataFrame:
    """Of the forecast hours that are scored, under the variables' own names."""
    target = main_target(scored)
    readings = scored[["identity", *KEYS]].assign(**{target.name: scored[target.observed]})
    return readings.merge(trusted[["station", "valid_time", GUST.name]], how="left")


def _with_observations(issued: pd.DataFrame, trusted: pd.DataFrame) -> pd.DataFrame:
    """The issued forecasts that have a trusted observation."""
    target = main_target(issued)
    observed = trusted[["station", "valid_time", target.name]].rename(columns={target.name: target.observed})
    table = issued.merge(observed).dropna(subset=[target.observed, target.raw])
    return table.assign(observed_power=table.observed_power.clip(0, table[CAPACITY])) if target is POWER else table


def _without_closed_tests(records: SiteRecords, table: pd.DataFrame) -> pd.DataFrame:
    for span, openers in tests_and_openers(records.ledger.entries()):
        inside = table.station.isin(span.stations) & table.valid_time.between(span.start, span.end, inclusive="left")
        # Replaying an opened test with another version would be a second look at it.
        if (hidden := inside & ~table.identity.isin(openers) & ~(table.live & bool(openers))).any():
            targets = counted(hidden.sum(), "target")
            log.info(f"Left out {targets} in a test period that has not been opened for the forecasts' version.")
            table = table[~hidden]
    return table


def _expected_gain(records: SiteRecords, version: Version) -> float:
    """The champion's gain over the raw forecast on its test or, if it has had none, on validation."""
    if records.selection(version).unscored:
        return 0.0
    table = records.runs().read_table(records.evaluation_run(version) or version.run_id, formats.COMPARISON)
    table = table[table.method.isin([SELECTED, RAW])]
    return Comparison(table).gain(SELECTED, RAW, "mae").gain if (table.method == RAW).any() else 0.0
