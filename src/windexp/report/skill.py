"""Charts of error: by method, by station, and by the conditions of the forecast."""

import calendar
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from windexp.data.targets import POWER
from windexp.models.methods import RAW, SELECTED
from windexp.report import names
from windexp.report.canvas import BLUE, COLOURS, GREY, INK, Canvas
from windexp.report.cards import Card, Image
from windexp.serving.predictions import KEYS

SECTORS = ["N", "NE", "E", "SE", "S", "SW", "W", "NW"]
MAX_CURVES, MAX_LEADS, MAX_STATIONS = 12, 3, 15


def some_leads(leads: Sequence[str]) -> list[str]:
    """The first, the middle and the last. Tables have them all."""
    return [leads[i] for i in np.unique(np.linspace(0, len(leads) - 1, MAX_LEADS).round().astype(int))]


def _mae(canvas: Canvas, scores: pd.DataFrame) -> pd.Series:
    return scores.mae_percent if canvas.target is POWER else scores.mae * canvas.factor


def error_by_method(canvas: Canvas, scores: pd.DataFrame) -> list[Image]:
    """`scores` are by lead."""
    scores, images = scores.assign(error=_mae(canvas, scores)), []
    leads, axis = list(scores.ahead.cat.categories), f"Mean absolute error ({canvas.pooled_units})"
    for ahead in some_leads(leads):
        rows = scores[scores.ahead == ahead].sort_values("error")
        card = Card(canvas, f"Each method, {ahead}", axis, "Method", max(0.8, 0.27 * len(rows)))
        bars = card.panel.barh(range(len(rows)), rows.error, color=[COLOURS.get(m, GREY) for m in rows.method])
        card.panel.bar_label(bars, fmt="%.1f" if canvas.target is POWER else "%.3f", padding=2, size=9)
        card.panel.set_xlim(0, 1.3 * max(scores.error.max(), 0.01))
        card.panel.locator_params(axis="x", nbins=4)
        card.name_rows(map(names.heading, rows.method))
        images.append(card.image())
    if len(leads) > MAX_LEADS:
        images.append(by_lead(canvas, scores, "error", "Error by horizon", f"MAE ({canvas.pooled_units})").image())
    return images


def by_lead(canvas: Canvas, scores: pd.DataFrame, column: str, title: str, axis: str) -> Card:
    """Of the methods that have a colour."""
    values = scores.pivot(index="ahead", columns="method", values=column).astype(float).filter(list(COLOURS))
    card, width = Card(canvas, title, "Horizon", axis), 0.8 / values.shape[1]
    for number, (method, heights) in enumerate(values.items()):
        at = np.arange(len(values)) - 0.4 + (number + 0.5) * width
        card.panel.bar(at, heights, width, color=COLOURS[method], label=names.heading(method))
    leads = list(values.index)
    shown = some_leads(leads)
    card.panel.set_xticks([leads.index(ahead) for ahead in shown], [ahead.replace(" to +", "-") for ahead in shown])
    card.panel.set_xlim(-0.5 - 0.06 * len(leads), len(leads) - 0.5 + 0.06 * len(leads))
    card.panel.grid(axis="x", visible=False)
    return card


def companion_error(canvas: Canvas, scores: pd.DataFrame, score: str, title: str) -> Image:
    factor, unit = (1, "degrees") if score == "direction_mae" else (canvas.factor, canvas.units)
    return by_lead(canvas, scores.assign(error=scores[score] * factor), "error", title, f"MAE ({unit})").image()


