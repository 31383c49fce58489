"""A forecast from a registered version and a site's tables."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import pandas as pd

from windexp.data.hours import HOUR, hour_of
from windexp.data.places import named
from windexp.data.power import capacity_notes
from windexp.data.quality.assessment import QualityRules, assess
from windexp.data.quality.left_out import LeftOut
from windexp.data.tables import Tables
from windexp.data.targets import POWER, main_target
from windexp.errors import WindexpError
from windexp.models.methods import RAW, SELECTED
from windexp.operation.events import turbine_of, version_rules
from windexp.operation.outlook import Outlook, outlook, scenarios
from windexp.protocol.records import SiteRecords
from windexp.protocol.site import SiteSettings
from windexp.report import event_words, words
from windexp.report.display import Displayed
from windexp.report.files import as_csv, as_json, as_utc_text, in_units, write_files
from windexp.serving.input_checks import quality_notes
from windexp.serving.predictions import KEYS, with_probabilities, with_turbine_power
from windexp.serving.predictor import Forecasts
from windexp.serving.request import refuse_times_without_zone
from windexp.settings import Presentation
from windexp.tracking.forecast_log import ForecastLog
from windexp.tracking.loading import LoadedModel
from windexp.tracking.registry import Version
from windexp.verification.comparison import records as as_records

log = logging.getLogger(__name__)

TOTAL_FILE, SCENARIOS_FILE = "total.csv", "scenarios.csv"
MAX_STATIONS_NAMED = 3


@dataclass(frozen=True, repr=False)
class IssuedForecast(Displayed):
    version: Version
    predictions: pd.DataFrame  # in m/s, and power in the user's unit
    missing: list[str]  # what was missing or left out of the inputs
    left_out: LeftOut
    presentation: Presentation
    credits: tuple[str, ...]
    timezone: str = "UTC"  # of the issue times
    unscored: bool = False
    outlook: Outlook = field(default_factory=Outlook)
    total: pd.DataFrame | None = None  # the predictions of a fleet's power
    scenarios: pd.DataFrame | None = None

    @property
    def windows(self) -> pd.DataFrame:
        """For each event and station, the first window that is `likely` enough, or else the likeliest."""
        return self.outlook.windows()

    @property
    def event_lines(self) -> list[str]:
        return event_words.next_windows(self.outlook.rules, self.windows, self.timezone, MAX_STATIONS_NAMED)

    @property
    def with_total(self) -> pd.DataFrame:
        """The predictions, after those of the fleet's total if there is one."""
        return pd.concat([self.total, self.predictions], ignore_index=True)

    @property
    def labels(self) -> list[str]:
        return words.labels(bool(self.predictions.simulated.any()), unscored=self.unscored)

    def write(self, folder: str | Path) -> list[Path]:
        """`forecast.csv`, `.json` and `.png`; `total.csv` for a fleet's power; and `scenarios.csv` if asked for."""
        from windexp.report.canvas import Canvas, png, styled
        from windexp.report.operating import fan

        units, simulated = self.presentation.units, bool(self.predictions.simulated.any())
        rows = in_units(self.predictions, units, self.timezone)
        record = {
            "format": 1,
            "model": self.version.name,
            "version": self.version.number,
            "issue_time": rows.issue_time.iloc[0],
            "units": units,
            "simulated": simulated,
            "unscored": self.unscored,
            "missing": self.missing,
            "left_out": self.left_out.model_dump(),
            "credits": self.credits,
            "predictions": as_records(rows.drop(columns=["units", "simulated"])),
            "events": self._event_records(),
        }
        tables = {"forecast.csv": rows}
        if self.total is not None:
            tables[TOTAL_FILE] = in_units(self.total, units, self.timezone)
            record["total"] = as_records(tables[TOTAL_FILE].drop(columns=["units", "simulated"]))
        if self.scenarios is not None:
            tables[SCENARIOS_FILE] = in_units(self.scenarios, units, self.timezone).assign(simulated=simulated)
        canvas = Canvas(units, self.labels, main_target(rows), self.timezone)
        footnote = " ".join([*self.missing[:2], *self.credits])
        with styled():
            thresholds, rules = self.presentation.thresholds, self.outlook.rules
            picture = png(fan(canvas, self.with_total, str(self.version), thresholds, footnote, rules, self.windows))
        contents = {name: as_csv(table) for name, table in tables.items()}
        files = write_files(folder, {**contents, "forecast.json": as_json(record), "forecast.png": picture})
        for name in {TOTAL_FILE, SCENARIOS_FILE} - set(tables):
            _remove_stale(files[0].with_name(name))
        return files

    def _event_records(self) -> list[dict[str, object]]:
        windows, records = self.windows, []
        for rule in self.outlook.rules:
            rows = windows[windows.event == rule.name].drop(columns="event")
            rows = rows.assign(**{name: as_utc_text(rows[name]) for name in ("first_hour", "last_hour")})
            records.append(rule.model_dump() | {"description": rule.describe(), "windows": as_records(rows)})
        return records

    def _summary(self) -> tuple[list[str], pd.DataFrame]:
        table, target = self.with_total, main_target(self.predictions)
        unit = self.presentation.units if target is POWER else target.unit
        title = words.titled(f"{words.issued(self.version, table)}, in {unit}", self.labels) + "."
        columns = ["station", "valid_time", "horizon", target.name, target.quantile(10), target.quantile(90)]
        return [title, *self.missing, *self.event_lines], table.loc[table.scored, columns]


