"""The whole study, repeated from several earlier origins. It never reaches the test period."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from windexp.counts import counted
from windexp.data.hours import to_times
from windexp.data.quality.left_out import LeftOut
from windexp.data.targets import POWER
from windexp.errors import WindexpError
from windexp.models.methods import SELECTED
from windexp.report import words
from windexp.report.display import Displayed
from windexp.report.files import as_json, write_files, write_json
from windexp.samples.dataset import Dataset, observed_table, usable_hours
from windexp.samples.split import Split
from windexp.selection.fitting import fit_job
from windexp.selection.jobs import Job, scored_hours
from windexp.selection.ranking import group_seeds, rank
from windexp.selection.refitting import refit_and_calibrate
from windexp.serving.predictions import KEYS
from windexp.settings import Presentation
from windexp.study.preparation import StudyData
from windexp.study.select import SelectionPlan
from windexp.study.train import score_metrics
from windexp.tracking import descriptions
from windexp.tracking.lineage import snapshot_input
from windexp.verification.comparison import Comparison, records
from windexp.verification.metrics import BacktestMetrics, as_table
from windexp.verification.scores import score
from windexp.verification.seasons import season_of

log = logging.getLogger(__name__)

FILE = "backtest.json"
SCORED_SHARE = 0.45
MIN_FOLD_DAYS, MAX_FOLD_DAYS = 14, 365


@dataclass(frozen=True, repr=False)
class Backtest(Displayed):
    metrics: BacktestMetrics

    @property
    def scores(self) -> pd.DataFrame:
        return as_table(self.metrics.scores)

    @property
    def by_season(self) -> pd.DataFrame:
        return pd.DataFrame(self.metrics.by_season)

    def write(self, folder: str | Path) -> list[Path]:
        """`backtest.json`."""
        return write_files(folder, {FILE: as_json(self.metrics)})

    def _summary(self) -> tuple[list[str], pd.DataFrame]:
        return [words.verdict(self.metrics, self.metrics.units)], words.ranked(self.by_season, "method", "season")


def rolling_splits(hours: np.ndarray, folds: int) -> list[Split]:
    """Adjoining scored periods at the end of the given hours, each with a derived split of all that precedes it."""
    days = np.unique(hours // 24)
    length = min(int(SCORED_SHARE * len(days) / folds), MAX_FOLD_DAYS)
    if length < MIN_FOLD_DAYS:
        raise WindexpError(
            f"{len(days)} days before the test period are too few for {counted(folds, 'fold')}. Lower backtest.folds."
        )
    splits = []
    for start in range(len(days) - folds * length, len(days), length):
        calibration = start - min(start // 8, 90)
        validation = calibration - min(start // 4, 365)
        end = min(24 * days[start + length - 1] + 24, hours[-1] + 1)
        edges = np.append(24 * days[[validation, calibration, start]], end)
        splits.append(Split(**dict(zip(Split.model_fields, to_times(edges), strict=True))))
    return splits


def backtest(
    study: StudyData, jobs: Sequence[Job], plan: SelectionPlan, folds: int, presentation: Presentation
) -> Backtest:
    history, horizons = study.dataset.history, scored_hours(jobs)
    jobs = [*jobs, *plan.missing_baselines(study.dataset, jobs, horizons)]
    hours, unit = usable_hours(history), study.site.unit
    if study.dataset.target is POWER:
        presentation = presentation.model_copy(update={"units": unit})
    splits = rolling_splits(hours[hours < study.pinned.split.hours("test")[0]], folds)
    for split in splits:
        Dataset(history, split).require_targets(horizons)
    params = {"site": study.site.name, "folds": len(splits), "jobs": " ".join(job.name for job in jobs)[:5000]}
    description = descriptions.backtest_run(len(splits), unit, study.site.source.simulated)
    data = [snapshot_input(study.pinned, "training")]
    with study.runs.start("backtest", study.tags | {"kind": "backtest"}, params, description, data) as run_id:
        parts = [_fold(study, split, jobs, plan).assign(fold=number) for number, split in enumerate(splits, 1)]
        table = pd.concat(parts, ignore_index=True)
        table["season"] = season_of(table.valid_time)
        start, end = splits[0].hours("test")[0], splits[-1].hours("test")[1]
        metrics = BacktestMetrics(
            **dict(Comparison(table).summary(presentation, plan.questions, unit, study.site.day_ahead)),
            site=study.site.name,
            simulated=study.site.source.simulated,
            folds=splits,
            left_out=LeftOut.of(history.asof.quality, history.asof.stations.index, start, end),
            by_season=records(score(table, ["method", "season"])),
            by_fold=records(score(table, ["method", "fold"])),
        )
        study.runs.log_metrics(run_id, score_metrics("backtest", score(table[table.method == SELECTED], ["horizon"])))
        with study.records.store.upload(run_id) as artifacts:
            write_json(artifacts / FILE, metrics)
    return Backtest(metrics)


def _fold(study: StudyData, split: Split, jobs: Sequence[Job], plan: SelectionPlan) -> pd.DataFrame:
    dataset, horizons = Dataset(study.site.history(study.snapshot(), split), split), scored_hours(jobs)
    candidates = group_seeds((job, fit_job(dataset, job)) for job in jobs)
    ranking = rank(candidates, observed_table(dataset.samples("validation", horizons)), plan.selection).extended_to(
        horizons
    )
    predictor = refit_and_calibrate(dataset, ranking, plan.calibration, study.site.source.simulated)
    samples = dataset.samples("test", horizons)
    forecasts = predictor.predict(dataset.history, samples.inputs.rows, list(predictor.methods))
    winners = dict.fromkeys(entry.label for entry in ranking.methods[SELECTED].values())
    log.info(f"Fold {split.test_start:%Y-%m-%d} to {split.test_end:%Y-%m-%d}: selected {'; '.join(winners)}")
    observed = observed_table(samples)
    return pd.concat([table.merge(observed, on=KEYS).assign(method=method) for method, table in forecasts.items()])
