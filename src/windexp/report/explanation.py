"""Figures and the page of `explain`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from windexp.data.targets import POWER, WIND_SPEED, main_target
from windexp.report import words
from windexp.report.canvas import COLOURS, GREY, INK, TEMPLATES, Canvas, data_uri, legend_below, styled
from windexp.verification.explanation import Decision, ExplanationRecord

TARGETS = {
    WIND_SPEED.name: "Speed",
    POWER.name: "Power",
    "wind_east": "East component",
    "wind_north": "North component",
}
FURTHER_COLOURS = ("#c2407a", "#b59410", "#17a2b8", "#7a5230", "#5b6673", "#6f42c1", "#7fb800")


def _colours(methods: Sequence[str]) -> dict[str, str]:
    others = [method for method in methods if method not in COLOURS]
    return COLOURS | {method: FURTHER_COLOURS[i % len(FURTHER_COLOURS)] for i, method in enumerate(others)}


def importance_chart(canvas: Canvas, importance: pd.DataFrame, target: str) -> Figure:
    table = importance[importance.target == target]
    groups, methods = table.groupby("group")["shift"].mean().sort_values().index, list(table.method.unique())
    figure, (shift, growth) = canvas.figure(1.3 + len(groups) * (0.17 + 0.08 * len(methods)), 2, sharey=True)
    thickness = 0.8 / len(methods)
    for number, method in enumerate(methods):
        bars = table[table.method == method].set_index("group").loc[groups, ["shift", "growth", "low", "high"]]
        bars, at = bars.astype(float) * canvas.factor, np.arange(len(groups)) + 0.4 - (number + 0.5) * thickness
        shift.barh(at, bars["shift"], thickness, color=_colours(methods)[method], label=method)
        growth.barh(at, bars.growth, thickness, color=_colours(methods)[method])
        growth.hlines(at, bars.low, bars.high, color=INK, linewidth=0.8)
    shift.set_yticks(range(len(groups)), groups)
    for panel, label in ((shift, "the forecast moves by"), (growth, "its MAE grows by")):
        panel.set_xlabel(f"Without the group, {label} ({canvas.units})")
        panel.grid(axis="y", visible=False)
    legend_below(figure, shift)
    return figure


def decision_plot(canvas: Canvas, decisions: list[Decision]) -> Figure:
    table = pd.DataFrame({one.method: one.contributions for one in decisions})
    size = table.abs().mean(axis=1).drop("calibration")
    table = table.loc[[*size.sort_values().index, "calibration"]]
    figure, (panel,) = canvas.figure(1.6 + 0.3 * len(table))
    for one in decisions:
        path = canvas.factor * (one.base + np.append(0, table[one.method].cumsum()))
        label = f"{one.method}: {path[0]:.2f} to {path[-1]:.2f}"
        panel.plot(path, range(len(path)), "o-", markersize=4, color=_colours(list(table))[one.method], label=label)
    panel.set_yticks(range(len(table) + 1), ["base value", *(f"+ {group}" for group in table.index)])
    panel.axvline(canvas.factor * decisions[0].base, color=GREY, linewidth=1, zorder=0)
    panel.set_xlabel(canvas.axis_label)
    legend_below(figure, panel, columns=4)
    return figure


def render_explanation(record: ExplanationRecord, units: str) -> str:
    importance, labels = (
        pd.DataFrame(record.importance),
        words.labels(record.simulated, record.retrospective, record.period),
    )
    canvas = Canvas(units, labels, main_target(set(importance.target)))
    with styled():
        charts = {TARGETS[t]: data_uri(importance_chart(canvas, importance, t)) for t in importance.target.unique()}
        decision = data_uri(decision_plot(canvas, record.decisions))
    return TEMPLATES.get_template("explanation.html").render(
        record=record, canvas=canvas, charts=charts, decision=decision
    )
