"""The report: one self-contained HTML page."""

import pandas as pd

from windexp.data.targets import main_target
from windexp.models.methods import RAW, SELECTED
from windexp.report import explanation, maps, reliability, series, skill, words
from windexp.report.canvas import TEMPLATES, Canvas, data_uri, styled
from windexp.selection.record import SelectionRecord
from windexp.verification.metrics import Metrics, as_table


def render_report(
    metrics: Metrics,
    selection: SelectionRecord,
    table: pd.DataFrame,
    curves: pd.DataFrame,
    importance: pd.DataFrame,
    units: str,
) -> str:
    canvas, scores = Canvas(units, words.labels_of(metrics), main_target(table)), as_table(metrics.scores)
    selected = table[table.method == SELECTED]
    thresholds = sorted({row.threshold for row in metrics.thresholds})
    with styled():
        figures = {
            "errors": skill.error_by_method(canvas, scores),
            "week": series.week(canvas, table),
            "coverage": reliability.coverage(canvas, scores, selected),
            "conditions": skill.error_by_condition(canvas, table),
            "importance": explanation.importance_chart(canvas, importance, canvas.target.name),
        }
        if metrics.held_out_stations and (table.method == RAW).any():
            figures["stations"] = maps.error_by_station(canvas, table)
        for score, title in (("gust_mae", "Gust error"), ("direction_mae", "Direction error")):
            if score in scores and scores[score].notna().any():
                figures[score] = skill.error_by_method(canvas, scores, score, title)
        if thresholds:
            figures["thresholds"] = reliability.threshold_reliability(canvas, selected, thresholds)
        if len(curves):
            figures["curves"] = skill.learning_curves(canvas, curves)
        images = {name: data_uri(figure) for name, figure in figures.items()}
    return TEMPLATES.get_template("report.html").render(
        metrics=metrics,
        selection=selection,
        images=images,
        canvas=canvas,
        verdict=words.verdict(metrics, units),
        left_out=metrics.left_out.describe(),
        left_out_of_training=selection.left_out_of_training,
        answers=words.answers_by_question(metrics),
    )
