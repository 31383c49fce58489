"""The page that `inspect` writes."""

from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from windexp.data.targets import main_target
from windexp.data.wind import CALM
from windexp.report import words
from windexp.report.canvas import INK, TEMPLATES, Canvas, styled
from windexp.report.cards import Card, Image
from windexp.report.skill import SECTORS
from windexp.verification.faults import InspectionRecord

ROSE_SECTORS = 16


def render_inspection(
    record: InspectionRecord, by_month: pd.DataFrame, by_lead: pd.DataFrame, observations: pd.DataFrame, units: str
) -> str:
    canvas = Canvas(units, words.labels(record.simulated), main_target(observations))
    readings = observations.dropna(subset=canvas.target.name)
    blowing = readings.reindex(columns=["wind_speed", "wind_direction"]).dropna().query(f"wind_speed >= {CALM}")
    with styled():
        coverage = [
            _coverage(canvas, by_month, "By source and month", "Month", "Source"),
            _coverage(canvas, by_lead, "By weather model and lead", "Whole days from the run's start", "Model"),
        ]
        observed = [_histogram(canvas, readings), *([_rose(canvas, blowing)] if len(blowing) else [])]
    return TEMPLATES.get_template("inspection.html").render(record=record, coverage=coverage, observed=observed)


def _coverage(canvas: Canvas, shares: pd.DataFrame, title: str, x: str, y: str) -> Image:
    card, shades = Card(canvas, title, x, y, max(0.6, 0.3 * len(shares))), matplotlib.colormaps["Blues"]
    card.panel.imshow(shares.to_numpy(), aspect="auto", cmap=shades, vmin=0, vmax=1)
    card.name_rows(map(str, shares.index))
    letters = sum(len(str(column)) + 2 for column in shares.columns)
    ticks = range(0, len(shares.columns), letters // 22 + 1)
    card.panel.set_xticks(ticks, shares.columns[ticks])
    card.panel.grid(visible=False)
    return card.image([Patch(color=shades(share), label=f"{share:.0%} of hours") for share in (0.0, 0.5, 0.75, 1.0)])


def _histogram(canvas: Canvas, readings: pd.DataFrame) -> Image:
    card = Card(canvas, "How often each value is read", canvas.axis_label, "Readings (%)", 2.2)
    values = readings[canvas.target.name] * canvas.factor
    card.panel.hist(values, bins=30, weights=np.ones(len(values)) * 100 / max(len(values), 1), color=INK)
    return card.image()


def _rose(canvas: Canvas, blowing: pd.DataFrame) -> Image:
    compass: dict[str, Any] = {"polar": True, "theta_offset": np.pi / 2, "theta_direction": -1}
    card = Card(canvas, "Where the wind comes from, in percent of the readings without calms", "", "", 2.4, **compass)
    card.left, card.above = 0.16, 0.4
    speed, width = blowing.wind_speed * canvas.factor, 360 / ROSE_SECTORS
    edges = np.unique(
        [np.floor(10 * CALM * canvas.factor) / 10, *speed.quantile([0.25, 0.5, 0.75, 0.95]).round(1), np.inf]
    )
    counts, _, _ = np.histogram2d(
        (blowing.wind_direction + width / 2) % 360, speed, [np.linspace(0, 360, ROSE_SECTORS + 1), edges]
    )
    shares, angles = 100 * counts / counts.sum(), np.deg2rad(width * np.arange(ROSE_SECTORS))
    for band, low in enumerate(edges[:-1]):
        colour = matplotlib.colormaps["viridis_r"](band / (len(edges) - 1))
        below, label = shares[:, :band].sum(axis=1), f"from {low:g} {canvas.units}"
        card.panel.bar(angles, shares[:, band], np.deg2rad(0.9 * width), below, color=colour, label=label)
    card.panel.set_xticks(np.deg2rad(np.arange(0, 360, 45)), SECTORS)
    card.panel.yaxis.set_major_locator(MaxNLocator(3))
    card.panel.yaxis.set_major_formatter("{x:g}%")
    return card.image()
