"""Charts of whether the stated probabilities hold."""

import numpy as np
import pandas as pd

from windexp.models.quantiles import LEVELS, quantile_columns
from windexp.report import skill
from windexp.report.canvas import BLUE, INK, Canvas
from windexp.report.cards import Card, Image
from windexp.serving.predictions import probability_column, with_probabilities
from windexp.verification.scores import exceeds

MIN_BIN_TARGETS = 20


def coverage(canvas: Canvas, scores: pd.DataFrame) -> Image:
    """`scores` are by lead."""
    inside = scores.assign(inside=100 * scores.coverage80)
    card = skill.by_lead(canvas, inside, "inside", "The 80% band", "Observations inside (%)")
    card.panel.axhline(80, color=INK, linestyle="--", linewidth=1, label="ideal")
    card.panel.set_ylim(0, 100)
    return card.image()


def quantile_levels(canvas: Canvas, selected: pd.DataFrame, leads: dict[str, list[int]]) -> Image:
    card = Card(canvas, "Each quantile of the selected model", "Stated level (%)", "Observations below (%)")
    card.panel.plot([0, 100], [0, 100], color=INK, linestyle="--", linewidth=1, label="ideal")
    for ahead, marker in zip(skill.some_leads(list(leads)), "o^x", strict=False):
        rows = selected[selected.horizon.isin(leads[ahead])]
        quantiles = rows[quantile_columns(canvas.target.name)].to_numpy()
        observed = rows[canvas.target.observed].to_numpy()[:, None]
        # A calm that equals its quantile is as much below it as above.
        below = np.clip(LEVELS, (observed < quantiles).mean(axis=0), (observed <= quantiles).mean(axis=0))
        card.panel.plot(100 * LEVELS, 100 * below, color=BLUE, marker=marker, ms=4, linewidth=0.8, label=ahead)
    return card.image()


def threshold_reliability(canvas: Canvas, selected: pd.DataFrame, threshold: float) -> Image:
    stated = with_probabilities(selected, [threshold], canvas.units)[probability_column(threshold)]
    happened = exceeds(selected[canvas.target.observed], threshold, canvas.units)
    pairs = pd.DataFrame({"stated": stated, "happened": happened})
    groups = pairs.groupby(np.minimum(stated // 0.1, 9))
    means = (100 * groups.mean()).assign(targets=groups.size())[groups.size() >= MIN_BIN_TARGETS]
    title = f"{canvas.target.title} above {threshold:g} {canvas.units}"
    card = Card(canvas, title, "Stated probability (%)", "Happened (%)", 2.2, xlim=(-5, 112), ylim=(-12, 105))
    card.panel.plot([0, 100], [0, 100], color=INK, linestyle="--", linewidth=1, label="ideal")
    card.panel.plot(means.stated, means.happened, "o-", color=BLUE, markersize=4, label="Selected model")
    for row in means.itertuples():
        card.panel.annotate(
            f"{row.targets}", (row.stated, row.happened), (3, -10), textcoords="offset points", size=8.5
        )
    return card.image()