def _remove_stale(file: Path) -> None:
    """An earlier forecast's file would pass for this one's. One of the user's own that has its name stays."""
    if file.is_file():
        with file.open("rb") as stream:
            is_ours = stream.readline().startswith(",".join(KEYS).encode())
        if is_ours:
            file.unlink()


def issue_hour(time: str | datetime, local_timezone: str | None) -> pd.Timestamp:
    """In UTC, rounded down."""
    try:
        stamp = pd.Timestamp(time)
    except ValueError, TypeError:
        stamp = pd.NaT
    if stamp is pd.NaT:
        raise WindexpError(f"The issue_time {time!r} cannot be read. Write it as 2025-01-31T06:00Z.")
    refuse_times_without_zone(pd.Series([stamp], name="issue_time"), local_timezone)
    return (stamp.tz_convert("UTC") if stamp.tz else stamp.tz_localize("UTC")).floor("h")


def current_inputs(
    site: SiteSettings, delay_hours: float, asked_time: str | datetime | None
) -> tuple[Tables, pd.Timestamp, list[str]]:
    """The site's data and the issue time; and what went wrong in updating and reading the data, if anything."""
    source = site.source
    issue_time = issue_hour(asked_time, source.local_timezone) if asked_time else source.now().floor("h")
    if issue_time > pd.Timestamp.now("UTC") and not source.simulated:
        raise WindexpError(
            f"The issue time {issue_time:%Y-%m-%d %H:%M} UTC has not come yet. Leave issue_time out for now."
        )
    faults = [] if asked_time else site.try_to_fetch(delay_hours)
    tables = site.read()
    return tables, issue_time, faults + reading_notes(tables)


def reading_notes(tables: Tables) -> list[str]:
    """Without the impossible values, which are as a rule a logger's marks for a gap."""
    return [str(omission) for omission in tables.omissions if omission.kind != "impossible"]


