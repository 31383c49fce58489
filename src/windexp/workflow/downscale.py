"""The wind at places where nothing is measured, from a model that was trained on held-out stations."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from windexp.data.files import read_table
from windexp.data.layout import Layout
from windexp.data.patches import COLUMN, Patches
from windexp.data.places import METRES_PER_DEGREE, POSITION, named, nearest_places, positions
from windexp.data.tables import Tables, check_table
from windexp.data.terrain import Terrain, refuse
from windexp.data.wind import PER_METRE_PER_SECOND
from windexp.errors import WindexpError
from windexp.models.predictions import with_probabilities
from windexp.models.predictor import SELECTED
from windexp.progress import progress
from windexp.tracking.registry import LoadedModel, Version
from windexp.workflow.config import DownscaleSettings
from windexp.workflow.forecast import current_inputs
from windexp.workflow.outputs import check_output, in_units, staged, write_csv
from windexp.workflow.site import Site

log = logging.getLogger(__name__)

MAX_POINTS, POINTS_AT_ONCE, CELLS_ACROSS = 250_000, 2000, 100
BANDS = "^(wind_speed(_q10|_q90)?|wind_gust|wind_direction|probability_above_.*)$"
BEYOND_METRES = 100
NO_FORECAST = "without a usable run at the nearest station"


@dataclass
class Downscaled:
    version: Version
    table: pd.DataFrame  # in m/s
    files: list[Path]


def downscale(site: Site, horizons: list[int] | None = None) -> Downscaled:
    config, settings = site.config, site.config.downscale
    check_output(config.output_folder)
    places, shape = _places(settings)
    version = site.registry.get(config.version or "champion")
    if not site.split_of(version).by_station:
        raise WindexpError(
            f"{version} needs a station's own observations. Run `windexp study experiment=terrain` for this site, "
            "and name the version that it registers with version=N."
        )
    tables, issue_time, faults = current_inputs(site, version)
    for fault in faults:
        log.warning(fault)
    model = site.registry.load(version)
    known = pd.DataFrame(model.predictor.stations)
    places = _with_height(places, known, settings.height)
    runs = tables.forecasts[
        tables.forecasts.init_time.between(issue_time - pd.Timedelta(hours=model.predictor.history_hours), issue_time)
    ]
    served = tables.stations[tables.stations.station.isin(runs.station[runs.valid_time > issue_time])]
    if served.empty:
        raise WindexpError(f"No run reaches past {issue_time:%Y-%m-%d %H:%M} UTC. Set issue_time, or add newer runs.")
    places["forecast_station"], places["forecast_distance_km"] = nearest_places(places, served)
    far = places.forecast_distance_km > settings.max_distance_km
    if far.all() or (far.any() and shape is None):
        raise WindexpError(
            f"{'The box is' if shape else named(places.station[far]) + ':'} more than {settings.max_distance_km:g} km "
            "from any station with forecasts. Check the position, add forecasts for a station there, or raise "
            "downscale.max_distance_km."
        )
    forecaster = PlaceForecaster(
        model, Tables(tables.observations.head(0), runs, served), issue_time, _terrain(site, known)
    )
    table, left_out = forecaster.forecast(
        places[~far], horizons or model.predictor.scored_horizons, lenient=bool(shape)
    )
    for fault, count in (left_out | {"too far from any forecast": far.sum()}).items():
        if count:
            log.warning(f"{count:,} place(s) are left empty: {fault}.")
    for caveat in _caveats(site, version, table, known):
        log.warning(caveat)
    table = with_probabilities(table, config.thresholds, PER_METRE_PER_SECOND[config.units])
    return Downscaled(version, table, _write(site, version, table, known, shape))


def _caveats(site: Site, version: Version, table: pd.DataFrame, known: pd.DataFrame) -> Iterator[str]:
    held_out = site.selection(version)["held_out"]["test"]
    if not held_out["held_out_time"] and table.valid_time.max() > pd.Timestamp(held_out["end"]):
        yield (
            "The model was scored and calibrated only in the weather that it learned from, so expect larger errors "
            "than its bands say. To measure them, train with split.by_time=true."
        )
    low, high = known.reindex(columns=["elevation"]).elevation.agg(["min", "max"])
    if (beyond := (table.elevation > high + BEYOND_METRES) | (table.elevation < low - BEYOND_METRES)).any():
        yield f"{beyond.mean():.1%} of the places lie well above or below all stations, where no score holds."


def _places(settings: DownscaleSettings) -> tuple[pd.DataFrame, tuple[int, int] | None]:
    """The points in their order; or the middles of a box's cells from its north-west corner on, and its shape."""
    if settings.points and not settings.bbox:
        file = settings.points.expanduser()
        if not file.is_file():
            raise WindexpError(f"There is no file {file}. Correct downscale.points.")
        points = read_table(file.parent, "stations", Layout(file=file.name), None)
        if not 0 < len(points) <= MAX_POINTS:
            raise WindexpError(f"{file} has {len(points):,} points. Give 1 to {MAX_POINTS:,} at a time.")
        names = points.station.astype(str) if "station" in points else "point-" + (points.index + 1).astype(str)
        points = check_table("stations", points.assign(station=names)).set_index("station").loc[names]
        points = points.reset_index(names="station")
        positions(points)
        return points.reindex(columns=["station", *POSITION, "elevation", "height"]), None
    if settings.points or not settings.bbox:
        raise WindexpError("Give either downscale.points=FILE or 'downscale.bbox=[west,south,east,north]'.")
    west, south, east, north = settings.bbox
    if not (-180 <= west < east <= 180 and -90 <= south < north <= 90):
        raise WindexpError("downscale.bbox is [west,south,east,north] in degrees. Put the smaller of each pair first.")
    metres = METRES_PER_DEGREE * np.array([north - south, (east - west) * np.cos(np.deg2rad((north + south) / 2))])
    rows, columns = np.maximum(np.round(metres / (settings.cell_metres or metres.max() / CELLS_ACROSS)), 1)
    if rows * columns > MAX_POINTS:
        raise WindexpError(
            f"The box has {rows * columns:,.0f} cells, more than the limit of {MAX_POINTS:,}. "
            "Raise downscale.cell_metres, or take a smaller box."
        )
    down, across = np.indices((int(rows), int(columns))).reshape(2, -1) + 0.5
    cells = pd.DataFrame(
        {"latitude": north - (north - south) * down / rows, "longitude": west + (east - west) * across / columns}
    )
    return cells.assign(station=cells.index.astype(str), elevation=np.nan, height=np.nan), (int(rows), int(columns))