def error_by_station(canvas: Canvas, stations: pd.DataFrame) -> list[Image]:
    """`stations` come worst first."""
    errors = pd.DataFrame({SELECTED: _mae(canvas, stations)})
    errors[RAW] = stations.raw_mae.astype(float) * errors[SELECTED] / stations.mae
    errors, units = errors.set_axis(stations.station).dropna(axis=1, how="all"), canvas.pooled_units
    worst, thickness = errors.head(MAX_STATIONS), 0.8 / errors.shape[1]
    title = "Each station, the worst first" if len(errors) == len(worst) else f"The {len(worst)} worst stations"
    card = Card(canvas, title, f"Mean absolute error ({units})", "Station", max(0.9, 0.27 * len(worst)))
    for number, (method, lengths) in enumerate(worst.items()):
        at = np.arange(len(worst)) - 0.4 + (number + 0.5) * thickness
        card.panel.barh(at, lengths, thickness, color=COLOURS[method], label=names.heading(method))
    card.name_rows(worst.index)
    if len(errors) == len(worst) or RAW not in errors:
        return [card.image()]
    cloud, top = (
        Card(canvas, "Every station", f"Raw forecast's MAE ({units})", f"MAE ({units})", 2.4),
        errors.max().max(),
    )
    cloud.panel.plot([0, top], [0, top], "--", color=INK, linewidth=1, label="as good as raw")
    cloud.panel.plot(errors[RAW], errors[SELECTED], "o", color=BLUE, markersize=4, alpha=0.6, label="a station")
    return [card.image(), cloud.image()]


def error_by_condition(canvas: Canvas, table: pd.DataFrame) -> list[Image]:
    """Conditions are taken from the forecast: binning by the observation would favour whoever is boldest."""
    table = table[table.method.isin(list(COLOURS))]
    has_raw = (table.method == RAW).any()
    basis = table[KEYS].merge(table[table.method == (RAW if has_raw else SELECTED)], how="left", on=KEYS)
    basis, times = basis.set_axis(table.index), table.valid_time
    strength, first = canvas.pooled(basis, canvas.target.name), times.min().month
    months = [calendar.month_abbr[(first + later - 1) % 12 + 1] for later in range(12)]
    forecast = "Raw forecast" if has_raw else "Forecast"
    views = {
        ("hour of day", f"Hour of day ({canvas.timezone})"): times.dt.tz_convert(canvas.timezone).dt.hour,
        ("month", "Month"): pd.Categorical.from_codes((times.dt.month - first) % 12, months),
        (f"forecast {canvas.target.title.lower()}", f"{forecast} ({canvas.pooled_units})"): strength.groupby(
            pd.qcut(strength, 6, duplicates="drop"), observed=True
        ).transform("median"),
    }
    if "wind_direction" in basis:
        sector = ((basis.wind_direction + 22.5) // 45 % 8).fillna(-1).astype(int)
        views["forecast direction", f"{forecast}'s direction"] = pd.Categorical.from_codes(sector, SECTORS)
    error, images = canvas.errors(table).abs(), []
    for (subject, axis), groups in views.items():
        means = error.groupby([groups, table.method], observed=True).mean().unstack().filter(list(COLOURS))
        if len(means) < 2:
            continue
        card = Card(canvas, f"Error by {subject}", axis, f"MAE ({canvas.pooled_units})", 1.5)
        for method, line in means.items():
            style = {"color": COLOURS[method], "label": names.heading(method), "zorder": 2 + (method == SELECTED)}
            card.panel.plot(list(line.index), line, "o-", markersize=3, **style)
        card.panel.set_ylim(0, 1.1 * max(means.max(axis=None), 0.01))
        if subject == "month" and len(means) > 8:
            card.panel.set_xticks(range(0, len(means), 2))
        images.append(card.image())
    return images


def learning_curves(canvas: Canvas, curves: pd.DataFrame) -> list[Image]:
    """The curve of each candidate's first part, with a line for each seed."""
    first, images = curves[curves.part == curves.groupby("candidate").part.transform("first")], []
    for candidate, seeds in list(first.groupby("candidate"))[:MAX_CURVES]:
        card = Card(canvas, names.heading(candidate), "Step of training", "Loss", 1.3)
        card.left, colour = 0.76, COLOURS.get(candidate.split(" ")[0], GREY)
        for number, (_, points) in enumerate(seeds.groupby("seed")):
            hidden = "_" if number else ""  # the legend leaves out labels that start so
            card.panel.plot(points.step, points.train_loss, ":", color=colour, label=f"{hidden}training")
            card.panel.plot(points.step, points.validation_loss, color=colour, label=f"{hidden}validation")
            chosen = points[points.step == points.chosen]
            card.panel.plot(chosen.step, chosen.validation_loss, "o", color=colour, label=f"{hidden}chosen")
        card.panel.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        images.append(card.image())
    return images
