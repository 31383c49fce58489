"""The whole study, repeated from several earlier origins. It never reaches the test period."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from windexp.data.hours import to_times
from windexp.data.quality.left_out import LeftOut
from windexp.errors import WindexpError
from windexp.models.predictions import KEYS
from windexp.models.predictor import SELECTED
from windexp.samples.dataset import Dataset, observed_table, usable_hours
from windexp.samples.split import Split
from windexp.verification.comparison import records
from windexp.verification.scores import score
from windexp.workflow.config import Job, scored_hours
from windexp.workflow.fitting import fit_job
from windexp.workflow.freezing import freeze
from windexp.workflow.outputs import comparison_metrics, staged, write_json
from windexp.workflow.ranking import group_seeds, rank
from windexp.workflow.select import missing_baselines
from windexp.workflow.site import history_of
from windexp.workflow.study import Study
from windexp.workflow.train import score_metrics

log = logging.getLogger(__name__)

SCORED_SHARE = 0.45
MIN_FOLD_DAYS, MAX_FOLD_DAYS = 14, 365
SEASONS = ("Dec-Feb", "Mar-May", "Jun-Aug", "Sep-Nov")


@dataclass
class Backtest:
    metrics: dict[str, Any]
    files: list[Path]


def rolling_splits(hours: np.ndarray, folds: int) -> list[Split]:
    """Adjoining scored periods at the end of the given hours, each with a derived split of all that precedes it."""
    days = np.unique(hours // 24)
    length = min(int(SCORED_SHARE * len(days) / folds), MAX_FOLD_DAYS)
    if length < MIN_FOLD_DAYS:
        raise WindexpError(
            f"{len(days)} days before the test period are too few for {folds} folds. Lower backtest.folds."
        )
    splits = []
    for start in range(len(days) - folds * length, len(days), length):
        calibration = start - min(start // 8, 90)
        validation = calibration - min(start // 4, 365)
        edges = np.append(
            24 * days[[validation, calibration, start]], min(24 * days[start + length - 1] + 24, hours[-1] + 1)
        )
        splits.append(Split(**dict(zip(Split.model_fields, to_times(edges), strict=True))))
    return splits


def backtest(study: Study, jobs: Sequence[Job]) -> Backtest:
    config, history = study.site.config, study.dataset.history
    horizons = scored_hours(jobs)
    jobs = [*jobs, *missing_baselines(study, jobs, horizons)]
    hours = usable_hours(history)
    splits = rolling_splits(hours[hours < study.pinned.split.hours("test")[0]], config.backtest.folds)
    for split in splits:
        Dataset(history, split).require_targets(horizons)
    params = {"site": study.site.name, "folds": len(splits), "jobs": " ".join(job.name for job in jobs)[:5000]}
    with study.site.runs.start("backtest", study.tags | {"kind": "backtest"}, params) as run_id:
        parts = [_fold(study, split, jobs, horizons).assign(fold=number) for number, split in enumerate(splits, 1)]
        table = pd.concat(parts, ignore_index=True)
        table["season"] = pd.Categorical.from_codes(table.valid_time.dt.month % 12 // 3, SEASONS)
        metrics = {
            "format": 1,
            "site": study.site.name,
            "period": "backtest",
            "simulated": study.site.simulated,
            "folds": [split.model_dump(mode="json") for split in splits],
            "left_out": LeftOut.of(
                history.asof.quality,
                history.asof.stations.index,
                splits[0].hours("test")[0],
                splits[-1].hours("test")[1],
            ).model_dump(),
            **comparison_metrics(table, config, config.questions),
            "by_season": records(score(table, ["method", "season"])),
            "by_fold": records(score(table, ["method", "fold"])),
        }
        study.site.runs.log_metrics(
            run_id, score_metrics("backtest", score(table[table.method == SELECTED], ["horizon"]))
        )
        with study.site.store.upload(run_id) as artifacts, staged(config.output_folder) as folder:
            write_json(artifacts / "backtest.json", metrics)
            write_json(folder / "backtest.json", metrics)
    return Backtest(metrics, [config.output_folder / "backtest.json"])


def _fold(study: Study, split: Split, jobs: Sequence[Job], horizons: list[int]) -> pd.DataFrame:
    config = study.site.config
    dataset = Dataset(history_of(study.tables, config, split), split)
    candidates = group_seeds((job, fit_job(dataset, job)) for job in jobs)
    ranking = rank(candidates, observed_table(dataset.samples("validation", horizons)), config.selection)
    predictor = freeze(dataset, ranking, config.calibration, study.site.simulated)
    samples = dataset.samples("test", horizons)
    forecasts = predictor.predict(dataset.history, samples.inputs.rows, list(predictor.methods))
    winners = dict.fromkeys(entry.label for entry in ranking.methods[SELECTED].values())
    log.info(f"Fold {split.test_start:%Y-%m-%d} to {split.test_end:%Y-%m-%d}: selected {'; '.join(winners)}")
    observed = observed_table(samples)
    return pd.concat([table.merge(observed, on=KEYS).assign(method=method) for method, table in forecasts.items()])
