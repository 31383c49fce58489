"""A version's result as metrics and a report, among the artifacts of its run."""

from pathlib import Path

from windexp.progress import progress
from windexp.protocol.openings import declarations
from windexp.protocol.records import SiteRecords
from windexp.report.files import write_json
from windexp.selection.jobs import digest
from windexp.serving.predictions import selected_predictions, with_probabilities, with_references
from windexp.settings import Presentation
from windexp.study.event_scores import SiteEvents, score_events
from windexp.tracking import formats
from windexp.tracking.registry import Version
from windexp.verification.comparison import Comparison
from windexp.verification.metrics import Metrics, TestOpening


def publish(
    records: SiteRecords, version: Version, evaluation_run: str | None, presentation: Presentation, events: SiteEvents
) -> Metrics:
    """The test result if there is an evaluation, or else the validation result. Rendered once for each presentation."""
    runs, run_id = records.runs(), evaluation_run or version.run_id
    declared = declarations(records.ledger.entries(), records.split_of(version).test) if evaluation_run else []
    stated = [part.model_dump() for part in (*events.rules, events.turbine) if part] if evaluation_run else []
    key = digest([presentation.units, presentation.thresholds, version.number, declared, *stated])
    if runs.get(run_id).tags.get("presentation") != key:
        progress("Writing the report")
        with records.store.upload(run_id) as folder:
            _render(records, version, evaluation_run, declared, presentation, events, folder)
        if declared:
            records.registry.tag(version, test="retrospective")
            runs.tag(run_id, retrospective=True)
        runs.tag(run_id, presentation=key)
    return runs.read(run_id, formats.METRICS, Metrics)


def _render(
    records: SiteRecords,
    version: Version,
    evaluation_run: str | None,
    declared: list[str],
    presentation: Presentation,
    events: SiteEvents,
    folder: Path,
) -> None:
    from windexp.report.page import render_report

    runs, selection = records.runs(), records.selection(version)
    table = runs.read_table(evaluation_run or version.run_id, formats.COMPARISON)
    if evaluation_run:
        opening = runs.read(evaluation_run, formats.OPENING, TestOpening)
    else:
        opening = TestOpening(left_out=selection.left_out_of_validation)
    reasons = list(dict.fromkeys([*opening.reasons, *declared]))
    comparison = Comparison(table, records.split_of(version).split.by)
    scores = comparison.summary(presentation, selection.questions, selection.unit, selection.schedule.day_ahead)
    event_scores, event_notes = (
        score_events(records, version, evaluation_run, events) if evaluation_run and events.rules else ([], [])
    )
    metrics = Metrics(
        **dict(scores),
        **dict(selection.held_out["test" if evaluation_run else "validation"]),
        site=selection.site,
        model=version.name,
        version=version.number,
        selection=selection.hash,
        period="test" if evaluation_run else "validation",
        simulated=selection.simulated,
        retrospective=bool(reasons),
        reasons=reasons,
        notes=opening.notes + event_notes,
        events=event_scores,
        left_out=opening.left_out,
    )
    write_json(folder / formats.METRICS, metrics)
    curves, importance = (runs.read_table(version.run_id, name) for name in (formats.CURVES, formats.IMPORTANCE))
    page = render_report(metrics, selection, table, curves, importance, presentation.units)
    (folder / formats.REPORT).write_text(page, encoding="utf-8")
    if evaluation_run:
        write_json(folder / formats.SELECTION, selection)
        runs.read_table(version.run_id, formats.VALIDATION_PREDICTIONS).to_parquet(
            folder / formats.VALIDATION_PREDICTIONS
        )
        predictions = with_references(selected_predictions(table), table)
        predictions = with_probabilities(predictions, presentation.thresholds, presentation.units)
        predictions.assign(retrospective=metrics.retrospective).to_parquet(folder / formats.PREDICTIONS)
