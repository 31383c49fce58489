"""A ranking as a record, a selection run and a registered version."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from windexp.data.targets import WIND_SPEED
from windexp.models.base import CurvePoint
from windexp.models.methods import SELECTED
from windexp.progress import progress
from windexp.report import words
from windexp.report.files import write_json
from windexp.samples.dataset import drawn_table
from windexp.selection.ranking import Candidate, Ranking
from windexp.selection.record import CandidateRecord, SelectionRecord
from windexp.selection.refitting import refit_and_calibrate
from windexp.serving.predictions import KEYS, selected_predictions
from windexp.serving.predictor import Predictor
from windexp.serving.probe import Probe
from windexp.settings import CalibrationSettings, Question
from windexp.study.preparation import StudyData
from windexp.study.train import selected_metrics
from windexp.tracking import descriptions, formats
from windexp.tracking.bundle import selection_fingerprint, training_fingerprint
from windexp.tracking.lineage import snapshot_input
from windexp.tracking.packaging import save_model
from windexp.tracking.registry import Version
from windexp.verification.explanation import importance

EXAMPLE_OBSERVATIONS = 24
IMPORTANCE_SAMPLES = 1000


def selection_record(
    study: StudyData,
    candidates: list[Candidate],
    ranking: Ranking,
    run_ids: Mapping[tuple[str, int], str],
    calibration: CalibrationSettings,
    questions: Sequence[Question],
    runs_left_out: dict[str, int],
) -> SelectionRecord:
    """`run_ids` is by config key and seed."""
    site, pinned, dataset = study.site, study.pinned, study.dataset
    labels = {
        method: {horizon: entry.label for horizon, entry in entries.items()}
        for method, entries in ranking.methods.items()
    }
    predicted = ranking.candidates[0].validation.columns
    return SelectionRecord(
        site=site.name,
        study=study.name,
        simulated=site.source.simulated,
        split=pinned.split.model_dump(mode="json") | {"number": pinned.number},
        held_out={period: pinned.split.held_out(period, pinned.observed) for period in ("validation", "test")},
        credits=list(site.source.credits),
        snapshot=pinned.snapshot,
        data=study.data_key,
        local_timezone=site.source.local_timezone,
        delay_hours=site.delay_hours,
        observation_delay_hours=site.observation_delay_hours,
        live_observations=site.live_observations,
        schedule=site.schedule,
        unit=site.unit,
        turbine_curve=site.turbine_curve() if dataset.target is WIND_SPEED else None,
        unscored=dataset.is_short,
        code=selection_fingerprint(),
        metric=ranking.metric,
        calibration=calibration,
        horizons=ranking.horizons,
        targets=[name for name in (dataset.target.name, "wind_gust", "wind_direction") if name in predicted],
        stations=pinned.observed,
        winners=labels[SELECTED],
        comparison_set=labels,
        ranking=ranking.rows(),
        candidates=[_candidate_record(candidate, run_ids) for candidate in candidates],
        questions=list(questions),
        runs_left_out=runs_left_out,
        left_out_of_training=dataset.left_out("train"),
        left_out_of_validation=dataset.left_out("validation"),
        left_out_in_reading=pinned.omissions,
    ).with_hash()


def _candidate_record(candidate: Candidate, run_ids: Mapping[tuple[str, int], str]) -> CandidateRecord:
    seeds = [job.seed for job, _ in candidate.fits]
    return CandidateRecord(
        label=candidate.label,
        model=candidate.job.model.model_dump(mode="json"),
        horizon=candidate.job.horizon,
        code=training_fingerprint(candidate.job.model.forecaster_class),
        seeds=seeds,
        iterations=[fit.iterations for _, fit in candidate.fits],
        runs=[run_ids[candidate.key, seed] for seed in seeds],
    )


def register(study: StudyData, candidates: list[Candidate], ranking: Ranking, record: SelectionRecord) -> Version:
    """The version appears only after its run is whole, so a killed selection leaves no half model behind an alias."""
    runs, winners = study.runs, words.winners(record)
    params = {"site": record.site, "split": study.pinned.number, "winners": winners}
    tags = study.tags | {"kind": "selection", "selection": record.hash}
    description, data = descriptions.selection_run(record), [snapshot_input(study.pinned, "training")]
    metrics: dict[str, float] = {}
    with runs.start(f"selection-{record.hash[:6]}", tags, params, description, data) as run_id:
        predictor = refit_and_calibrate(
            study.dataset, ranking, record.calibration, record.simulated, record.local_timezone, record.turbine_curve
        )
        progress("Registering the model")
        with runs.store.upload(run_id) as folder:
            save_model(folder / "model", predictor, _example(study, predictor))
            write_json(folder / formats.SELECTION, record.model_copy(update={"history_hours": predictor.history_hours}))
            write_json(folder / formats.QUALITY, predictor.tables.quality)
            if not record.unscored:
                comparison = ranking.comparison().assign(simulated=record.simulated)
                metrics = selected_metrics("val", comparison)
                # These are the bands before calibration, which the registered model does not have.
                kept = (name for name in metrics if not name.startswith(("val_coverage80", "val_width80")))
                runs.log_metrics(run_id, ((name, metrics[name], 0) for name in kept))
                comparison.to_parquet(folder / formats.COMPARISON)
                selected_predictions(comparison).to_parquet(folder / formats.VALIDATION_PREDICTIONS)
                _curves(candidates).to_parquet(folder / formats.CURVES)
                _importance(study, predictor).to_parquet(folder / formats.IMPORTANCE)
    won = {member.key for entry in ranking.methods[SELECTED].values() for member in entry.members}
    recorded = zip(candidates, record.candidates, strict=True)
    members = [run for candidate, entry in recorded if candidate.key in won for run in entry.runs]
    version_tags = {"selection": record.hash, "study": study.name, "simulated": str(record.simulated).lower()}
    version_tags |= {"test": "unscored"} if record.unscored else {}
    description = descriptions.version(record, metrics, runs.links(members))
    return study.records.registry.register(run_id, version_tags, description, members)


def _importance(study: StudyData, predictor: Predictor) -> pd.DataFrame:
    dataset = study.dataset
    samples = drawn_table(dataset.samples("validation", predictor.scored_horizons), IMPORTANCE_SAMPLES)
    probe = Probe(predictor, dataset.history, samples)
    return importance(probe, samples[[*KEYS, dataset.target.name]], [SELECTED], dataset.split.by)


def _curves(candidates: list[Candidate]) -> pd.DataFrame:
    points = [
        (candidate.label, job.seed, fit.iterations.get(point.part), *point)
        for candidate in candidates
        for job, fit in candidate.fits
        for point in fit.curve
    ]
    return pd.DataFrame(points, columns=["candidate", "seed", "chosen", *CurvePoint._fields])


def _example(study: StudyData, predictor: Predictor) -> dict[str, Any]:
    """A small request from the calibration period."""
    last = study.dataset.samples("calibration", predictor.scored_horizons[:1]).inputs.keys().iloc[-1]
    tables = study.snapshot()
    observations = tables.observations[tables.observations.station == last.station]
    forecasts = tables.forecasts[tables.forecasts.station == last.station]
    published = forecasts.init_time <= last.issue_time - pd.Timedelta(hours=predictor.tables.delay_hours)
    near = (forecasts.valid_time - last.valid_time).abs() <= pd.Timedelta(hours=6)
    rows = {
        "observations": observations[observations.time <= last.issue_time].tail(EXAMPLE_OBSERVATIONS),
        "forecasts": forecasts[published & near],
    }
    example = {name: json.loads(table.to_json(orient="records", date_format="iso")) for name, table in rows.items()}
    return example | {"issue_times": [last.issue_time.isoformat()]}
