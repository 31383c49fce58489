"""The page that `inspect` writes."""

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from windexp.data.targets import main_target
from windexp.data.wind import CALM
from windexp.report import words
from windexp.report.canvas import BLUE, TEMPLATES, Canvas, data_uri, styled
from windexp.report.skill import SECTORS
from windexp.verification.faults import InspectionRecord

ROSE_SECTORS = 16


def render_inspection(
    record: InspectionRecord, by_month: pd.DataFrame, by_lead: pd.DataFrame, observations: pd.DataFrame, units: str
) -> str:
    canvas = Canvas(units, words.labels(record.simulated), main_target(observations))
    with styled():
        figures = {
            "months": _coverage(canvas, by_month, "Month"),
            "leads": _coverage(canvas, by_lead, "Whole days from the start of the run"),
            "wind": _wind(canvas, observations.dropna(subset=canvas.target.name)),
        }
        images = {name: data_uri(figure) for name, figure in figures.items()}
    return TEMPLATES.get_template("inspection.html").render(record=record, images=images)


def _coverage(canvas: Canvas, shares: pd.DataFrame, label: str) -> Figure:
    figure, (panel,) = canvas.figure(1.2 + 0.3 * len(shares))
    image = panel.imshow(100 * shares.to_numpy(), aspect="auto", cmap="Blues", vmin=0, vmax=100)
    every = len(shares.columns) // 10 + 1
    panel.set_xticks(range(0, len(shares.columns), every), shares.columns[::every])
    panel.set_yticks(range(len(shares)), shares.index)
    panel.set_xlabel(label)
    panel.grid(visible=False)
    figure.colorbar(image, label="Covered (%)", aspect=8)
    return figure


def _wind(canvas: Canvas, observations: pd.DataFrame) -> Figure:
    blowing = observations.reindex(columns=["wind_speed", "wind_direction"]).dropna().query(f"wind_speed >= {CALM}")
    figure, (histogram, *rest) = canvas.figure(4, 2 if len(blowing) else 1)
    histogram.hist(observations[canvas.target.name] * canvas.factor, bins=30, color=BLUE)
    histogram.set(xlabel=canvas.axis_label, ylabel="Readings")
    for placeholder in rest:
        rose = figure.add_subplot(1, 2, 2, polar=True, theta_offset=np.pi / 2, theta_direction=-1)
        placeholder.remove()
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
            rose.bar(angles, shares[:, band], np.deg2rad(0.9 * width), below, color=colour, label=label)
        rose.set_xticks(np.deg2rad(np.arange(0, 360, 45)), SECTORS)
        rose.yaxis.set_major_formatter("{x:g}%")
        rose.legend(loc="upper left", bbox_to_anchor=(1.05, 1))
    return figure
