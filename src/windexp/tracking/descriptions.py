"""What experiments, runs and registered models say of themselves in the MLflow UI, as Markdown."""

from collections.abc import Mapping

from mlflow.entities import RunInfo

from windexp.counts import counted
from windexp.report import words
from windexp.selection.record import SelectionRecord
from windexp.tracking import formats, pages

NOTE = "mlflow.note.content"
UNTESTED = "**Not tested yet.** `windexp evaluate` scores it. The validation report is an artifact of its source run."
FIRST_LOOK = "The version's tag `windexp.test` says whether this is a first look at the period."


def paragraphs(*texts: str) -> str:
    return "\n\n".join(text for text in texts if text)


def _origin(simulated: bool) -> str:
    return "Simulated data. " if simulated else ""


def study(site: str) -> str:
    return (
        "`val_gain` is the share of the raw forecast's error that a run removes. `val_mae` grows with the horizon, so "
        f"compare it only at the same horizons. These are the training runs, selections and tests of the site {site}."
    )


def forecast_log(site: str) -> str:
    return f"Each forecast for {site} as it was issued. `windexp verify` scores them."


def registered_model(site: str) -> str:
    return (
        f"Forecasts for {site}. The alias `champion` names the version in use, and `challenger` a later selection, "
        "which `windexp promote` puts in its place. Each version's page has its scores."
    )


def training_run(what: str, hours: list[int], unit: str, simulated: bool) -> str:
    return (
        f"{_origin(simulated)}{what}, scored on validation at {words.hours_ahead(hours)}. Errors are in {unit}. "
        "`val_gain` is the share of the raw forecast's error that it removes. Its bands are not calibrated yet."
    )


def selection_run(record: SelectionRecord) -> str:
    scores = (
        f"Its scores are of validation, in {record.unit}, before the refit and the calibration of the bands. "
        "How well the registered model's bands hold is on its version's page, once it has been tested."
    )
    return paragraphs(_winners(record), words.UNSCORED if record.unscored else scores)


def backtest_run(folds: int, unit: str, simulated: bool) -> str:
    return (
        f"{_origin(simulated)}The whole study, repeated from {counted(folds, 'earlier origin')} before the test "
        f"period. Errors are in {unit}. It registers nothing."
    )


def version(record: SelectionRecord, metrics: Mapping[str, float], members: str) -> str:
    """`members` is the links to the training runs that it was made from."""
    if record.unscored:
        return paragraphs(_winners(record), words.UNSCORED)
    return paragraphs(
        UNTESTED,
        _winners(record),
        f"**Validation,** on which it was chosen: {_error(metrics, 'val', record)}.",
        f"Made from the runs {members}.",
    )


def test_result(record: SelectionRecord, metrics: Mapping[str, float], retrospective: bool) -> str:
    title = "Retrospective test" if retrospective else "Test"
    origin = " on simulated data" if record.simulated else ""
    result = (
        f"**{title}{origin}:** {_error(metrics, 'test', record)}. "
        f"The 80% band held {metrics['test_coverage80']:.1%} of the observations."
    )
    return result if retrospective else f"{result} {FIRST_LOOK}"


def test_links(run: RunInfo) -> str:
    return f"[Report]({pages.run(run, formats.REPORT)}) · [Evaluation run]({pages.run(run)})"


def evaluated_version(name: str, number: str, run: RunInfo) -> str:
    return f"[Report]({pages.run(run, formats.REPORT)}) · [{name} version {number}]({pages.version(name, number)})"


def with_test(description: str, test: str) -> str:
    """Whatever else a version's description says is kept, as a user may have edited it."""
    earlier = description.split("\n\n")
    return paragraphs(test, *(text for text in earlier if text != UNTESTED and text not in test.split("\n\n")))


def without_links(description: str) -> str:
    """For a copy in another store, where they would lead nowhere."""
    return paragraphs(*(text for text in description.split("\n\n") if "](#/" not in text))


def _winners(record: SelectionRecord) -> str:
    return f"{_origin(record.simulated)}Selected: {words.winners(record)}."


def _error(metrics: Mapping[str, float], prefix: str, record: SelectionRecord) -> str:
    text = f"mean absolute error {metrics[f'{prefix}_mae']:.3f} {record.unit} over {words.hours_ahead(record.horizons)}"
    if (gain := metrics.get(f"{prefix}_gain")) is None:
        return text
    return f"{text}, {abs(gain):.1%} {'below' if gain >= 0 else 'above'} that of the raw forecast"
