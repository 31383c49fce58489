"""The report: one self-contained HTML page."""

import pandas as pd

from windexp.data.quality.left_out import LeftOut
from windexp.models.predictor import SELECTED
from windexp.report import explanation, maps, reliability, series, skill, words
from windexp.report.canvas import TEMPLATES, Canvas, data_uri, styled
from windexp.report.words import Record


def render_report(
    metrics: Record, selection: Record, table: pd.DataFrame, curves: pd.DataFrame, importance: pd.DataFrame, units: str
) -> str:
    canvas, scores = Canvas(units, words.labels(metrics)), pd.DataFrame(metrics["scores"])
    selected = table[table.method == SELECTED]
    thresholds = sorted({row["threshold"] for row in metrics["thresholds"]})
    with styled():
        figures = {
            "errors": skill.error_by_method(canvas, scores),
            "week": series.week(canvas, table),
            "coverage": reliability.coverage(canvas, scores, selected),
            "conditions": skill.error_by_condition(canvas, table),
            "importance": explanation.importance_chart(canvas, importance),
        }
        if metrics["held_out_stations"] and (table.method == "raw").any():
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
        left_out=words.left_out(metrics),
        left_out_of_training=LeftOut(**selection.get("left_out_of_training", {})),
        answers=words.answers_by_question(metrics),
    )
