"""A stored result as files: metrics and the report, in the run's artifacts and in the output folder."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from windexp.data.quality.left_out import LeftOut
from windexp.data.wind import PER_METRE_PER_SECOND
from windexp.errors import check_writable
from windexp.models.predictions import with_probabilities
from windexp.models.predictor import SELECTED
from windexp.progress import progress
from windexp.tracking.openings import declarations
from windexp.tracking.registry import Version
from windexp.verification.comparison import Comparison, Question
from windexp.workflow.config import Config, digest
from windexp.workflow.site import SELECTION, Site

COMPARISON, OPENING = "comparison.parquet", "opening.json"
CURVES, IMPORTANCE = "curves.parquet", "importance.parquet"
VALIDATION_PREDICTIONS, PREDICTIONS = "validation_predictions.parquet", "predictions.parquet"
METRICS, REPORT = "metrics.json", "report.html"
FILES = (SELECTION, VALIDATION_PREDICTIONS, PREDICTIONS, METRICS, REPORT)


@dataclass
class Published:
    metrics: dict[str, Any]
    selection: dict[str, Any]
    files: list[Path]


def write_json(file: Path, value: object) -> None:
    file.write_text(json.dumps(value, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def in_units(predictions: pd.DataFrame, units: str) -> pd.DataFrame:
    """A predictions table for people to read."""
    speeds = predictions.filter(regex="^wind_(speed|gust|east|north)") * PER_METRE_PER_SECOND[units]
    times = {name: predictions[name].dt.strftime("%Y-%m-%dT%H:%M:%SZ") for name in ("issue_time", "valid_time")}
    return predictions.assign(**speeds, **times, units=units).round(6)


def write_csv(file: Path, rows: pd.DataFrame) -> None:
    """A spreadsheet would run a name that starts like a formula."""
    names = {
        name: rows[name].str.replace(r"^([=+@\t\r-])", r"'\1", regex=True) for name in rows.filter(regex="station$")
    }
    rows.assign(**names).to_csv(file, index=False)


def champion_predictions(comparison: pd.DataFrame) -> pd.DataFrame:
    own = comparison[comparison.method == SELECTED].drop(columns="method")
    own = own.drop(columns=own.filter(like="observed_").columns)
    return own.sort_values(["station", "issue_time", "horizon"], ignore_index=True)


def check_output(folder: Path) -> None:
    check_writable(folder, "Set output to a folder that you can write to")


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` once all are written."""
    check_output(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
        yield Path(scratch)
        for file in Path(scratch).iterdir():
            file.replace(folder / file.name)


def publish(site: Site, version: Version, evaluation_run: str | None = None) -> Published:
    """The test result if there is an evaluation, or else the validation result. Rendered once for each presentation."""
    config, run_id = site.config, evaluation_run or version.run_id
    names = [name for name in FILES if evaluation_run or name != PREDICTIONS]
    declared = declarations(site.ledger.entries(), site.split_of(version).test_span) if evaluation_run else []
    presentation = digest([config.units, config.thresholds, version.number, declared])
    if site.runs.get(run_id).tags.get("presentation") != presentation:
        progress("Writing the report")
        with site.store.upload(run_id) as folder:
            _render(site, version, evaluation_run, declared, folder)
        if declared:
            site.registry.tag(version, test="retrospective")
            site.runs.tag(run_id, retrospective=True)
        site.runs.tag(run_id, presentation=presentation)
    with staged(config.output_folder) as folder:
        for name in names:
            with site.store.download(run_id, name) as file:
                shutil.copyfile(file, folder / name)
        metrics, selection = (json.loads((folder / name).read_text(encoding="utf-8")) for name in (METRICS, SELECTION))
    if not evaluation_run:
        # Another selection's test predictions would pass for this one's. They remain in its evaluation run.
        (config.output_folder / PREDICTIONS).unlink(missing_ok=True)
    return Published(metrics, selection, [config.output_folder / name for name in names])


def _render(site: Site, version: Version, evaluation_run: str | None, declared: list[str], folder: Path) -> None:
    from windexp.report.page import render_report

    config, runs = site.config, site.runs
    selection = site.selection(version)
    table = runs.read_table(evaluation_run or version.run_id, COMPARISON)
    opening = runs.read_json(evaluation_run, OPENING) if evaluation_run else {"reasons": [], "notes": []}
    # Format 1 left nothing out.
    left_out = LeftOut(**opening.pop("left_out", {}) if evaluation_run else selection.get("left_out_of_validation", {}))
    opening["reasons"] = list(dict.fromkeys([*opening["reasons"], *declared]))
    period = "test" if evaluation_run else "validation"
    held_out = selection["held_out"][period]
    metrics = {
        "format": 1,
        "site": selection["site"],
        "model": version.name,
        "version": version.number,
        "selection": selection["hash"],
        "period": period,
        **held_out,
        "simulated": selection["simulated"],
        "retrospective": bool(opening["reasons"]),
        **opening,
        "left_out": left_out.model_dump(),
        **comparison_metrics(
            table,
            config,
            [Question(**question) for question in selection["questions"]],
            bool(held_out["held_out_stations"]),
        ),
    }
    write_json(folder / METRICS, metrics)
    curves, importance = (runs.read_table(version.run_id, name) for name in (CURVES, IMPORTANCE))
    (folder / REPORT).write_text(
        render_report(metrics, selection, table, curves, importance, config.units), encoding="utf-8"
    )
    if evaluation_run:
        write_json(folder / SELECTION, selection)
        runs.read_table(version.run_id, VALIDATION_PREDICTIONS).to_parquet(folder / VALIDATION_PREDICTIONS)
        predictions = with_probabilities(
            champion_predictions(table), config.thresholds, PER_METRE_PER_SECOND[config.units]
        )
        predictions.assign(retrospective=metrics["retrospective"]).to_parquet(folder / PREDICTIONS)


def comparison_metrics(
    table: pd.DataFrame, config: Config, questions: list[Question], by_station: bool = False
) -> dict[str, Any]:
    comparison = Comparison(table, by_station)
    return {
        "units": "m/s",
        "scores": comparison.scores(),
        "gains": comparison.gains(SELECTED),
        "answers": comparison.answers(questions),
        "threshold_units": config.units,
        "thresholds": comparison.threshold_scores(config.thresholds, PER_METRE_PER_SECOND[config.units]),
    }
