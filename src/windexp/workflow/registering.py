"""A ranking as a record, a selection run and a registered version."""

import json
from typing import Any

import numpy as np
import pandas as pd

from windexp.data.hours import to_times
from windexp.models.predictions import KEYS
from windexp.models.predictor import SELECTED, Predictor
from windexp.models.probe import Probe
from windexp.progress import progress
from windexp.samples.dataset import drawn_table
from windexp.samples.split import Period
from windexp.tracking.bundle import selection_fingerprint, training_fingerprint
from windexp.tracking.packaging import save_model
from windexp.tracking.registry import Version
from windexp.verification.explanation import importance
from windexp.verification.scores import score
from windexp.workflow.config import digest
from windexp.workflow.freezing import freeze
from windexp.workflow.outputs import (
    COMPARISON,
    CURVES,
    IMPORTANCE,
    VALIDATION_PREDICTIONS,
    champion_predictions,
    write_json,
)
from windexp.workflow.ranking import Candidate, Ranking
from windexp.workflow.site import QUALITY, SELECTION, SELECTION_FORMAT
from windexp.workflow.study import Study
from windexp.workflow.train import score_metrics

EXAMPLE_OBSERVATIONS = 24
IMPORTANCE_SAMPLES = 1000


def selection_record(study: Study, candidates: list[Candidate], ranking: Ranking) -> dict[str, Any]:
    config, schema = study.site.config, study.dataset.asof.schema
    frozen = {
        "format": SELECTION_FORMAT,
        "site": study.site.name,
        "study": config.name,
        "simulated": study.site.simulated,
        "split": study.pinned.split.model_dump(mode="json") | {"number": study.pinned.number},
        "held_out": {period: _held_out(study, period) for period in ("validation", "test")},
        "credits": config.site.source.credits,
        "snapshot": study.pinned.snapshot,
        "data": study.data_key,
        "local_timezone": config.site.source.local_timezone,
        "delay_hours": schema.delay_hours,
        "observation_delay_hours": schema.observation_delay_hours,
        "code": selection_fingerprint(),
        "metric": config.selection.metric,
        "calibration": config.calibration.model_dump(),
        "horizons": list(ranking.entries),
        "targets": [name for name in ("wind_speed", "wind_gust", "wind_direction") if name in ranking.comparison()],
        "stations": study.pinned.stations,
        "winners": {str(horizon): entry.label for horizon, entry in ranking.methods[SELECTED].items()},
        "comparison_set": {
            method: {str(h): e.label for h, e in own.items()} for method, own in ranking.methods.items()
        },
        "ranking": ranking.records(),
        "candidates": [
            {
                "label": candidate.label,
                **candidate.job.model_dump(mode="json", exclude={"seed"}),
                "code": training_fingerprint(candidate.job.model.forecaster_class),
                "seeds": [job.seed for job, _ in candidate.fits],
                "sizes": [fit.sizes for _, fit in candidate.fits],
            }
            for candidate in candidates
        ],
    }
    return frozen | {
        "hash": digest(frozen),
        "questions": [question.model_dump() for question in config.questions],
        "left_out_of_training": study.dataset.left_out("train").model_dump(),
        "left_out_of_validation": study.dataset.left_out("validation").model_dump(),
        "left_out_in_reading": study.pinned.omissions,
    }


def _held_out(study: Study, period: Period) -> dict[str, Any]:
    split, names = study.pinned.split, pd.Index(study.pinned.stations)
    start, end = (f"{time:%Y-%m-%dT%H:%M:%SZ}" for time in to_times(np.array(split.hours(period))))
    return {
        "start": start,
        "end": end,
        "held_out_stations": int(split.stations(period, names).sum()) * study.pinned.by_station,
        "held_out_time": split.hours("refit")[1] <= split.hours("test")[0],
    }


def register(study: Study, candidates: list[Candidate], ranking: Ranking, record: dict[str, Any]) -> Version:
    """The version appears only after its run is whole, so a killed selection leaves no half model behind an alias."""
    site, comparison = study.site, ranking.comparison().assign(simulated=study.site.simulated)
    winners = "; ".join(f"+{horizon} h: {label}" for horizon, label in record["winners"].items())
    params = {"site": site.name, "split": study.pinned.number, "winners": winners}
    tags = study.tags | {"kind": "selection", "selection": record["hash"]}
    with site.runs.start(f"selection-{record['hash'][:6]}", tags, params) as run_id:
        predictor = freeze(study.dataset, ranking, site.config.calibration, site.simulated)
        predictor.local_timezone = record["local_timezone"]
        progress("Registering the model")
        site.runs.log_metrics(
            run_id, score_metrics("val", score(comparison[comparison.method == SELECTED], ["horizon"]))
        )
        with site.store.upload(run_id) as folder:
            save_model(folder / "model", predictor, _example(study, predictor))
            write_json(folder / SELECTION, record | {"history_hours": predictor.history_hours})
            write_json(folder / QUALITY, predictor.tables.quality.model_dump())
            comparison.to_parquet(folder / COMPARISON)
            champion_predictions(comparison).to_parquet(folder / VALIDATION_PREDICTIONS)
            _curves(candidates).to_parquet(folder / CURVES)
            _importance(study, predictor).to_parquet(folder / IMPORTANCE)
    won = {member.label for entry in ranking.methods[SELECTED].values() for member in entry.members}
    made_by = [run for candidate in record["candidates"] if candidate["label"] in won for run in candidate["runs"]]
    description = f"{'Simulated data. ' * site.simulated}{winners}.\n\nMade from the runs {site.runs.links(made_by)}."
    version_tags = {"selection": record["hash"], "study": site.config.name, "simulated": str(site.simulated).lower()}
    return site.registry.register(run_id, version_tags, description)


def _importance(study: Study, predictor: Predictor) -> pd.DataFrame:
    samples = drawn_table(study.dataset.samples("validation", predictor.scored_horizons), IMPORTANCE_SAMPLES)
    probe = Probe(predictor, study.dataset.history, samples)
    return importance(probe, samples[[*KEYS, "wind_speed"]], [SELECTED], study.pinned.by_station)


def _curves(candidates: list[Candidate]) -> pd.DataFrame:
    columns = ["candidate", "seed", "chosen", "part", "step", "train_loss", "validation_loss"]
    points = [
        (c.label, job.seed, fit.sizes.get(p.part), *p) for c in candidates for job, fit in c.fits for p in fit.curve
    ]
    return pd.DataFrame(points, columns=columns)


def _example(study: Study, predictor: Predictor) -> dict[str, Any]:
    """A small request from the calibration period."""
    target = study.dataset.samples("calibration", predictor.scored_horizons[:1]).inputs.keys().iloc[-1:]
    station, issue, valid = target[["station", "issue_time", "valid_time"]].iloc[0]
    tables = study.tables
    observations, forecasts = (t[t.station == station] for t in (tables.observations, tables.forecasts))
    published = forecasts.init_time <= issue - pd.Timedelta(hours=predictor.tables.delay_hours)
    near = (forecasts.valid_time - valid).abs() <= pd.Timedelta(hours=6)
    observations = observations[observations.time <= issue].tail(EXAMPLE_OBSERVATIONS)
    rows = {"observations": observations, "forecasts": forecasts[published & near]}
    example = {name: json.loads(table.to_json(orient="records", date_format="iso")) for name, table in rows.items()}
    return example | {"issue_times": [issue.isoformat()]}
