"""Explain a registered version's models, on validation samples or on a test that it has opened."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from windexp.data.targets import main_target
from windexp.errors import WindexpError
from windexp.models.methods import BLEND, SELECTED
from windexp.operation.forecast import issue_hour
from windexp.progress import progress
from windexp.protocol.records import SiteRecords
from windexp.protocol.site import SiteSettings
from windexp.report import words
from windexp.report.display import Displayed
from windexp.report.files import as_json, write_files
from windexp.samples.dataset import drawn_table
from windexp.selection.record import SelectionRecord
from windexp.serving.predictions import KEYS
from windexp.settings import ExplainSettings, Units
from windexp.tracking import formats
from windexp.tracking.loading import LoadedModel
from windexp.tracking.registry import Version
from windexp.verification.comparison import records as as_records
from windexp.verification.explanation import ExplainedForecast, ExplanationRecord, decision, importance
from windexp.verification.metrics import TestOpening


@dataclass(frozen=True, repr=False)
class Explanation(Displayed):
    record: ExplanationRecord
    units: str  # of the page

    @property
    def importance(self) -> pd.DataFrame:
        """By method, target and group of inputs: how far the median moves without it, and how its MAE grows."""
        return pd.DataFrame(self.record.importance)

    @property
    def growth(self) -> pd.DataFrame:
        """The MAE that is added without each group, by method."""
        table = self.importance[self.importance.target == main_target(set(self.importance.target)).name]
        growth = table.pivot_table("growth", "group", "method", sort=False)
        return growth.sort_values(growth.columns[0], ascending=False)

    def write(self, folder: str | Path) -> list[Path]:
        """`explain.html` and `explain.json`."""
        from windexp.report.explanation import render_explanation

        return write_files(
            folder, {"explain.html": render_explanation(self.record, self.units), "explain.json": as_json(self.record)}
        )

    def title(self, units: str) -> str:
        """Of `growth`, shown in these units."""
        record = self.record
        title = f"{record.model} version {record.version}: MAE added without a group, in {units}"
        return words.titled(title, words.labels(record.simulated, record.retrospective, record.period))

    def _summary(self) -> tuple[list[str], pd.DataFrame]:
        return [self.title(self.record.units)], self.growth


def explain(
    site: SiteSettings,
    records: SiteRecords,
    version: Version,
    model: LoadedModel,
    settings: ExplainSettings,
    asked_time: str | datetime | None,
    units: Units,
) -> Explanation:
    selection, evaluation, pinned = (
        records.selection(version),
        records.evaluation_run(version),
        records.split_of(version),
    )
    if selection.unscored:
        raise WindexpError(f"{version} is the scaled raw forecast, with nothing to explain. Run a study when you can.")
    methods, horizons = _methods(settings.models, selection)
    tables = records.splits.snapshot(pinned)
    dataset = records.dataset(version, tables, site.rules)
    samples = drawn_table(dataset.samples("test" if evaluation else "validation", horizons), settings.samples)
    issue_time = issue_hour(asked_time, site.source.local_timezone) if asked_time else None
    chosen = _chosen(settings, issue_time, samples, horizons, selection.stations)
    keys = pd.concat([samples[KEYS], chosen])
    probe = model.probe(tables, site.rules, keys)
    progress("Removing each group of inputs")
    table = importance(probe, samples, methods, pinned.split.by)
    if issue_time:
        probe = model.probe(site.read(), site.rules, keys)
    background = np.flatnonzero(probe.usable[:-1] & (samples.horizon == chosen.horizon.item()))
    if not probe.usable[-1] or not len(background):
        raise WindexpError(
            "The data has no usable run for that forecast, or none left of the samples to compare it with. "
            "Choose another issue_time, explain.station or explain.horizon."
        )
    progress("Adding up one forecast")
    times = {name: chosen[name].dt.strftime("%Y-%m-%dT%H:%MZ") for name in ("issue_time", "valid_time")}
    record = ExplanationRecord(
        site=site.name,
        model=version.name,
        version=version.number,
        period="test" if evaluation else "validation",
        in_sample=not evaluation,
        simulated=selection.simulated,
        retrospective=bool(evaluation and records.runs().read(evaluation, formats.OPENING, TestOpening).reasons),
        samples=len(samples),
        units=selection.unit,
        importance=as_records(table),
        forecast=ExplainedForecast(**as_records(chosen.assign(**times))[0]),
        decisions=[decision(probe, len(samples), background, method) for method in methods],
        credits=selection.credits,
    )
    return Explanation(record, selection.shown_unit(units))


def _methods(asked: list[str], selection: SelectionRecord) -> tuple[list[str], list[int]]:
    """With the horizons that all of them serve."""
    known = selection.comparison_set
    learned = {row.family for row in selection.ranking if row.role != "baseline"} - {BLEND}
    methods = list(dict.fromkeys(asked or [SELECTED, *sorted(learned)]))
    if unknown := [method for method in methods if method not in known]:
        raise WindexpError(f"This version has no model {unknown[0]}. Choose from {', '.join(known)}, or set version.")
    if not (horizons := [hours for hours in selection.horizons if all(hours in known[method] for method in methods)]):
        raise WindexpError(f"{', '.join(methods)} have no horizon in common. Name fewer in explain.models.")
    return methods, horizons


def _chosen(
    settings: ExplainSettings,
    issue_time: pd.Timestamp | None,
    samples: pd.DataFrame,
    horizons: list[int],
    stations: list[str],
) -> pd.DataFrame:
    """The forecast that was asked for. What is left open comes from the first sample that fits."""
    station, horizon = settings.station, settings.horizon or horizons[0]
    if horizon not in horizons:
        raise WindexpError(
            f"These models were not all scored at +{horizon} h. Set explain.horizon to one of {horizons}."
        )
    if station and station not in stations:
        raise WindexpError(f"There is no station {station}. Set explain.station to one such as {stations[0]}.")
    fit = 2 * (samples.horizon == horizon) + (samples.station == station)
    sample = samples.loc[fit.idxmax()]
    issue_time = issue_time or sample.issue_time
    values = station or sample.station, issue_time, issue_time + pd.Timedelta(hours=horizon), horizon
    return pd.DataFrame([values], columns=KEYS)
