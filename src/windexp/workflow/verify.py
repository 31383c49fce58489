"""Score the forecasts that were issued against the observations that have since arrived."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from windexp.data.hours import hour_of, hourly_observations, to_times
from windexp.data.quality.assessment import Quality, assess
from windexp.data.quality.left_out import LeftOut
from windexp.data.tables import Tables
from windexp.errors import WindexpError
from windexp.models.predictor import SELECTED
from windexp.tracking.forecast_log import ForecastLog
from windexp.tracking.openings import Span, record_once, tests_and_openers
from windexp.tracking.registry import Version
from windexp.verification.comparison import Comparison, records
from windexp.verification.monitoring import by_period, failing_sensors, recent_state, summary
from windexp.workflow.evaluate import stored_evaluation
from windexp.workflow.outputs import COMPARISON, check_output, staged, write_json
from windexp.workflow.site import Site, read_source, try_to_fetch

log = logging.getLogger(__name__)

FILES = ("verify.json", "verify.png")


@dataclass
class Verification:
    record: dict[str, Any]
    files: list[Path]


def verify(site: Site) -> Verification:
    from windexp.report.canvas import Canvas, png, styled
    from windexp.report.series import monitoring

    config = site.config
    check_output(config.output_folder)
    champion = site.registry.get("champion")
    issued = ForecastLog(site.store, site.name).read(config.verify.days)
    if issued is None:
        raise WindexpError(f"No forecast has been issued for {site.name}. Run `windexp forecast` first.")
    issued, selection = issued[issued.out_of_sample], site.selection(champion)
    for fault in try_to_fetch(config, selection["delay_hours"]):
        log.warning(fault)
    tables = read_source(config)
    delays = selection["delay_hours"], selection["observation_delay_hours"]
    quality = assess(tables, site.quality_rules(champion), *delays, reads_observations=True)
    sensor_alarms = failing_sensors(quality, issued, config.verify.recent_days, selection["observation_delay_hours"])
    table, left_out = _with_observations(issued, tables, quality)
    if table.empty and not sensor_alarms:
        raise WindexpError(
            "No issued forecast has an observation to be scored on yet. Verify again when more has arrived."
        )
    table = _without_closed_tests(site, table)
    if table.empty and not sensor_alarms:
        raise WindexpError("No issued forecast is left to score. Issue some after the test period, or evaluate it.")
    for note in (*left_out.notes, *map(str, tables.omissions)):
        log.warning(note)
    shown = table if len(table) else issued
    start, end = shown.valid_time.min().floor("D"), shown.valid_time.max().floor("D") + pd.Timedelta(days=1)
    if len(table):
        record_once(site.ledger, Span(sorted(table.station.unique()), start, end).entry("verification"))
    expected = _expected_gain(site, champion)
    periods = by_period(table)
    state = recent_state(
        table[table.identity == champion.identity], expected, config.verify.recent_days, config.verify.tolerance
    )
    record = {
        "format": 1,
        "site": site.name,
        "simulated": site.simulated,
        "units": "m/s",
        "start": start.isoformat(),
        "end": end.isoformat(),
        "forecasts": table.issue_time.nunique(),
        "replayed": table.issue_time[~table.live].nunique(),
        "expected_gain": expected,
        "recent": state["recent"],
        "alarms": sensor_alarms + state["alarms"],
        "left_out": left_out.model_dump(),
        "scores": records(summary(table[table.scored], ["version", "horizon"]).reset_index()),
        "over_time": records(periods.set_axis(periods.index.strftime("%Y-%m-%d")).reset_index(names="start")),
    }
    with staged(config.output_folder) as folder, styled():
        write_json(folder / FILES[0], record)
        canvas = Canvas(config.units, ["simulated data"] * site.simulated)
        (folder / FILES[1]).write_bytes(png(monitoring(canvas, periods, expected)))
    return Verification(record, [config.output_folder / name for name in FILES])


def _with_observations(issued: pd.DataFrame, tables: Tables, quality: Quality) -> tuple[pd.DataFrame, LeftOut]:
    """The issued forecasts that have a trusted observation, and what was left out over their times."""
    hourly = hourly_observations(tables.observations[["station", "time", "wind_speed"]])
    hourly = hourly.merge(quality.faulty_readings(), how="left")
    hourly = hourly[hourly.kind.isna()].assign(observed_wind_speed=hourly.wind_speed)
    hourly["valid_time"] = to_times(hourly.epoch_hour)
    # The newest hour of a ten-minute logger may still be filling.
    hourly = hourly[hourly.valid_time <= tables.observations.time.max()][
        ["station", "valid_time", "observed_wind_speed"]
    ]
    table = issued.merge(hourly).dropna(subset=["observed_wind_speed", "raw_wind_speed"])
    if issued.empty:
        return table, LeftOut()
    start, end = hour_of(issued.valid_time.min()), hour_of(issued.valid_time.max()) + 1
    return table, LeftOut.of(quality, issued.station.unique(), start, end)


def _without_closed_tests(site: Site, table: pd.DataFrame) -> pd.DataFrame:
    for span, openers in tests_and_openers(site.ledger.entries()):
        inside = table.station.isin(span.stations) & table.valid_time.between(span.start, span.end, inclusive="left")
        # Replaying an opened test with another version would be a second look at it.
        if (hidden := inside & ~table.identity.isin(openers) & ~(table.live & bool(openers))).any():
            log.info(
                f"{hidden.sum()} targets lie in a test period that has not been opened for their version, and "
                "are left out."
            )
            table = table[~hidden]
    return table


def _expected_gain(site: Site, version: Version) -> float:
    """The champion's gain over the raw forecast on its test or, if it has had none, on validation."""
    evaluation = stored_evaluation(site, version)
    table = site.runs.read_table(evaluation or version.run_id, COMPARISON)
    return Comparison(table).gain(SELECTED, "raw", "mae").gain if (table.method == "raw").any() else 0.0
