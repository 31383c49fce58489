"""Figures and the page of `explain`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from windexp.data.targets import POWER, WIND_SPEED, main_target
from windexp.report import names, words
from windexp.report.canvas import COLOURS, GREY, INK, TEMPLATES, Canvas, styled
from windexp.report.cards import Card, Image
from windexp.verification.explanation import Decision, ExplanationRecord

TARGETS = {
    WIND_SPEED.name: "Speed",
    POWER.name: "Power",
    "wind_east": "East component",
    "wind_north": "North component",
}
FURTHER_COLOURS = ("#c2407a", "#b59410", "#17a2b8", "#7a5230", "#5b6673", "#7fb800")


def _colours(methods: Sequence[str]) -> dict[str, str]:
    others = [method for method in methods if method not in COLOURS]
    return COLOURS | {method: FURTHER_COLOURS[i % len(FURTHER_COLOURS)] for i, method in enumerate(others)}


def importance_charts(canvas: Canvas, importance: pd.DataFrame, target: str) -> list[Image]:
    table = importance[importance.target == target]
    groups = table.groupby("group")["shift"].mean().sort_values(ascending=False).index
    methods = list(table.method.unique())
    height, thickness = max(1.1, len(groups) * (0.22 + 0.06 * len(methods))), 0.8 / len(methods)
    shift, growth = (
        Card(canvas, f"Without a group, {title}", f"{axis} ({canvas.units})", "Group of inputs", height)
        for title, axis in (("the forecast moves", "Mean change"), ("its error grows", "Growth of MAE"))
    )
    for number, method in enumerate(methods):
        bars = table[table.method == method].set_index("group").loc[groups, ["shift", "growth", "low", "high"]]
        bars, at = bars.astype(float) * canvas.factor, np.arange(len(groups)) - 0.4 + (number + 0.5) * thickness
        for card, lengths in ((shift, bars["shift"]), (growth, bars.growth)):
            card.panel.barh(at, lengths, thickness, color=_colours(methods)[method], label=names.heading(method))
        growth.panel.hlines(at, bars.low, bars.high, color=INK, linewidth=0.8)
    for card in (shift, growth):
        card.name_rows(groups)
        card.panel.locator_params(axis="x", nbins=3)
    return [shift.image(), growth.image()]


def decision_plot(canvas: Canvas, decisions: list[Decision]) -> Image:
    table = pd.DataFrame({one.method: one.contributions for one in decisions})
    size = table.abs().mean(axis=1).drop("calibration")
    table = table.loc[[*size.sort_values().index, "calibration"]]
    card = Card(canvas, "From the base value to the forecast", canvas.axis_label, "Step", 0.3 + 0.3 * len(table))
    for one in decisions:
        path, colour = canvas.factor * (one.base + np.append(0, table[one.method].cumsum())), _colours(list(table))
        label = f"{names.heading(one.method)}: {path[0]:.2f} to {path[-1]:.2f}"
        card.panel.plot(path, range(len(path)), "o-", markersize=4, color=colour[one.method], label=label)
    card.name_rows(["base value", *(f"+ {group}" for group in table.index)])
    card.panel.invert_yaxis()
    card.panel.locator_params(axis="x", nbins=4)
    card.panel.axvline(canvas.factor * decisions[0].base, color=GREY, linewidth=1, zorder=0)
    return card.image()


def render_explanation(record: ExplanationRecord, units: str) -> str:
    importance, labels = (
        pd.DataFrame(record.importance),
        words.labels(record.simulated, record.retrospective, record.period),
    )
    canvas = Canvas(units, labels, main_target(set(importance.target)))
    with styled():
        charts = {TARGETS[t]: importance_charts(canvas, importance, t) for t in importance.target.unique()}
        decision = decision_plot(canvas, record.decisions)
    return TEMPLATES.get_template("explanation.html").render(
        record=record, canvas=canvas, charts=charts, decision=decision
    )
