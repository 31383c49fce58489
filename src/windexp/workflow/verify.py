"""Score the forecasts that were issued against the observations that have since arrived."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from windexp.errors import WindexpError
from windexp.models.predictor import SELECTED
from windexp.samples.hours import hourly_observations, to_times
from windexp.tracking.forecast_log import ForecastLog
from windexp.tracking.openings import Span, record_once, tests_and_openers
from windexp.tracking.registry import Version
from windexp.verification.comparison import Comparison, records
from windexp.verification.monitoring import by_period, recent_state, summary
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
    site.check_reading(champion)
    table = _verifiable(site)
    start, end = table.valid_time.min().floor("D"), table.valid_time.max().floor("D") + pd.Timedelta(days=1)
    record_once(site.ledger, Span(sorted(table.station.unique()), start, end).entry("verification"))
    expected = _expected_gain(site, champion)
    periods = by_period(table)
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
        **recent_state(
            table[table.identity == champion.identity], expected, config.verify.recent_days, config.verify.tolerance
        ),
        "scores": records(summary(table[table.scored], ["version", "horizon"]).reset_index()),
        "over_time": records(periods.set_axis(periods.index.strftime("%Y-%m-%d")).reset_index(names="start")),
    }
    with staged(config.output_folder) as folder, styled():
        write_json(folder / FILES[0], record)
        canvas = Canvas(config.units, ["simulated data"] * site.simulated)
        (folder / FILES[1]).write_bytes(png(monitoring(canvas, periods, expected)))
    return Verification(record, [config.output_folder / name for name in FILES])


def _verifiable(site: Site) -> pd.DataFrame:
    table = ForecastLog(site.store, site.name).read(site.config.verify.days)
    if table is None:
        raise WindexpError(f"No forecast has been issued for {site.name}. Run `windexp forecast` first.")
    for fault in try_to_fetch(site.config):
        log.warning(fault)
    observations = read_source(site.config).observations
    hourly = hourly_observations(observations[["station", "time", "wind_speed"]])
    # The newest hour of a ten-minute logger may still be filling.
    hourly = hourly.assign(valid_time=to_times(hourly.epoch_hour), observed_wind_speed=hourly.wind_speed)
    hourly = hourly[hourly.valid_time <= observations.time.max()][["station", "valid_time", "observed_wind_speed"]]
    table = table[table.out_of_sample].merge(hourly).dropna(subset=["observed_wind_speed", "raw_wind_speed"])
    if table.empty:
        raise WindexpError(
            "No issued forecast has an observation to be scored on yet. Verify again when more has arrived."
        )
    for span, openers in tests_and_openers(site.ledger.entries()):
        inside = table.station.isin(span.stations) & table.valid_time.between(span.start, span.end, inclusive="left")
        # Replaying an opened test with another version would be a second look at it.
        if (hidden := inside & ~table.identity.isin(openers) & ~(table.live & bool(openers))).any():
            log.info(
                f"{hidden.sum()} targets lie in a test period that has not been opened for their version, and "
                "are left out."
            )
            table = table[~hidden]
    if table.empty:
        raise WindexpError("No issued forecast is left to score. Issue some after the test period, or evaluate it.")
    return table


def _expected_gain(site: Site, version: Version) -> float:
    """The champion's gain over the raw forecast on its test or, if it has had none, on validation."""
    evaluation = stored_evaluation(site, version)
    table = site.runs.read_table(evaluation or version.run_id, COMPARISON)
    return Comparison(table).gain(SELECTED, "raw", "mae").gain if (table.method == "raw").any() else 0.0