def issue(
    site: SiteSettings,
    records: SiteRecords,
    version: Version,
    model: LoadedModel,
    asked_time: str | datetime | None,
    horizons: Sequence[int],
    presentation: Presentation,
    count: int = 0,
    seed: int = 0,
) -> IssuedForecast:
    """Forecast every hour that the model serves, which has to include the `horizons`, and add that to the log.

    `count` and `seed` are those of the scenarios, if any are wanted.
    """
    if beyond := set(horizons) - set(model.horizons):
        raise WindexpError(f"{version} has no +{min(beyond)} h. Leave the horizon out, or run a study with it.")
    selection = records.selection(version)
    rules, turbine = version_rules(site.events, presentation.units, site, selection, model), turbine_of(site, selection)
    tables, issue_time, faults = current_inputs(site, model.delay_hours, asked_time)
    methods = [method for method in (SELECTED, RAW) if method in model.methods]
    forecasts = forecast(records, version, model, tables, site.rules, issue_time, model.horizons, methods)
    table = forecasts.predictions[SELECTED]
    drawn = scenarios(model, table, count, seed, turbine) if count else None
    ahead = outlook(model, rules, table, forecasts.predictions.get(RAW), turbine)
    missing = forecasts.notes + faults + ahead.notes
    for note in missing:
        log.warning(note)
    target, raw = main_target(table), forecasts.predictions.get(RAW, table.head(0))
    logged = table.merge(raw[[*KEYS, target.name]].rename(columns={target.name: target.raw}), how="left")
    logged["out_of_sample"] = hour_of(issue_time) >= model.fitted_until
    ForecastLog(records.store, records.site).add(
        logged, version, live=not asked_time, missing=missing, events=ahead.logged()
    )
    presentation, table = selection.presented(presentation), with_turbine_power(table, site.turbine_curve())
    table = ahead.added_to(with_probabilities(table, presentation.thresholds, presentation.units))
    total = None if ahead.total is None else ahead.added_to(ahead.total, is_total=True)
    # Local time is shown for the zone that the user names now, or else for that of the study.
    zone = site.issue.timezone if "issue" in site.model_fields_set else selection.schedule.timezone
    return IssuedForecast(
        version,
        table,
        missing,
        forecasts.left_out,
        presentation,
        site.source.credits,
        zone,
        selection.unscored,
        ahead,
        total,
        drawn,
    )


def forecast(
    records: SiteRecords,
    version: Version,
    model: LoadedModel,
    tables: Tables,
    rules: QualityRules,
    issue_time: pd.Timestamp,
    horizons: Sequence[int],
    methods: Sequence[str],
) -> Forecasts:
    """At each of the model's stations. The notes name all that has no forecast."""
    issues = pd.DataFrame(model.stations)[["station"]].assign(issue_time=issue_time)
    if not issues.station.isin(tables.stations.station).any():
        raise WindexpError(
            f"{version} is for {', '.join(issues.station[:3])}, which this data lacks. Give `forecast` the "
            "site of its study."
        )
    trusted, notes, left_out = (
        (tables, [], None) if model.judges_its_inputs else _judged(records, version, model, tables, rules, issue_time)
    )
    try:
        result = model.forecast(trusted, rules, issues, horizons, methods)
    except WindexpError as error:
        raise WindexpError(" ".join([*notes, str(error)])) from None
    notes += result.notes + capacity_notes(result.predictions[SELECTED], tables.stations)
    if unknown := sorted(set(tables.forecasts.station.unique()) - set(issues.station)):
        notes.append(f"{version} was not trained for {named(pd.Series(unknown))}: no forecast there until you retrain.")
    if lacking := sorted(set(issues.station) - set(result.predictions[SELECTED].station)):
        notes.append(
            f"There is no forecast for {named(pd.Series(lacking))}: no trusted run reaches past the issue time."
        )
    if unreached := len(issues) * len(horizons) - len(result.predictions[SELECTED]):
        notes.append(f"No published run reaches {unreached} of the hours, which are left out.")
    return result._replace(notes=notes, left_out=left_out or result.left_out)


def _judged(
    records: SiteRecords,
    version: Version,
    model: LoadedModel,
    tables: Tables,
    rules: QualityRules,
    issue_time: pd.Timestamp,
) -> tuple[Tables, list[str], LeftOut | None]:
    """The quality step for a version of format 1, which has none of its own.

    Its inputs change only when they have a clear fault, so that on sound data it forecasts as it always has.
    """
    selection, split = records.selection(version), records.split_of(version).split
    recent = tables.between(issue_time - model.history_hours * HOUR, issue_time)
    quality = assess(recent, records.quality_rules(version, rules), *selection.delays, split.reads_observations)
    if not quality.has_clear_fault(recent):
        return tables, [], None
    trusted = quality.trusted_tables(recent, hour_of(issue_time - selection.observation_delay_hours * HOUR))
    left_out = LeftOut.of(quality, tables.stations.station, 0, hour_of(issue_time) + 1)
    return trusted, quality_notes(quality, issue_time, *selection.delays), left_out