def _with_height(places: pd.DataFrame, known: pd.DataFrame, default: float | None) -> pd.DataFrame:
    height, (low, high) = places.height.fillna(default or known.height.mode()[0]), known.height.agg(["min", "max"])
    if (unseen := ~height.between(low, high)).any():
        raise WindexpError(
            f"The model cannot know the wind {height[unseen].iloc[0]:g} m above ground: its sensors stand at "
            f"{low:g}{f' to {high:g}' * (high > low)} m. Ask for such a height."
        )
    return places.assign(height=height)


def _terrain(site: Site, known: pd.DataFrame) -> tuple[Terrain, tuple[float, float]] | None:
    """The site's rasters, and the cell sizes that the model was trained with."""
    if COLUMN not in known:
        log.warning("The model was trained without terrain, so it knows a place only by its position.")
        return None
    trained, terrain = Patches.decoded(known[COLUMN][:1]), site.config.site.source.rasters()
    if terrain is None or bool(terrain.surface) != trained.has_surface:
        wanted = f"an elevation raster {'and a' if trained.has_surface else 'and no'} surface model"
        raise WindexpError(f"The model was trained with {wanted}. Give the site the same.")
    return terrain, trained.cell_metres


@dataclass
class PlaceForecaster:
    model: LoadedModel
    tables: Tables
    issue_time: pd.Timestamp
    terrain: tuple[Terrain, tuple[float, float]] | None

    def forecast(self, places: pd.DataFrame, horizons: list[int], lenient: bool) -> tuple[pd.DataFrame, dict[str, int]]:
        """With how many places were left out, by cause. Unless `lenient`, one without terrain is refused."""
        parts: list[pd.DataFrame] = []
        left_out: list[str] = []
        for start in range(0, len(places), POINTS_AT_ONCE):
            progress(f"Downscaling: {start:,} of {len(places):,} places")
            own = places.iloc[start : start + POINTS_AT_ONCE]
            if self.terrain:
                own, faults = self.terrain[0].described(own, self.terrain[1])
                if not lenient:
                    refuse(own, faults)
                own, left_out = own[faults == ""], [*left_out, *filter(None, faults)]
            if len(own):
                issues, tables = own[["station"]].assign(issue_time=self.issue_time), self.tables
                table = self.model.forecast(tables.observations, tables.forecasts, issues, horizons, [SELECTED], own)[
                    SELECTED
                ]
                parts.append(own.drop(columns=COLUMN, errors="ignore").merge(table))
                left_out += [NO_FORECAST] * (len(own) - table.station.nunique())
        if not parts:
            raise WindexpError(f"Every cell of the box is {left_out[0]}. Check that it is [west,south,east,north].")
        return pd.concat(parts, ignore_index=True), pd.Series(left_out).value_counts().to_dict()


def _write(
    site: Site, version: Version, table: pd.DataFrame, known: pd.DataFrame, shape: tuple[int, int] | None
) -> list[Path]:
    from windexp.data.rasters import geotiff
    from windexp.report.canvas import Canvas, png, styled
    from windexp.report.maps import on_grid, wind_map

    config, simulated, credits = site.config, bool(table.simulated.any()), " ".join(site.config.site.source.credits)
    rows, box = in_units(table, config.units), config.downscale.bbox
    title = f"{version}, issued {table.issue_time.iloc[0]:%Y-%m-%d %H:%M} UTC"
    names = ["downscale.tif" if shape else "downscale.csv", "downscale.png"]
    with staged(config.output_folder) as folder, styled():
        if shape and box:
            bands = {
                f"{name}_{horizon}h": on_grid(own, name, shape)
                for horizon, own in rows.groupby("horizon")
                for name in rows.filter(regex=BANDS)
            }
            tags = {"model": str(version), "issue_time": rows.issue_time.iloc[0], "simulated": str(simulated).lower()}
            (folder / names[0]).write_bytes(geotiff(bands, box, config.units, credits=credits, **tags))
        else:
            write_csv(folder / names[0], rows)
        canvas = Canvas(config.units, ["simulated data"] * simulated)
        (folder / names[1]).write_bytes(png(wind_map(canvas, table, known, shape, box, f"{title}. {credits}")))
    return [config.output_folder / name for name in names]
