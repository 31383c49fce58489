"""The report: one self-contained HTML page."""

import pandas as pd

from windexp.data.targets import main_target
from windexp.models.methods import CLIMATOLOGY, RAW, SELECTED
from windexp.report import explanation, names, reliability, series, skill, words
from windexp.report.canvas import TEMPLATES, Canvas, styled
from windexp.report.cards import Image
from windexp.report.events import events_section
from windexp.report.findings import Findings
from windexp.report.tables import ScoreTables
from windexp.selection.record import SelectionRecord
from windexp.serving.predictions import KEYS
from windexp.verification.metrics import Metrics, as_table

COMPANIONS = {"gust_mae": "Gust", "direction_mae": "Direction"}
COLUMNS = {"gust_mae": "wind_gust", "direction_mae": "wind_direction"}


def render_report(
    metrics: Metrics,
    selection: SelectionRecord,
    table: pd.DataFrame,
    curves: pd.DataFrame,
    importance: pd.DataFrame,
    units: str,
) -> str:
    canvas = Canvas(units, words.labels_of(metrics), main_target(table), selection.schedule.timezone)
    tables = ScoreTables(canvas, metrics, selection)
    scored = tables.selected.dropna(axis=1, how="all")
    companions = {score: title for score, title in COMPANIONS.items() if score in scored}
    with styled():
        charts = _charts(canvas, tables, table[table.method.isin(tables.methods)], companions)
        charts["importance"] = explanation.importance_charts(canvas, importance, canvas.target.name)
        charts["curves"] = skill.learning_curves(canvas, curves) if len(curves) else []
    return TEMPLATES.get_template("report.html").render(
        metrics=metrics,
        events_section=events_section(metrics.events, canvas.labels),
        selection=selection,
        canvas=canvas,
        charts=charts,
        tables=tables,
        findings=Findings(tables, table),
        companions=companions,
        lacking=[score for score in companions if _raw_is_climatology(table, COLUMNS[score])],
        words=words,
        names=names,
    )


def _raw_is_climatology(table: pd.DataFrame, column: str) -> bool:
    """As it is where the weather models give no such value. Not every row agrees: a gust is lifted to its mean wind."""
    raw, usual = (table.loc[table.method == method, [*KEYS, column]] for method in (RAW, CLIMATOLOGY))
    pairs = raw.merge(usual, on=KEYS)
    return bool((pairs[f"{column}_x"] == pairs[f"{column}_y"]).mean() > 0.5)


def _charts(
    canvas: Canvas, tables: ScoreTables, table: pd.DataFrame, companions: dict[str, str]
) -> dict[str, list[Image]]:
    metrics, scores, selected = tables.metrics, tables.scores, table[table.method == SELECTED]
    thresholds = sorted({row.threshold for row in metrics.thresholds})
    return {
        "errors": skill.error_by_method(canvas, scores),
        "stations": skill.error_by_station(canvas, as_table(metrics.by_station)) if len(metrics.by_station) > 1 else [],
        "week": series.week(canvas, table, bool(tables.selection.schedule.times)),
        "bands": [reliability.coverage(canvas, scores), reliability.quantile_levels(canvas, selected, tables.leads)],
        "thresholds": [reliability.threshold_reliability(canvas, selected, threshold) for threshold in thresholds],
        "companions": [skill.companion_error(canvas, scores, s, f"{title} error") for s, title in companions.items()],
        "conditions": skill.error_by_condition(canvas, table),
    }
