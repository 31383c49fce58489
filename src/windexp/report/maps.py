"""Figures of places: downscaled wind and rebuilt terrain."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from windexp.data.places import Grid
from windexp.data.terrain.patches import SCALES
from windexp.report import words
from windexp.report.canvas import INK, Canvas, png, styled
from windexp.samples.relief import RINGS, SECTORS

MAX_MAPS, MAX_ARROWS, MAX_LABELS = 4, 150, 15


def wind_map(canvas: Canvas, table: pd.DataFrame, stations: pd.DataFrame, grid: Grid | None, footnote: str) -> Figure:
    horizons = list(table.groupby("horizon"))[:MAX_MAPS]
    columns = 2 if len(horizons) == MAX_MAPS else len(horizons)
    figure, axes = canvas.figure(
        0.6 + (1.3 + min(9 / columns, 6)) * len(horizons) / columns, len(horizons), columns, sharex=True, sharey=True
    )
    for panel, (horizon, rows) in zip(axes, horizons, strict=True):
        scale = Normalize(*(rows.wind_speed.quantile([0.002, 0.998]) * canvas.factor))
        figure.colorbar(ScalarMappable(scale), ax=panel, label=canvas.axis_label, location="bottom", shrink=0.8)
        if grid:
            arrows = _draw_grid(panel, grid, rows.assign(wind_speed=rows.wind_speed * canvas.factor), scale)
        else:
            panel.scatter(rows.longitude, rows.latitude, 45, rows.wind_speed * canvas.factor, norm=scale)
            panel.update_datalim(rows[["longitude", "latitude"]].mean().to_numpy() + np.array([[-0.01], [0.01]]))
            panel.margins(0.15)
            for row in rows.itertuples() if len(rows) <= MAX_LABELS else ():
                label = f"{row.station[:20]}: {row.wind_speed * canvas.factor:.1f}"
                place = row.longitude, row.latitude
                panel.annotate(label, place, (0, 11), textcoords="offset points", ha="center", size=7)
            arrows = rows.iloc[:: len(rows) // MAX_ARROWS + 1]
        panel.set(xlim=panel.get_xlim(), ylim=panel.get_ylim())
        if "wind_direction" in arrows and len(arrows):
            angle = np.deg2rad(arrows.wind_direction)
            panel.quiver(
                arrows.longitude,
                arrows.latitude,
                -np.sin(angle),
                -np.cos(angle),
                color="white",
                edgecolor=INK,
                linewidth=0.4,
                scale=18,
                width=0.007,
            )
        panel.plot(
            *stations.reindex(columns=["longitude", "latitude"]).T.to_numpy(),
            "^",
            color="white",
            markeredgecolor=INK,
            markersize=4,
            label="station",
        )
        panel.set(
            title=f"+{horizon} h: {rows.valid_time.iloc[0]:%Y-%m-%d %H:%M} UTC",
            aspect=1 / np.cos(np.deg2rad(table.latitude.mean())),
        )
        panel.grid(False)
        panel.ticklabel_format(useOffset=False)
        panel.locator_params(nbins=4)
    figure.supxlabel(
        textwrap.fill(
            f"Degrees east and north. Triangles are stations. Each map has its own colour scale. {footnote}", 150
        ),
        size=8,
    )
    return figure


def _draw_grid(panel: Axes, grid: Grid, cells: pd.DataFrame, scale: Normalize) -> pd.DataFrame:
    """With contours of the ground. Returns the cells that get an arrow."""
    west, south, east, north = grid.box
    extent = west, east, south, north
    panel.imshow(grid.filled(cells, "wind_speed"), norm=scale, extent=extent, interpolation="nearest")
    if min(grid.shape) > 1 and cells.elevation.nunique() > 1:
        ground = grid.filled(cells, "elevation")
        panel.contour(ground, 6, colors="white", linewidths=0.4, alpha=0.6, extent=extent, origin="upper")
    step, (row, column) = max(grid.shape) // 10 + 1, np.divmod(cells.station.astype(int), grid.shape[1])
    return cells[(row % step == step // 2) & (column % step == step // 2)]


def reconstruction_png(views: np.ndarray, simulated: bool) -> bytes:
    """From heights [view, example, sector, scale, ring]."""
    angles = 2 * np.pi * (np.arange(SECTORS + 1) - 0.5) / SECTORS
    with styled():
        figure = Canvas("m/s", words.labels(simulated)).blank(5.8)
        axes = figure.subplots(len(views), views.shape[1] * len(SCALES), subplot_kw={"projection": "polar"})
        for row, view, title in zip(axes, views, ("terrain", "masked", "rebuilt"), strict=True):
            for panel, (scale, example) in zip(row, np.ndindex(len(SCALES), len(view)), strict=True):
                panel.pcolormesh(
                    angles, np.append(0, RINGS), view[example, :, scale].T, cmap="BrBG_r", vmin=-2.5, vmax=2.5
                )
                panel.set(theta_zero_location="N", theta_direction=-1)
                panel.set_title(f"{SCALES[scale]} {example + 1}: {title}", y=1)
                panel.set_axis_off()
        figure.supxlabel(
            "Patches that pre-training did not learn from. Brown is above the point, and green below.", size=9
        )
        return png(figure)
