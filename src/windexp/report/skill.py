"""Figures of error: by method, and by the conditions of the forecast."""

import calendar

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from windexp.models.methods import RAW
from windexp.report.canvas import BLUE, COLOURS, GREY, INK, ORANGE, Canvas, legend_below
from windexp.serving.predictions import KEYS

SECTORS = ["N", "NE", "E", "SE", "S", "SW", "W", "NW"]
MAX_CURVES = 12


def error_by_method(
    canvas: Canvas, scores: pd.DataFrame, score: str = "mae", title: str = "Mean absolute error"
) -> Figure:
    factor, unit = (1, "degrees") if score == "direction_mae" else (canvas.factor, canvas.units)
    errors = scores.pivot(index="method", columns="horizon", values=score).astype(float) * factor
    errors = errors.loc[(errors / errors.min()).mean(axis=1).sort_values(ascending=False).index]
    rows = -(-errors.shape[1] // 6)
    figure, axes = canvas.figure(
        rows * (0.9 + 0.25 * len(errors)), errors.shape[1], min(errors.shape[1], 6), sharex=True, sharey=True
    )
    for panel, (horizon, values) in zip(axes, errors.items(), strict=True):
        bars = panel.barh(errors.index, values, color=[COLOURS.get(method, GREY) for method in errors.index])
        panel.bar_label(bars, fmt="%.1f" if unit == "degrees" else "%.3f", padding=2, size=8.5)
        panel.set(title=f"+{horizon} h", xlim=(0, max(np.nanmax(errors), 0.01) * (1.1 + 0.05 * min(len(axes), 6))))
        panel.grid(axis="y", visible=False)
    figure.supxlabel(f"{title} ({unit})", size=9.5)
    return figure


def error_by_condition(canvas: Canvas, table: pd.DataFrame) -> Figure:
    """Conditions are taken from the forecast: binning by the observation would favour whoever is boldest."""
    table = table[table.method.isin(list(COLOURS))]
    basis = table[table.method == (RAW if (table.method == RAW).any() else table.method.iloc[0])]
    basis = table[KEYS].merge(basis, how="left", on=KEYS).set_axis(table.index)
    strength = pd.qcut(basis[canvas.target.name] * canvas.factor, 6, duplicates="drop")
    months = sorted(
        table.valid_time.drop_duplicates().sort_values().dt.month.unique(),
        key=lambda m: (m - table.valid_time.min().month) % 12,
    )
    views = {
        "Hour of day (UTC)": table.valid_time.dt.hour,
        "Month": table.valid_time.dt.month.astype(pd.CategoricalDtype(months)).cat.rename_categories(
            lambda m: calendar.month_abbr[m]
        ),
        f"Raw forecast speed ({canvas.units})": (basis[canvas.target.name] * canvas.factor)
        .groupby(strength, observed=True)
        .transform("median"),
    }
    if "wind_direction" in basis:
        sector = ((basis.wind_direction + 22.5) // 45 % 8).fillna(-1).astype(int)
        views["Forecast direction"] = pd.Series(pd.Categorical.from_codes(sector, SECTORS), table.index)
    error = canvas.errors(table)
    figure, axes = canvas.figure(5.2, len(views), 2)
    for panel, (title, groups) in zip(axes, views.items(), strict=True):
        for method, means in error.groupby([groups, table.method], observed=True).mean().unstack().items():
            panel.plot(list(means.index), means, "o-", markersize=3, color=COLOURS[method], label=method)
        panel.set(xlabel=title, ylabel=f"MAE ({canvas.units})", ylim=(0, 1.1 * panel.get_ylim()[1]))
    legend_below(figure, axes[0])
    return figure


def learning_curves(canvas: Canvas, curves: pd.DataFrame) -> Figure:
    """The wind speed's curve of each candidate's first part, with a line for each seed."""
    first = curves[curves.part == curves.groupby("candidate").part.transform("first")]
    groups = list(first.groupby("candidate"))[:MAX_CURVES]
    columns = min(len(groups), 4)
    figure, axes = canvas.figure(0.6 + 2.1 * -(-len(groups) // columns), len(groups), columns)
    for panel, (candidate, seeds) in zip(axes, groups, strict=True):
        for number, (_, points) in enumerate(seeds.groupby("seed")):
            hidden = "_" if number else ""  # the legend leaves out labels that start so
            panel.plot(points.step, points.train_loss, color=ORANGE, label=f"{hidden}training loss")
            panel.plot(points.step, points.validation_loss, color=BLUE, label=f"{hidden}validation loss")
            chosen = points[points.step == points.chosen]
            panel.plot(
                chosen.step, chosen.validation_loss, "o", color=INK, markersize=4, label=f"{hidden}chosen on validation"
            )
        panel.set_title(candidate.replace(" (", "\n(")[:70])
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    legend_below(figure, axes[0])
    return figure
