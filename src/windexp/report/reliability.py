"""Figures of whether the stated probabilities hold."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from windexp.models.quantiles import LEVELS, quantile_columns
from windexp.report.canvas import BLUE, COLOURS, GREY, INK, Canvas, legend_below
from windexp.serving.predictions import probability_column, with_probabilities

MIN_BIN_TARGETS = 20


def coverage(canvas: Canvas, scores: pd.DataFrame, selected: pd.DataFrame) -> Figure:
    figure, (intervals, levels) = canvas.figure(3.6, 2)
    for method, rows in scores[scores.method.isin(list(COLOURS))].groupby("method"):
        intervals.plot(
            [f"+{h} h" for h in rows.horizon], 100 * rows.coverage80, "o-", color=COLOURS[method], label=method
        )
    intervals.axhline(80, color=INK, linestyle="--", linewidth=1, label="nominal")
    low, high = intervals.get_ylim()
    intervals.set(title="The 80% interval", ylabel="Observations inside (%)", ylim=(min(low, 65), max(high, 95)))
    legend_below(figure, intervals)
    levels.plot([0, 100], [0, 100], color=INK, linestyle="--", linewidth=1)
    for horizon, rows in selected.groupby("horizon"):
        quantiles, observed = (
            rows[quantile_columns(canvas.target.name)].to_numpy(),
            rows[canvas.target.observed].to_numpy()[:, None],
        )
        # A calm that equals its quantile is as much below it as above.
        below = np.clip(LEVELS, (observed < quantiles).mean(axis=0), (observed <= quantiles).mean(axis=0))
        levels.plot(100 * LEVELS, 100 * below, "o-", markersize=3, linewidth=1, label=f"+{horizon} h")
    levels.set(title="Each quantile of the selected model", xlabel="Nominal level (%)", ylabel="Observations below (%)")
    levels.legend(ncols=1 + selected.horizon.nunique() // 7)
    return figure


def threshold_reliability(canvas: Canvas, selected: pd.DataFrame, thresholds: Sequence[float]) -> Figure:
    table, columns = with_probabilities(selected, thresholds, canvas.units), min(len(thresholds), 4)
    figure, axes = canvas.figure(0.3 + 3 * -(-len(thresholds) // columns), len(thresholds), columns)
    for panel, threshold in zip(axes, thresholds, strict=True):
        stated = table[probability_column(threshold)]
        pairs = pd.DataFrame({"stated": stated, "happened": table[canvas.target.observed] * canvas.factor > threshold})
        groups = pairs.groupby(np.minimum(stated // 0.1, 9))
        means = 100 * groups.mean().assign(size=groups.size() / 100)[groups.size() >= MIN_BIN_TARGETS]
        panel.plot([0, 100], [0, 100], color=GREY, linestyle="--", linewidth=1)
        panel.plot(means.stated, means.happened, "o-", color=BLUE)
        for row in means.itertuples():
            panel.annotate(
                f"{row.size:.0f}", (row.stated, row.happened), (4, -10), textcoords="offset points", size=7.5
            )
        panel.set(title=f"Above {threshold:g} {canvas.units}", xlabel="Stated probability (%)", ylabel="Happened (%)")
    return figure
