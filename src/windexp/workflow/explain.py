"""Explain a registered version's models, on validation samples or on a test that it has opened."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from windexp.errors import WindexpError
from windexp.models.predictions import KEYS
from windexp.models.predictor import SELECTED
from windexp.progress import progress
from windexp.samples.dataset import drawn_table
from windexp.samples.split import Period
from windexp.verification.comparison import records
from windexp.verification.explanation import decision, importance
from windexp.workflow.config import Config
from windexp.workflow.evaluate import dataset_of, stored_evaluation
from windexp.workflow.forecast import asked_issue_time
from windexp.workflow.outputs import OPENING, check_output, staged, write_json
from windexp.workflow.site import Site, read_source

FILES = ("explain.html", "explain.json")


@dataclass
class Explanation:
    record: dict[str, Any]
    files: list[Path]


def explain(site: Site) -> Explanation:
    from windexp.report.explanation import render_explanation

    config = site.config
    check_output(config.output_folder)
    version = site.registry.get(config.version or "champion")
    selection, evaluation, pinned = site.selection(version), stored_evaluation(site, version), site.split_of(version)
    methods, horizons = _methods(config, selection)
    period: Period = "test" if evaluation else "validation"
    tables = site.splits.snapshot(pinned)
    samples = drawn_table(dataset_of(site, version, tables).samples(period, horizons), config.explain.samples)
    model, rules = site.load(version), config.site.quality_rules
    chosen = _chosen(config, samples, horizons, selection["stations"])
    probe = model.probe(tables, rules, pd.concat([samples[KEYS], chosen]))
    progress("Removing each group of inputs")
    table = importance(probe, samples, methods, pinned.by_station)
    if config.issue_time:
        probe = model.probe(read_source(config), rules, pd.concat([samples[KEYS], chosen]))
    background = np.flatnonzero(probe.usable[:-1] & (samples.horizon == chosen.horizon.item()))
    if not probe.usable[-1] or not len(background):
        raise WindexpError(
            f"The data has no usable run for that forecast, or none left of the {period} period to compare it with. "
            "Choose another issue_time, explain.station or explain.horizon."
        )
    progress("Adding up one forecast")
    forecast = chosen.assign(**{name: chosen[name].dt.strftime("%Y-%m-%dT%H:%MZ") for name in KEYS[1:3]})
    record = {
        "format": 1,
        "site": site.name,
        "model": version.name,
        "version": version.number,
        "period": period,
        "in_sample": not evaluation,
        "simulated": selection["simulated"],
        "retrospective": bool(evaluation and site.runs.read_json(evaluation, OPENING)["reasons"]),
        "samples": len(samples),
        "units": "m/s",
        "importance": records(table),
        "forecast": records(forecast)[0],
        "decisions": [decision(probe, len(samples), background, method) for method in methods],
        "credits": selection["credits"],
    }
    with staged(config.output_folder) as folder:
        (folder / FILES[0]).write_text(render_explanation(record, config.units), encoding="utf-8")
        write_json(folder / FILES[1], record)
    return Explanation(record, [config.output_folder / name for name in FILES])


def _methods(config: Config, selection: dict[str, Any]) -> tuple[list[str], list[int]]:
    """With the horizons that all of them serve."""
    known = selection["comparison_set"]
    learned = {row["family"] for row in selection["ranking"] if row["role"] != "baseline"} - {"blend"}
    methods = list(dict.fromkeys(config.explain.models or [SELECTED, *sorted(learned)]))
    if unknown := [method for method in methods if method not in known]:
        raise WindexpError(f"This version has no model {unknown[0]}. Choose from {', '.join(known)}, or set version.")
    if not (horizons := [h for h in selection["horizons"] if all(str(h) in known[method] for method in methods)]):
        raise WindexpError(f"{', '.join(methods)} have no horizon in common. Name fewer in explain.models.")
    return methods, horizons


def _chosen(config: Config, samples: pd.DataFrame, horizons: list[int], stations: list[str]) -> pd.DataFrame:
    """The forecast that was asked for. What is left open comes from the first sample that fits."""
    station, horizon = config.explain.station, config.explain.horizon or horizons[0]
    if horizon not in horizons:
        raise WindexpError(
            f"These models were not all scored at +{horizon} h. Set explain.horizon to one of {horizons}."
        )
    if station and station not in stations:
        raise WindexpError(f"There is no station {station}. Set explain.station to one such as {stations[0]}.")
    fit = 2 * (samples.horizon == horizon) + (samples.station == station)
    sample = samples.loc[fit.idxmax()]
    issue_time = asked_issue_time(config) or sample.issue_time
    values = station or sample.station, issue_time, issue_time + pd.Timedelta(hours=horizon), horizon
    return pd.DataFrame([values], columns=KEYS)
